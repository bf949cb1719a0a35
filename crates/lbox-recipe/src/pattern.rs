//! The wildcards of `${name#pattern}` and its kin: `*`, `?`, and a backslash before what is meant literally.

use lbox_base::Result;
use regex::Regex;

use crate::error::invalid;

const MAX_PATTERN_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub enum Reach {
    Shortest,
    Longest,
}

pub fn without_prefix<'a>(value: &'a str, pattern: &str, reach: Reach) -> Result<&'a str> {
    let prefix = compile(pattern, "^", reach, "")?.find(value);
    Ok(&value[prefix.map_or(0, |prefix| prefix.end())..])
}

pub fn without_suffix<'a>(value: &'a str, pattern: &str, reach: Reach) -> Result<&'a str> {
    let kept = match reach {
        Reach::Shortest => "^(.*)",
        Reach::Longest => "^(.*?)",
    };
    let found = compile(pattern, kept, reach, "$")?.captures(value);
    Ok(found.and_then(|found| found.get(1)).map_or(value, |kept| kept.as_str()))
}

/// What lies around the matches: the first one, or all of them.
pub fn split<'a>(value: &'a str, pattern: &str, all: bool) -> Result<Vec<&'a str>> {
    let regex = compile(pattern, "", Reach::Longest, "")?;
    Ok(if all { regex.split(value).collect() } else { regex.splitn(value, 2).collect() })
}

fn compile(pattern: &str, before: &str, reach: Reach, after: &str) -> Result<Regex> {
    let too_long = || invalid(pattern, "a pattern that lbox can match", "use a shorter one");
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(too_long());
    }
    let mut regex = format!("(?s){before}");
    let mut characters = pattern.chars();
    while let Some(c) = characters.next() {
        match (c, reach) {
            ('*', Reach::Shortest) => regex += ".*?",
            ('*', Reach::Longest) => regex += ".*",
            ('?', _) => regex += ".",
            ('\\', _) => regex += &regex::escape(&characters.next().unwrap_or(c).to_string()),
            _ => regex += &regex::escape(&c.to_string()),
        }
    }
    Regex::new(&(regex + after)).map_err(|_| too_long())
}
