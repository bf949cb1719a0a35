//! The syntax of `.env` and of a service's `env_file`.

use std::collections::HashMap;
use std::path::Path;

use lbox_base::{Report, Result};

use super::budget::Budget;
use super::template::Expander;

type Entries = Vec<(String, Option<String>)>;

/// The entries in their order; a later one wins. `None` is a name without `=`, which is not looked up.
///
/// In a value, `$NAME` is what `lookup` gives, or else an earlier entry.
pub fn parse_env(path: &Path, text: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<Entries> {
    parse(path, text, &lookup, &Budget::default())
}

pub fn parse(
    path: &Path,
    text: &str,
    lookup: &dyn Fn(&str) -> Option<String>,
    budget: &Budget,
) -> Result<Entries> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let text = text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n");
    let (mut entries, mut known) = (Entries::new(), HashMap::<String, String>::new());
    let mut rest = skip_comments(&text);
    while !rest.is_empty() {
        // No snippet: these lines are where the secrets are.
        let locate = |report: Report| {
            let line = text[..text.len() - rest.len()].matches('\n').count() + 1;
            report.during(format_args!("{}:{line}", path.display()))
        };
        let (name, after) = name(rest).map_err(locate)?;
        let (value, after) = match after.strip_prefix(['=', ':']) {
            None => (None, after),
            Some(after) => {
                let lookup = |name: &str| lookup(name).or_else(|| known.get(name).cloned());
                let (value, after) = value(name, after, Expander::new(&lookup, budget)).map_err(locate)?;
                known.insert(name.into(), value.clone());
                (Some(value), after)
            }
        };
        entries.push((name.into(), value));
        rest = skip_comments(after);
    }
    Ok(entries)
}

fn skip_comments(text: &str) -> &str {
    let mut rest = text.trim_start();
    while rest.starts_with('#') {
        rest = split_line(rest).1.trim_start();
    }
    rest
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() && c != '\n'
}

fn name(text: &str) -> Result<(&str, &str)> {
    let text = text.strip_prefix("export").filter(|rest| rest.starts_with(is_blank)).unwrap_or(text);
    let (name, rest) = text.split_at(text.find(['=', ':', '\n']).unwrap_or(text.len()));
    let name = name.trim();
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_.-[]".contains(c)) {
        return Err(Report::new("this line is not of the form NAME=value")
            .or_hint("begin a comment with `#`, and put quotes around a value of several lines"));
    }
    Ok((name, rest))
}

/// The value at the start of `text`, and what follows it.
fn value<'a>(name: &str, text: &'a str, mut expander: Expander) -> Result<(String, &'a str)> {
    let text = text.trim_start_matches(is_blank);
    let mut expand = |text: &str| {
        expander.expand(text).map_err(|problem| {
            Report::new(format!("in the value of {name}, {problem}")).or_hint(problem.hint())
        })
    };
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        let (line, rest) = split_line(text);
        return Ok((expand(line.split_once(" #").map_or(line, |(value, _)| value).trim_end())?, rest));
    };
    let (inside, rest) = quoted(&text[1..], quote).ok_or_else(|| {
        Report::new(format!("the value of {name} has no closing quote"))
            .or_hint(format!("end it with {quote}"))
    })?;
    Ok((if quote == '"' { expand(&unescape(&inside))? } else { inside }, rest))
}

/// What comes before and after the closing quote. Only escaped quotes lose their backslash.
fn quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let (mut inside, mut chars) = (String::new(), text.chars());
    loop {
        match chars.next()? {
            '\\' => match chars.next()? {
                c if c == quote => inside.push(c),
                c => inside.extend(['\\', c]),
            },
            c if c == quote => return Some((inside, chars.as_str())),
            c => inside.push(c),
        }
    }
}

fn unescape(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = text.split_once('\\') {
        plain += before;
        let octal = after.strip_prefix('0').and_then(|rest| u8::from_str_radix(rest.get(..3)?, 8).ok());
        if let Some(code) = octal {
            plain.push(code.into());
            text = &after[4..];
            continue;
        }
        let (meaning, length) = match after.chars().next() {
            Some('a') => ("\x07", 1),
            Some('b') => ("\x08", 1),
            Some('f') => ("\x0c", 1),
            Some('n') => ("\n", 1),
            Some('r') => ("\r", 1),
            Some('t') => ("\t", 1),
            Some('v') => ("\x0b", 1),
            Some('\\') => ("\\", 1),
            // Expansion comes next, and makes one of the two.
            Some('$') => ("$$", 1),
            _ => ("\\", 0),
        };
        plain += meaning;
        text = &after[length..];
    }
    plain + text
}
