//! Docker's path patterns, as in `.dockerignore`, `--exclude` and `--parents`.
//!
//! A list of patterns is one automaton that reads a path name by name. So a walk never reads a folder's
//! path twice, knows when nothing below can match, and no pattern can make it backtrack.

use std::ffi::OsStr;
use std::iter::Peekable;
use std::path::Path;
use std::str::Chars;

use lbox_base::{Report, Result};

/// The text of a pattern from [`Patterns::cover`]. No line of an ignore file has it.
pub const COVERED: &str = "";

/// A pattern that matches a folder matches all that is in it, and the last one that matches decides.
#[derive(Debug, Default)]
pub struct Patterns {
    texts: Vec<String>,
    /// Each with the index of its pattern.
    tokens: Vec<(Token, usize)>,
    starts: Vec<usize>,
}

#[derive(Debug)]
enum Token {
    Char(char),
    /// One character of a name. `?` is the negation of no range.
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
    /// Any run of characters within a name.
    Star,
    /// Any run of characters.
    Anything,
    /// The next two tokens may be left out.
    Optional,
    End,
}

/// How far the patterns have come along one path.
#[derive(Debug, Clone)]
pub struct Cursor<'a> {
    patterns: &'a Patterns,
    /// The tokens that may read the first character of the next name.
    live: Vec<usize>,
    last_match: Option<usize>,
}

impl Patterns {
    /// A pattern that starts with `!` is an exception.
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut all = Self::default();
        for text in patterns {
            let text = text.as_ref().trim();
            let body = text.strip_prefix('!').unwrap_or(text).trim_start();
            let tokens = if text == "!" { None } else { compile(&clean(body)) };
            let tokens = tokens.ok_or_else(|| {
                Report::new(format!("{text:?} is not a valid pattern"))
                    .or_hint("close each `[`, put a pattern after `!`, and write a plain `[` as `[[]`")
            })?;
            all.push(tokens, text);
        }
        Ok(all)
    }

    /// One pattern in which `!` and spaces mean nothing special.
    pub fn glob(text: &str) -> Result<Self> {
        let text = clean(text);
        let escape = if text.starts_with(|c: char| c == '!' || c.is_whitespace()) { "\\" } else { "" };
        Self::new([format!("{escape}{text}/")])
    }

    /// Adds a path in which no character is special, as the last word. The empty path stands for all.
    pub fn cover(&mut self, path: &Path) {
        let mut tokens: Vec<_> = path.to_string_lossy().chars().map(Token::Char).collect();
        if tokens.is_empty() {
            tokens.push(Token::Anything);
        }
        tokens.push(Token::End);
        self.push(tokens, COVERED);
    }

    fn push(&mut self, tokens: Vec<Token>, text: &str) {
        self.starts.push(self.tokens.len());
        self.tokens.extend(tokens.into_iter().map(|token| (token, self.texts.len())));
        self.texts.push(text.into());
    }

    pub fn at(&self, path: &Path) -> Cursor<'_> {
        let mut live = Vec::new();
        self.starts.iter().for_each(|start| self.reach(*start, &mut live));
        let top = Cursor { patterns: self, live, last_match: None };
        path.iter().fold(top, |cursor, name| cursor.child(name))
    }

    /// Adds a token, and those that follow from it without a character.
    fn reach(&self, mut position: usize, live: &mut Vec<usize>) {
        loop {
            match self.tokens[position].0 {
                Token::Optional => {
                    live.extend([position + 1, position + 2]);
                    position += 3;
                }
                Token::Star | Token::Anything => {
                    live.push(position);
                    position += 1;
                }
                _ => return live.push(position),
            }
        }
    }

    fn read(&self, character: char, live: &[usize], next: &mut Vec<usize>) {
        next.clear();
        for &position in live {
            match &self.tokens[position].0 {
                Token::Char(wanted) if *wanted == character => self.reach(position + 1, next),
                Token::Anything => self.reach(position, next),
                _ if character == '/' => {}
                Token::Star => self.reach(position, next),
                Token::Class { negated, ranges }
                    if ranges.iter().any(|(low, high)| (*low..=*high).contains(&character)) != *negated =>
                {
                    self.reach(position + 1, next);
                }
                _ => {}
            }
        }
        next.sort_unstable();
        next.dedup();
    }

    fn is_exception(&self, pattern: usize) -> bool {
        self.texts[pattern].starts_with('!')
    }
}

