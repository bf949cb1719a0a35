//! OpenSSH's allowed-signers format. A line that is not wholly understood allows nothing.

use chrono::{Local, NaiveDateTime};

use crate::key::PublicKey;
use crate::wildcard;

#[derive(Debug)]
pub struct AllowedSigner<'a> {
    pub principals: &'a str,
    key: PublicKey,
    namespaces: Option<&'a str>,
    valid_after: Option<i64>,
    valid_before: Option<i64>,
    is_authority: bool,
}

impl<'a> AllowedSigner<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (principals, rest) = split_unquoted(line.trim(), char::is_whitespace);
        if principals.starts_with('#') {
            return None;
        }
        let rest = rest.trim_start();
        let (mut options, key) = match PublicKey::from_line(rest) {
            Some(_) => ("", rest),
            None => split_unquoted(rest, char::is_whitespace),
        };
        let mut signer = Self {
            principals: unquote(principals).unwrap_or(principals),
            key: PublicKey::from_line(key).filter(|_| !key.starts_with("key::"))?,
            namespaces: None,
            valid_after: None,
            valid_before: None,
            is_authority: false,
        };
        while !options.is_empty() {
            let option;
            (option, options) = split_unquoted(options, |c| c == ',');
            signer.restrict(option)?;
        }
        Some(signer)
    }

    /// Whether this line lets the plain `key` sign at `time`.
    pub fn allows(&self, key: &PublicKey, time: i64) -> bool {
        !self.is_authority
            && self.key == *key
            && self.valid_after.is_none_or(|start| start <= time)
            && self.valid_before.is_none_or(|end| time <= end)
    }

    pub fn is_for(&self, principal: &str) -> bool {
        wildcard::matches_list(self.principals, principal)
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.is_none_or(|namespaces| wildcard::matches_list(namespaces, namespace))
    }

    fn restrict(&mut self, option: &'a str) -> Option<()> {
        if option.eq_ignore_ascii_case("cert-authority") {
            self.is_authority = true;
            return Some(());
        }
        let (name, value) = option.split_once('=')?;
        let value = unquote(value)?;
        let is_repeated = match name.to_ascii_lowercase().as_str() {
            "namespaces" => self.namespaces.replace(value).is_some(),
            "valid-after" => self.valid_after.replace(parse_time(value)?).is_some(),
            "valid-before" => self.valid_before.replace(parse_time(value)?).is_some(),
            _ => return None,
        };
        (!is_repeated).then_some(())
    }
}

/// Reads `YYYYMMDD[HHMM[SS]]`: local time, or UTC with a `Z` at the end.
pub fn parse_time(text: &str) -> Option<i64> {
    let digits = text.trim_end_matches(['Z', 'z']);
    if !matches!(digits.len(), 8 | 12 | 14) {
        return None;
    }
    let time = NaiveDateTime::parse_from_str(&format!("{digits:0<14}"), "%Y%m%d%H%M%S").ok()?;
    if digits.len() < text.len() {
        return Some(time.and_utc().timestamp());
    }
    Some(time.and_local_timezone(Local).earliest()?.timestamp())
}

fn split_unquoted(text: &str, is_separator: impl Fn(char) -> bool) -> (&str, &str) {
    let mut is_quoted = false;
    let split = text.split_once(|c| {
        is_quoted ^= c == '"';
        !is_quoted && is_separator(c)
    });
    split.unwrap_or((text, ""))
}

fn unquote(text: &str) -> Option<&str> {
    text.strip_prefix('"')?.strip_suffix('"').filter(|inner| !inner.contains(['"', '\\']))
}
