//! Splitting a line into words, which keep their quotes and escapes.

use lbox_base::Result;
use serde_json::Value;

use crate::error::fault;

/// The first word, with no regard to quotes, and the rest.
pub fn head(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(head, rest)| (head, rest.trim_start()))
}

/// The first word, which quoted or escaped spaces do not end, and the rest.
pub fn first(text: &str, escape: char) -> (&str, &str) {
    let mut quote = None;
    let mut characters = text.char_indices();
    while let Some((at, c)) = characters.next() {
        match (quote, c) {
            (None, _) if c.is_whitespace() => return (&text[..at], text[at..].trim_start()),
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), _) if c == escape => _ = characters.next(),
            _ => {}
        }
    }
    (text, "")
}

pub fn split(text: &str, escape: char) -> Vec<String> {
    let mut words = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (word, after) = first(rest, escape);
        words.push(word.into());
        rest = after;
    }
    words
}

pub fn unquote(word: &str, escape: char) -> String {
    let mut plain = String::new();
    let mut quote = None;
    let mut characters = word.chars();
    while let Some(c) = characters.next() {
        match (quote, c) {
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            _ if c == escape => plain.extend(characters.next()),
            _ => plain.push(c),
        }
    }
    plain
}

/// The words of the JSON form. Whatever is not a JSON array is the shell form, such as `[ -f x ]`.
pub fn json(text: &str) -> Result<Option<Vec<String>>> {
    let Ok(items) = serde_json::from_str::<Vec<Value>>(text) else { return Ok(None) };
    let strings: Option<_> = items.iter().map(|item| item.as_str().map(str::to_owned)).collect();
    strings
        .map(Some)
        .ok_or_else(|| fault("this list may hold only strings", "put each item in double quotes"))
}
