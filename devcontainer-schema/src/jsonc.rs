//! JSON with comments and trailing commas, as a tree that remembers where each value was.
//!
//! `jsonc-parser` finds the tokens. The tree is built here, because its own takes line breaks in
//! strings, has a fixed depth limit and keeps duplicate keys.

use std::collections::HashMap;

use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::tokens::Token;
use jsonc_parser::{ParseStringErrorKind, Scanner, ScannerOptions};
use serde_json::Number;

use crate::error::Warnings;
use crate::source::{Source, excerpt};
use crate::{Error, MAX_DEPTH, Notice, Problem};

#[derive(Debug, Clone)]
pub(crate) struct Node {
    /// A byte offset in the source.
    pub at: usize,
    pub json: Json,
}

#[derive(Debug, Clone)]
pub(crate) enum Json {
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Node>),
    /// No key comes twice.
    Object(Vec<Member>),
}

#[derive(Debug, Clone)]
pub(crate) struct Member {
    pub key: String,
    pub key_at: usize,
    pub value: Node,
}

const STRICT: ScannerOptions = ScannerOptions {
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

const QUOTE: &str = r#"keys and text go in straight double quotes: "like this""#;

pub(crate) fn parse(source: &Source, warnings: &Warnings) -> Result<Node, Error> {
    let mut parser = Parser { source, warnings, scanner: Scanner::new(&source.text, &STRICT) };
    let Some(first) = parser.next()? else {
        return Err(parser.syntax(
            0,
            "there is no JSON here",
            r#"start with `{ "image": "debian:stable" }`"#,
        ));
    };
    let root = if first == Token::OpenBracket {
        // A label's list is no level, so that whatever a file may hold fits into one.
        let at = parser.scanner.token_start();
        Node { at, json: Json::Array(parser.items(at, 0)?) }
    } else {
        parser.value(first, 0)?
    };
    match parser.next()? {
        None => Ok(root),
        Some(_) => Err(parser.here("text after the end of the JSON", "remove it, or check the braces above")),
    }
}

struct Parser<'a> {
    source: &'a Source,
    warnings: &'a Warnings,
    scanner: Scanner<'a>,
}

impl<'a> Parser<'a> {
    fn value(&mut self, token: Token<'a>, depth: usize) -> Result<Node, Error> {
        let at = self.scanner.token_start();
        let json = match token {
            Token::OpenBrace | Token::OpenBracket if depth == MAX_DEPTH => {
                return Err(self.source.error(at, Problem::TooDeep));
            }
            Token::OpenBrace => Json::Object(self.members(at, depth + 1)?),
            Token::OpenBracket => Json::Array(self.items(at, depth + 1)?),
            Token::String(text) => Json::String(text.into_owned()),
            Token::Number(text) => Json::Number(
                number(text).ok_or_else(|| self.here("this number is too large", "put it in quotes"))?,
            ),
            Token::Boolean(value) => Json::Bool(value),
            Token::Null => Json::Null,
            Token::Word(_) => return Err(self.here("expected a value", QUOTE)),
            _ => return Err(self.here("expected a value", "add one, or remove what is left over")),
        };
        Ok(Node { at, json })
    }

    fn items(&mut self, open: usize, depth: usize) -> Result<Vec<Node>, Error> {
        let mut items = Vec::new();
        while let Some(token) = self.next_element(open, &Token::CloseBracket, items.is_empty())? {
            items.push(self.value(token, depth)?);
        }
        Ok(items)
    }