impl<'a> Cursor<'a> {
    pub fn child(&self, name: &OsStr) -> Self {
        let patterns = self.patterns;
        let (mut live, mut next) = (self.live.clone(), Vec::new());
        for character in name.to_string_lossy().chars() {
            patterns.read(character, &live, &mut next);
            std::mem::swap(&mut live, &mut next);
        }
        let tokens = live.iter().map(|position| &patterns.tokens[*position]);
        let ended = tokens.filter(|(token, _)| matches!(token, Token::End)).map(|(_, pattern)| *pattern);
        let last_match = ended.max().max(self.last_match);
        patterns.read('/', &live, &mut next);
        Self { patterns, live: next, last_match }
    }

    /// The pattern that matches this path, unless an exception has the last word.
    pub fn matched_by(&self) -> Option<&'a str> {
        let pattern = self.last_match.filter(|pattern| !self.patterns.is_exception(*pattern))?;
        Some(&self.patterns.texts[pattern])
    }

    pub fn matches(&self) -> bool {
        self.matched_by().is_some()
    }

    /// Whether all paths below this one have the same answer as it has.
    pub fn is_settled(&self) -> bool {
        let mut ahead = self.live.iter().map(|position| self.patterns.tokens[*position].1);
        !ahead.any(|pattern| {
            Some(pattern) > self.last_match && self.patterns.is_exception(pattern) == self.matches()
        })
    }
}

pub fn has_wildcard(text: &str) -> bool {
    let mut escaped = false;
    text.chars().any(|character| {
        let is_wild = !escaped && matches!(character, '*' | '?' | '[');
        escaped = !escaped && character == '\\';
        is_wild
    })
}

/// A relative path without `.`, `..` or spare slashes. Nothing lies above the top.
pub fn clean(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.join("/")
}

fn compile(pattern: &str) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    let mut rest = pattern.chars().peekable();
    // Docker takes `**.log` as a suffix, though elsewhere `**` stands for whole folders.
    let is_suffix = pattern.strip_prefix("**").is_some_and(|end| !has_wildcard(end));
    while let Some(character) = rest.next() {
        match character {
            '*' if rest.next_if_eq(&'*').is_some() => {
                let has_slash = rest.next_if_eq(&'/').is_some();
                if rest.peek().is_none() || (is_suffix && !has_slash) {
                    tokens.push(Token::Anything);
                } else {
                    tokens.extend([Token::Optional, Token::Anything, Token::Char('/')]);
                }
            }
            '*' => tokens.push(Token::Star),
            '?' => tokens.push(Token::Class { negated: true, ranges: Vec::new() }),
            '[' => tokens.push(class(&mut rest)?),
            '\\' => tokens.push(Token::Char(rest.next()?)),
            plain => tokens.push(Token::Char(plain)),
        }
    }
    tokens.push(Token::End);
    Some(tokens)
}

fn class(rest: &mut Peekable<Chars<'_>>) -> Option<Token> {
    let member = |rest: &mut Peekable<Chars<'_>>| match rest.next()? {
        '\\' => rest.next(),
        '-' | ']' => None,
        plain => Some(plain),
    };
    let negated = rest.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || rest.next_if_eq(&']').is_none() {
        let low = member(rest)?;
        ranges.push((low, if rest.next_if_eq(&'-').is_some() { member(rest)? } else { low }));
    }
    Some(Token::Class { negated, ranges })
}
