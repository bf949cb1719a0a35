//! `$NAME`, `${NAME}` with its modifiers, and `$$`.

use super::budget::Budget;

const MAX_NESTING: usize = 32;

/// Why a text cannot be filled in. It quotes the text as written, never a variable's value.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error("a `${{` here is not of the form `${{NAME}}` or `${{NAME:-default}}`")]
    Syntax,
    #[error("the variable {name} needs a value{}{message}", if message.is_empty() { "" } else { ": " })]
    Required { name: String, message: String },
    #[error("defaults nest more than {MAX_NESTING} deep here")]
    TooDeep,
    #[error("variables make the project too large here")]
    TooLarge,
}

impl Problem {
    pub fn hint(&self) -> String {
        match self {
            Self::Syntax => "write `$$` for a dollar sign that is meant for the container".into(),
            Self::Required { name, .. } => {
                format!("set {name} in the `.env` beside the first Compose file, or in your shell")
            }
            Self::TooDeep | Self::TooLarge => "look for variables that are made of each other".into(),
        }
    }
}

pub struct Expander<'a> {
    lookup: &'a dyn Fn(&str) -> Option<String>,
    budget: &'a Budget,
    /// The variables that had neither a value nor a default.
    pub unset: Vec<String>,
}

impl<'a> Expander<'a> {
    pub fn new(lookup: &'a dyn Fn(&str) -> Option<String>, budget: &'a Budget) -> Self {
        Self { lookup, budget, unset: Vec::new() }
    }

    /// A value is never expanded again, and a default that is not needed is not looked at.
    pub fn expand(&mut self, text: &str) -> Result<String, Problem> {
        self.nested(text, 0)
    }

    fn nested(&mut self, mut text: &str, depth: usize) -> Result<String, Problem> {
        if depth > MAX_NESTING {
            return Err(Problem::TooDeep);
        }
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once('$') {
            let (value, rest) = if let Some(rest) = after.strip_prefix('$') {
                ("$".into(), rest)
            } else if let Some(inside) = after.strip_prefix('{') {
                let end = closing_brace(inside).ok_or(Problem::Syntax)?;
                (self.braced(&inside[..end], depth)?, &inside[end + 1..])
            } else {
                match split_name(after) {
                    ("", rest) => ("$".into(), rest),
                    (name, rest) => (self.plain(name), rest),
                }
            };
            if !self.budget.allows(value.len()) {
                return Err(Problem::TooLarge);
            }
            expanded.extend([before, &value]);
            text = rest;
        }
        Ok(expanded + text)
    }

    fn plain(&mut self, name: &str) -> String {
        (self.lookup)(name).unwrap_or_else(|| {
            self.unset.push(name.into());
            String::new()
        })
    }

    fn braced(&mut self, inside: &str, depth: usize) -> Result<String, Problem> {
        let (name, modifier) = match split_name(inside) {
            ("", _) => return Err(Problem::Syntax),
            (name, "") => return Ok(self.plain(name)),
            parts => parts,
        };
        let after_colon = modifier.strip_prefix(':');
        let (sign, word) = match after_colon.unwrap_or(modifier).split_at_checked(1) {
            Some(parts @ ("-" | "+" | "?", _)) => parts,
            _ => return Err(Problem::Syntax),
        };
        // With a colon, empty counts as unset.
        let value = (self.lookup)(name).filter(|value| after_colon.is_none() || !value.is_empty());
        match (sign, value) {
            ("-", None) | ("+", Some(_)) => self.nested(word, depth + 1),
            ("?", None) => Err(Problem::Required { name: name.into(), message: word.into() }),
            (_, value) => Ok(value.unwrap_or_default()),
        }
    }
}

fn split_name(text: &str) -> (&str, &str) {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return ("", text);
    }
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()))
}

/// The brace that balances one before `text`, or else the last one, as in Compose.
fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1;
    for (at, brace) in text.match_indices(['{', '}']) {
        open += if brace == "{" { 1 } else { -1 };
        if open == 0 {
            return Some(at);
        }
    }
    text.rfind('}')
}
