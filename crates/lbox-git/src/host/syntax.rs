//! The syntax of git's configuration files.
//!
//! Git itself cannot read them for us: it follows includes wherever they lead, and evaluates `gitdir:` only
//! from inside the repository.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// As `git config --list` shows it: lower-case, but for the subsection.
    pub key: String,
    /// A key without `=` has no value, which means true.
    pub value: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("line {0} is not valid git configuration")]
pub struct BadLine(usize);

pub fn parse(text: &str) -> Result<Vec<Entry>, BadLine> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n");
    let mut parser = Parser(text.chars().peekable());
    parser.entries().ok_or_else(|| {
        let read = text.chars().count() - parser.0.count();
        BadLine(1 + text.chars().take(read.saturating_sub(1)).filter(|&c| c == '\n').count())
    })
}

/// Writes one setting so that git reads back exactly `value`. The key is trusted.
pub fn setting(key: &str, value: &str) -> String {
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let header =
        section.split_once('.').map_or(section.into(), |(outer, inner)| format!("{outer} \"{inner}\""));
    let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\0', "");
    format!("[{header}]\n\t{name} = \"{value}\"\n")
}

pub fn is_true(value: &str) -> bool {
    ["true", "yes", "on"].iter().any(|word| value.eq_ignore_ascii_case(word))
        || value.parse::<i64>().is_ok_and(|number| number != 0)
}

struct Parser<'a>(Peekable<Chars<'a>>);

impl Parser<'_> {
    fn entries(&mut self) -> Option<Vec<Entry>> {
        let (mut entries, mut section) = (Vec::new(), String::new());
        while let Some(c) = self.0.next() {
            match c {
                '#' | ';' => drop(self.take_while(|c| c != '\n')),
                '[' => section = self.section()?,
                _ if c.is_ascii_alphabetic() => entries.push(self.entry(&section, c)?),
                _ if c.is_ascii_whitespace() => {}
                _ => return None,
            }
        }
        Some(entries)
    }

    fn section(&mut self) -> Option<String> {
        let mut name = self.take_while(|c| is_name(c) || c == '.').to_ascii_lowercase();
        if !self.take_while(is_blank).is_empty() {
            self.0.next_if_eq(&'"')?;
            name.push('.');
            loop {
                match self.0.next_if(|&c| c != '\n')? {
                    '"' => break,
                    '\\' => name.push(self.0.next_if(|&c| c != '\n')?),
                    c => name.push(c),
                }
            }
        }
        (self.0.next()? == ']' && !name.is_empty()).then_some(name)
    }

    fn entry(&mut self, section: &str, first: char) -> Option<Entry> {
        let name = format!("{first}{}", self.take_while(is_name)).to_ascii_lowercase();
        self.take_while(is_blank);
        let value = match self.0.next() {
            None | Some('\n') => None,
            Some('=') => Some(self.value()?),
            Some(_) => return None,
        };
        Some(Entry { key: format!("{section}.{name}"), value })
    }

    fn value(&mut self) -> Option<String> {
        let (mut value, mut blanks, mut is_quoted) = (String::new(), String::new(), false);
        while let Some(c) = self.0.next().filter(|&c| c != '\n') {
            if !is_quoted && is_blank(c) {
                blanks.extend((!value.is_empty()).then_some(c));
            } else if !is_quoted && matches!(c, '#' | ';') {
                self.take_while(|c| c != '\n');
            } else {
                value.extend(blanks.drain(..));
                match c {
                    '"' => is_quoted = !is_quoted,
                    '\\' => value.push_str(self.escape()?),
                    _ => value.push(c),
                }
            }
        }
        (!is_quoted).then_some(value)
    }

    fn escape(&mut self) -> Option<&'static str> {
        match self.0.next() {
            None | Some('\n') => Some(""),
            Some('n') => Some("\n"),
            Some('t') => Some("\t"),
            Some('b') => Some("\x08"),
            Some('\\') => Some("\\"),
            Some('"') => Some("\""),
            Some(_) => None,
        }
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.0.next_if(|&c| wanted(c))).collect()
    }
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-'
}

fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r')
}
