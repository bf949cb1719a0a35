//! The `--name=value` words that follow a keyword.

use lbox_base::Result;

use super::words;
use crate::error::{fault, invalid, quoted, unknown};

const SWITCHES: [&str; 4] = ["--link", "--parents", "--keep-git-dir", "--unpack"];
const REPEATABLE: [&str; 3] = ["--mount", "--exclude", "--device"];

fn flags_of(keyword: &str) -> &'static [&'static str] {
    match keyword {
        "FROM" => &["--platform"],
        "RUN" => &["--mount", "--network", "--security", "--device"],
        "COPY" => &["--from", "--chown", "--chmod", "--link", "--parents", "--exclude"],
        "ADD" => &["--chown", "--chmod", "--link", "--exclude", "--checksum", "--keep-git-dir", "--unpack"],
        "HEALTHCHECK" => &["--interval", "--timeout", "--start-period", "--start-interval", "--retries"],
        _ => &[],
    }
}

#[derive(Debug, Clone, Default)]
pub struct Flags(Vec<(&'static str, String)>);

impl Flags {
    /// The flags at the start of `text`, and the rest.
    pub fn read<'a>(keyword: &str, mut text: &'a str, escape: char) -> Result<(Self, &'a str)> {
        let mut flags = Self::default();
        while text.starts_with("--") {
            let (word, rest) = words::first(text, escape);
            text = rest;
            if word == "--" {
                break;
            }
            flags.add(keyword, &words::unquote(word, escape))?;
        }
        Ok((flags, text))
    }

    fn add(&mut self, keyword: &str, word: &str) -> Result<()> {
        let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let known = flags_of(keyword);
        let name = *known
            .iter()
            .find(|known| **known == name)
            .ok_or_else(|| unknown(&format!("{keyword} flag"), name, known))?;
        if !REPEATABLE.contains(&name) && self.get(name).is_some() {
            return Err(fault(format!("{} is given twice", quoted(name)), "remove one"));
        }
        let value = value
            .or(SWITCHES.contains(&name).then_some("true"))
            .ok_or_else(|| fault(format!("`{name}` needs a value"), format!("write `{name}=VALUE`")))?;
        self.0.push((name, value.into()));
        Ok(())
    }

    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(given, _)| *given == name).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }
}

pub fn boolean(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err(invalid(text, "true or false", "write `true` or `false`")),
    }
}
