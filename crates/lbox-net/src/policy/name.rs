//! Host names in their one canonical form.

use std::fmt::{self, Display};
use std::str::FromStr;

use lbox_base::Hinted;
use serde::{Deserialize, Serialize};

use crate::link::HOST_NAMES;

/// Lower-case labels of ASCII letters, digits, `-` and `_`, with no final dot. It is safe in a
/// terminal, a shell command and an HTTP header, and nothing can mistake it for an address.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Name(String);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a host name: {why}")]
pub struct NameError {
    text: String,
    pub(super) why: &'static str,
}

impl Hinted for NameError {
    fn hint(&self) -> Option<String> {
        Some("write a name such as db.example.com; an international name takes its xn-- form".into())
    }
}

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is strictly below `parent`, at a label boundary.
    pub(crate) fn is_below(&self, parent: &str) -> bool {
        self.0.strip_suffix(parent).is_some_and(|rest| rest.ends_with('.'))
    }

    pub(crate) fn is_within(&self, domain: &str) -> bool {
        self.0 == domain || self.is_below(domain)
    }

    pub(crate) fn means_the_host(&self) -> bool {
        HOST_NAMES.contains(&self.as_str())
    }

    /// Whether only a local network could give this name a meaning.
    pub(crate) fn is_local(&self) -> bool {
        const LOCAL: [&str; 9] =
            ["localhost", "localdomain", "local", "internal", "intranet", "lan", "home", "corp", "arpa"];
        !self.0.contains('.') || LOCAL.iter().any(|domain| self.is_below(domain))
    }
}

impl FromStr for Name {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let why = if name.len() > 253 || name.split('.').any(|label| label.len() > 63) {
            "it is too long"
        } else if name.split('.').any(str::is_empty) {
            "a part of it is empty"
        } else if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            "it may hold only ASCII letters, digits, `-`, `_` and dots"
        } else if name.starts_with('-') {
            "it starts with `-`"
        } else if name.rsplit('.').next().is_some_and(is_number) {
            "it ends in a number"
        } else {
            return Ok(Self(name));
        };
        Err(NameError { text: text.into(), why })
    }
}

/// C libraries and proxies read `127.1` and `0x7f000001` as addresses.
fn is_number(label: &str) -> bool {
    match label.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => label.bytes().all(|byte| byte.is_ascii_digit()),
    }
}

impl Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl TryFrom<String> for Name {
    type Error = NameError;

    fn try_from(text: String) -> Result<Self, NameError> {
        text.parse()
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.0
    }
}