    /// As in JavaScript, a key that comes again takes the first one's place.
    fn members(&mut self, open: usize, depth: usize) -> Result<Vec<Member>, Error> {
        let (mut members, mut places) = (Vec::new(), HashMap::new());
        while let Some(token) = self.next_element(open, &Token::CloseBrace, members.is_empty())? {
            let key_at = self.scanner.token_start();
            let key = match token {
                Token::String(key) => key.into_owned(),
                Token::Comma => return Err(self.here("expected a key", "remove the extra comma")),
                _ => return Err(self.here("expected a key", QUOTE)),
            };
            if self.next_within(open)? != Token::Colon {
                return Err(self.here("expected `:` after the key", r#"write `"key": value`"#));
            }
            let token = self.next_within(open)?;
            let member = Member { key, key_at, value: self.value(token, depth)? };
            let place = *places.entry(member.key.clone()).or_insert(members.len());
            if let Some(earlier) = members.get_mut(place) {
                self.warnings.add(self.source, key_at, || Notice::DuplicateKey { key: excerpt(&member.key) });
                *earlier = member;
            } else {
                members.push(member);
            }
        }
        Ok(members)
    }

    /// Steps over the comma to the next element's first token. `None` at the closing bracket.
    fn next_element(
        &mut self,
        open: usize,
        close: &Token<'_>,
        first: bool,
    ) -> Result<Option<Token<'a>>, Error> {
        let previous_end = self.scanner.token_end();
        let token = match self.next_within(open)? {
            Token::Comma if !first => self.next_within(open)?,
            token @ (Token::CloseBrace | Token::CloseBracket) => token,
            token if first => token,
            Token::Colon => return Err(self.here("unexpected `:`", "check for a missing `]` or `{` above")),
            _ => return Err(self.syntax(previous_end, "expected a comma", "add `,` here")),
        };
        match token {
            token if token == *close => Ok(None),
            Token::CloseBrace | Token::CloseBracket => Err(self.unclosed(open)),
            token => Ok(Some(token)),
        }
    }

    fn next_within(&mut self, open: usize) -> Result<Token<'a>, Error> {
        self.next()?.ok_or_else(|| self.unclosed(open))
    }

    /// The next token that is no comment.
    fn next(&mut self) -> Result<Option<Token<'a>>, Error> {
        loop {
            let from = self.scanner.token_end();
            let token = self.scanner.scan().map_err(|error| self.bad_token(&error))?;
            let (start, end) = (self.scanner.token_start(), self.scanner.token_end());
            if let Some(odd) = self.source.text[from..start].find(|c| !" \t\r\n".contains(c)) {
                return Err(self.syntax(from + odd, "an unusual space", "replace it with a plain space"));
            }
            match token {
                Some(Token::CommentLine(_) | Token::CommentBlock(_)) => continue,
                Some(Token::String(_)) => self.check_string(start, end)?,
                _ => {}
            }
            return Ok(token);
        }
    }

    fn check_string(&self, start: usize, end: usize) -> Result<(), Error> {
        match self.source.text[start..end].char_indices().find(|(_, c)| *c < ' ') {
            Some((_, '\n' | '\r')) => Err(self
                .here("this string does not end on its line", r#"close it with `"`; a line break is `\n`"#)),
            Some((at, _)) => Err(self.syntax(
                start + at,
                "a tab or control character in a string",
                r"escape it, as in `\t`",
            )),
            None => Ok(()),
        }
    }

    fn bad_token(&self, error: &ParseError) -> Error {
        let hint = match error.kind() {
            ParseErrorKind::String(ParseStringErrorKind::UnterminatedStringLiteral) => r#"close it with `"`"#,
            ParseErrorKind::String(_) => r"a backslash is written `\\`",
            ParseErrorKind::UnterminatedCommentBlock => "close it with `*/`",
            ParseErrorKind::SingleQuotedStringsNotAllowed => QUOTE,
            ParseErrorKind::UnexpectedToken => {
                "text goes in straight double quotes, and a comment after `//`"
            }
            _ => "write a plain decimal number, or put the text in double quotes",
        };
        self.syntax(error.range().start, &excerpt(&error.kind().to_string().to_lowercase()), hint)
    }

    fn unclosed(&self, open: usize) -> Error {
        if self.source.text[open..].starts_with('{') {
            self.syntax(open, "this `{` is never closed", "add the missing `}`")
        } else {
            self.syntax(open, "this `[` is never closed", "add the missing `]`")
        }
    }

    fn here(&self, message: &str, hint: &'static str) -> Error {
        self.syntax(self.scanner.token_start(), message, hint)
    }

    fn syntax(&self, at: usize, message: &str, hint: &'static str) -> Error {
        self.source.error(at, Problem::Syntax { message: message.to_owned(), hint })
    }
}

/// As in JavaScript, `4.0` and `4` are one number.
fn number(text: &str) -> Option<Number> {
    let float: f64 = text.parse().ok()?;
    let whole = text.parse::<i64>().or_else(|_| float.to_string().parse());
    whole.ok().map(Number::from).or_else(|| Number::from_f64(float))
}
