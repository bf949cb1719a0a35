//! `--name`, which tells the boxes of one project apart.
//!
//! In the code it is a box's label, since its name is the one in `lbox ls`, which is unique among all projects.

use std::env;
use std::path::Path;

use lbox_base::{Report, Result};
use lbox_supervisor::boxes::{BoxDir, Record};

const VARIABLE: &str = "LBOX_NAME";
/// With the project's part, it must fit a label of a host name.
const MAX_LENGTH: usize = 30;

/// It becomes part of a file's name, a host name and a branch.
pub fn parse(text: &str) -> Result<String, String> {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9'));
    if text.len() <= MAX_LENGTH && text.split('-').all(is_word) {
        return Ok(text.into());
    }
    Err(format!("use up to {MAX_LENGTH} lowercase letters and digits, with single hyphens between them"))
}

pub fn from_variable() -> Result<Option<String>> {
    let Some(value) = env::var_os(VARIABLE).filter(|value| !value.is_empty()) else { return Ok(None) };
    parse(&value.to_string_lossy()).map(Some).map_err(|hint| {
        Report::new(format!("{VARIABLE} is {value:?}, which cannot name a box")).or_hint(hint)
    })
}

/// What hands it on to another lbox process.
pub fn argument(label: Option<&str>) -> Option<String> {
    label.map(|label| format!("--name={label}"))
}

pub fn not_found(folder: &Path, wanted: Option<&str>, others: &[(BoxDir, Record)]) -> Report {
    let list: Vec<_> = others.iter().map(|(dir, _)| dir.label().unwrap_or("one with no name")).collect();
    let (folder, list) = (folder.display(), list.join(", "));
    match wanted {
        Some(label) => Report::new(format!("{folder} has no box named {label}; it has: {list}"))
            .or_hint(format!("`lbox up --name {label}` makes it")),
        None => Report::new(format!("{folder} has only named boxes: {list}"))
            .or_hint(format!("choose one with --name or {VARIABLE}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_words_are_labels() {
        for text in ["a", "7", "fix-login-2"] {
            assert_eq!(parse(text).as_deref(), Ok(text));
        }
        for text in ["", "-a", "a-", "a--b", "A", "a.b", "../a", "a b", "\u{e9}", &"a".repeat(31)] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
