//! What a secret's name, hosts and value may be.

use std::fmt;
use std::io::Read;

use lbox_base::{Context, Report, Result};
use lbox_net::Rule;
use serde::{Deserialize, Serialize};

/// A shorter one would turn up in replies by chance, and masking it would garble them and give it away.
const MIN_LENGTH: usize = 8;
/// Servers commonly take no longer a header.
const MAX_LENGTH: usize = 8192;

/// Variables that programs need as they are.
const RESERVED: &str = "BROWSER HOME HOSTNAME LANG LD_LIBRARY_PATH LD_PRELOAD LOGNAME PATH PWD SHELL \
    SSH_AUTH_SOCK TERM USER";

/// Fit for a header. No error and no `Debug` shows it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Value(String);

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Value(..)")
    }
}

impl Value {
    /// Space around it, such as a line's end, is no part of it.
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let bytes = bytes.trim_ascii();
        let why = match bytes.len() {
            0 => "is empty".into(),
            length if length > MAX_LENGTH => format!("is longer than {MAX_LENGTH} characters"),
            _ if bytes.contains(&b'\n') => "has several lines, so it cannot be in an HTTP header".into(),
            _ if !bytes.iter().all(|byte| matches!(byte, b' '..=b'~')) => {
                "has a character that cannot be in an HTTP header".into()
            }
            length if length < MIN_LENGTH => {
                format!("is shorter than {MIN_LENGTH} characters, so it cannot be masked safely in replies")
            }
            _ => return Ok(Self(String::from_utf8_lossy(bytes).into())),
        };
        Err(Report::new(format!("the value {why}")).or_hint("give the token alone: one line of plain ASCII"))
    }

    pub fn read(input: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        input.take(2 * MAX_LENGTH as u64).read_to_end(&mut bytes).context("cannot read the value")?;
        Self::new(&bytes)
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

/// The error does not quote a bad name, which may be `NAME=value` or the value itself.
pub fn check_name(name: &str) -> Result<()> {
    let is_variable = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    if !is_variable {
        return Err(Report::new("a secret's name is that of a variable: letters, digits and `_`")
            .or_hint("name it like API_TOKEN; the value is asked for, and is never an argument"));
    }
    if RESERVED.split(' ').chain(lbox_supervisor::CA_VARIABLES).any(|reserved| reserved == name) {
        return Err(Report::new(format!("a box needs its own {name}")).or_hint("choose another name"));
    }
    Ok(())
}

pub fn parse_host(text: &str) -> Result<Rule> {
    let rule: Rule = text.parse()?;
    if rule.to_string().contains('/') {
        return Err(Report::new(format!("a secret cannot be sent to {text:?}")).or_hint(
            "name an HTTPS server, as in api.example.com, '*.example.com' or git.example.com:8443",
        ));
    }
    Ok(rule)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_one_line_of_ascii_and_no_error_quotes_it() {
        assert_eq!(Value::new(b" open sesame\r\n").unwrap().reveal(), "open sesame");
        for (value, why) in [
            ("\n", "empty"),
            ("sesame", "shorter"),
            ("sesame\r\nHost: elsewhere", "several lines"),
            ("sesame\0sesame", "character"),
            ("sesame-ünïcode", "character"),
            (&"sesame".repeat(9000), "longer"),
        ] {
            let message = Value::read(value.as_bytes()).unwrap_err().message;
            assert!(message.contains(why) && !message.contains("sesame"), "{message}");
        }
    }
}
