//! Wording shared by all errors. Their place in the file is added by [`crate::Dockerfile`].

use lbox_base::{Report, Result, text};

const QUOTED_CHARACTERS: usize = 80;

pub fn fault(message: impl Into<String>, hint: impl Into<String>) -> Report {
    Report::new(message).or_hint(hint)
}

/// Untrusted text in backticks, on one line and cut short.
pub fn quoted(word: &str) -> String {
    match word.char_indices().nth(QUOTED_CHARACTERS) {
        Some((cut, _)) => format!("`{}...`", text::one_line(&word[..cut])),
        None => format!("`{}`", text::one_line(word)),
    }
}

pub fn invalid(word: &str, expected: &str, hint: &str) -> Report {
    fault(format!("{} is not {expected}", quoted(word)), hint)
}

/// A name that is none of `known`, with the one that was likely meant.
pub fn unknown(what: &str, name: &str, known: &[&str]) -> Report {
    let hint = match devcontainer_schema::likely_name(name, known) {
        Some(likely) => format!("did you mean `{likely}`?"),
        None if known.is_empty() => "remove it".into(),
        None => format!("use one of `{}`", known.join("`, `")),
    };
    fault(format!("unknown {what} {}", quoted(name)), hint)
}

/// The value that `name` has in `choices`, whatever its case.
pub fn choose<T: Clone>(what: &str, name: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    chosen
        .map(|(_, value)| value.clone())
        .ok_or_else(|| unknown(what, name, &choices.iter().map(|(known, _)| *known).collect::<Vec<_>>()))
}
