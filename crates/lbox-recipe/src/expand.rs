//! Quotes, escapes and variables in a word.

use std::cell::Cell;

use lbox_base::{Report, Result, text};

use crate::MAX_EXPANDED_BYTES;
use crate::error::{fault, quoted};
use crate::pattern::{self, Reach};

const MAX_DEPTH: usize = 32;
/// What compiling a pattern counts as, in bytes for each of its own.
const PATTERN_COST: usize = 1024;

/// Removes the quotes from `word` and replaces its variables, as `ENV` does.
pub fn expand(word: &str, variables: &dyn Fn(&str) -> Option<String>) -> Result<String> {
    Expander { escape: '\\', variables, budget: &Budget::default() }.word(word)
}

/// Counts what a recipe grows by, since a few lines can double a variable until memory runs out.
#[derive(Default)]
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    pub fn spend(&self, bytes: usize) -> Result<()> {
        self.0.set(self.0.get().saturating_add(bytes));
        if self.0.get() > MAX_EXPANDED_BYTES {
            let message = format!("variables add more than the limit of {MAX_EXPANDED_BYTES} bytes");
            return Err(fault(message, "use long variables fewer times"));
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Expander<'a> {
    pub escape: char,
    pub variables: &'a dyn Fn(&str) -> Option<String>,
    pub budget: &'a Budget,
}

impl Expander<'_> {
    pub fn word(self, word: &str) -> Result<String> {
        Scanner { with: self, rest: word, has_quotes: true, depth: 0 }.until(&[], Escapes::Remove)
    }

    /// In a heredoc, quotes are ordinary characters.
    pub fn heredoc(self, text: &str) -> Result<String> {
        let with = Self { escape: '\\', ..self };
        Scanner { with, rest: text, has_quotes: false, depth: 0 }.until(&[], Escapes::Remove)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Escapes {
    Remove,
    /// As backslashes, for a pattern.
    Keep,
}

struct Scanner<'a> {
    with: Expander<'a>,
    rest: &'a str,
    has_quotes: bool,
    depth: usize,
}

impl<'a> Scanner<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    /// Expands up to one of `stops`, which stays unread, or to the end.
    fn until(&mut self, stops: &[char], escapes: Escapes) -> Result<String> {
        let mut out = String::new();
        while !self.rest.starts_with(stops)
            && let Some(c) = self.next()
        {
            match c {
                '$' => out += &self.variable()?,
                '"' if self.has_quotes => out += &self.double_quoted()?,
                '\'' if self.has_quotes => {
                    let (inside, rest) = self.rest.split_once(c).ok_or_else(|| unclosed("'", c))?;
                    out += inside;
                    self.rest = rest;
                }
                _ if c == self.with.escape => {
                    out.extend((escapes == Escapes::Keep).then_some('\\'));
                    out.extend(self.next());
                }
                _ => out.push(c),
            }
        }
        Ok(out)
    }

    fn double_quoted(&mut self) -> Result<String> {
        let mut out = String::new();
        loop {
            match self.next().ok_or_else(|| unclosed("\"", '"'))? {
                '"' => return Ok(out),
                '$' => out += &self.variable()?,
                c if c == self.with.escape && self.rest.starts_with(['"', '$', c]) => out.extend(self.next()),
                c => out.push(c),
            }
        }
    }

    fn name(&mut self) -> &'a str {
        let end_of = |belongs: fn(char) -> bool| self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len());
        let end = match self.rest.chars().next() {
            Some('0'..='9') => end_of(|c| c.is_ascii_digit()),
            Some('@' | '*' | '#' | '?' | '-' | '$' | '!') => 1,
            _ => end_of(|c| c.is_alphanumeric() || c == '_'),
        };
        let (name, rest) = self.rest.split_at(end);
        self.rest = rest;
        name
    }

    /// What follows a `$`.
    fn variable(&mut self) -> Result<String> {
        let is_braced = self.eat('{');
        let name = self.name();
        match (name, is_braced) {
            ("", false) => return Ok("$".into()),
            ("", true) => return Err(fault("`${` is not followed by a name", "write `${NAME}`")),
            _ => {}
        }
        let value = (self.with.variables)(name);
        self.with.budget.spend(value.as_ref().map_or(0, String::len))?;
        if !is_braced || self.eat('}') {
            return Ok(value.unwrap_or_default());
        }
        if self.depth == MAX_DEPTH {
            let message = format!("variables are nested more than {MAX_DEPTH} levels deep");
            return Err(fault(message, "give the inner ones an `ARG` of their own"));
        }
        self.depth += 1;
        let value = self.modified(name, value)?;
        self.depth -= 1;
        Ok(value)
    }

    /// Applies the modifier that follows the name in `${name...}`.
    fn modified(&mut self, name: &str, value: Option<String>) -> Result<String> {
        let empty_is_unset = self.eat(':');
        let value = value.filter(|value| !(empty_is_unset && value.is_empty()));
        match self.next().ok_or_else(|| unclosed("${", '}'))? {
            '-' => Ok(value.unwrap_or(self.last_word()?)),
            '+' => Ok(value.and(Some(self.last_word()?)).unwrap_or_default()),
            '?' => {
                let reason = self.last_word()?;
                value.ok_or_else(|| required(name, &reason))
            }
            end @ ('#' | '%') if !empty_is_unset => {
                let reach = if self.eat(end) { Reach::Longest } else { Reach::Shortest };
                let pattern = self.pattern(&['}'])?;
                self.last_word()?;
                let trim = if end == '#' { pattern::without_prefix } else { pattern::without_suffix };
                Ok(trim(&value.unwrap_or_default(), &pattern, reach)?.into())
            }
            '/' if !empty_is_unset => self.replaced(&value.unwrap_or_default()),
            other => {
                let start = format!("${{{name}{}{other}", if empty_is_unset { ":" } else { "" });
                let hint = "use one of `:-`, `-`, `:+`, `+`, `:?`, `?`, `#`, `##`, `%`, `%%`, `/` and `//`";
                Err(fault(format!("{} has no modifier that Dockerfiles know", quoted(&start)), hint))
            }
        }
    }

    fn replaced(&mut self, value: &str) -> Result<String> {
        let all = self.eat('/');
        let pattern = self.pattern(&['/', '}'])?;
        self.eat('/');
        let replacement = self.last_word()?;
        let pieces = pattern::split(value, &pattern, all)?;
        self.with.budget.spend(pieces.len().saturating_mul(replacement.len()))?;
        Ok(pieces.join(&replacement))
    }

    fn pattern(&mut self, stops: &[char]) -> Result<String> {
        let pattern = self.until(stops, Escapes::Keep)?;
        self.with.budget.spend((pattern.len() + 1).saturating_mul(PATTERN_COST))?;
        Ok(pattern)
    }

    fn last_word(&mut self) -> Result<String> {
        let word = self.until(&['}'], Escapes::Remove)?;
        if self.eat('}') { Ok(word) } else { Err(unclosed("${", '}')) }
    }
}

fn unclosed(opening: &str, closing: char) -> Report {
    fault(format!("`{opening}` is never closed"), format!("add the missing `{closing}`"))
}

fn required(name: &str, reason: &str) -> Report {
    let colon = if reason.is_empty() { "" } else { ": " };
    let message = format!("{} needs a value{colon}{}", quoted(name), text::one_line(reason));
    fault(message, "declare it with `ARG`, and give it a value there or in `build.args`")
}
