//! Errors and warnings. Whatever they quote is escaped and cut short, so they are safe to print.

use std::cell::RefCell;
use std::fmt;

use crate::source::{Place, Source, excerpt};
use crate::{MAX_BYTES, MAX_DEPTH, MAX_SUBSTITUTED_BYTES, MAX_WARNINGS};

/// Why a file or a label was refused, and where. Displays as `path:line:column: problem` and a snippet.
#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    pub problem: Problem,
    pub place: Box<Place>,
}

impl Error {
    /// What to do next.
    pub fn hint(&self) -> Option<String> {
        self.problem.hint()
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.show(f, &self.problem)
    }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    #[error("larger than the limit of {MAX_BYTES} bytes")]
    TooLarge,
    #[error("nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("variables add more than the limit of {MAX_SUBSTITUTED_BYTES} bytes")]
    TooMuchSubstituted,
    #[error("not valid {0} text")]
    Encoding(&'static str),
    #[error("{message}")]
    Syntax { message: String, hint: &'static str },
    #[error("{what} must be {expected}, not {found}")]
    WrongType { what: String, expected: &'static str, found: &'static str },
    #[error("{what} cannot be `{found}`")]
    NotAChoice { what: String, found: String, choices: Vec<&'static str> },
    #[error(transparent)]
    Invalid(#[from] InvalidValue),
    #[error("unknown key `{key}` in `customizations.lbox`")]
    UnknownLboxKey { key: String, likely: Option<&'static str> },
    #[error("`${{{0}}}` names no variable")]
    NamelessVariable(&'static str),
    #[error("none of `image`, `build.dockerfile` and `dockerComposeFile` is given")]
    NoContainer { misspelt: Option<(String, &'static str)> },
    #[error("`dockerComposeFile` cannot be combined with an image or a Dockerfile")]
    ComposeAndImage,
    #[error("`dockerComposeFile` needs `service`")]
    NoService,
}

impl Problem {
    /// What to do next.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::TooLarge | Self::TooDeep => "move long scripts and data to files of their own".into(),
            Self::TooMuchSubstituted => "use long variables fewer times".into(),
            Self::Encoding(_) => "save the file as UTF-8".into(),
            Self::Syntax { hint, .. } => (*hint).into(),
            Self::WrongType { expected, .. } => format!("write {expected} here"),
            Self::NotAChoice { choices, .. } => format!("use one of `{}`", choices.join("`, `")),
            Self::Invalid(invalid) => return invalid.hint(),
            Self::UnknownLboxKey { likely: Some(likely), .. } => format!("did you mean `{likely}`?"),
            Self::UnknownLboxKey { .. } => "remove it, or update lbox if it is a newer setting".into(),
            Self::NamelessVariable(kind) => format!("write `${{{kind}:NAME}}` or `${{{kind}:NAME:default}}`"),
            Self::NoContainer { misspelt: Some((key, likely)) } => {
                format!("is `{key}` meant to be `{likely}`?")
            }
            Self::NoContainer { .. } => r#"add one, such as `"image": "debian:stable"`"#.into(),
            Self::ComposeAndImage => "name the image or the Dockerfile in the Compose file instead".into(),
            Self::NoService => "add `service`, naming the Compose service to work in".into(),
        })
    }
}

/// A string that is not the mount, port or size that it should be.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("`{text}` is not {expected}")]
pub struct InvalidValue {
    text: String,
    expected: &'static str,
    hint: &'static str,
}

impl InvalidValue {
    pub(crate) fn new(text: &str, expected: &'static str, hint: &'static str) -> Self {
        Self { text: excerpt(text), expected, hint }
    }

    /// What to do next.
    pub fn hint(&self) -> Option<String> {
        Some(self.hint.to_owned())
    }
}

/// Something that has no effect, and where. Displays like an [`Error`].
#[derive(Debug, Clone, PartialEq)]
pub struct Warning {
    pub notice: Notice,
    pub place: Place,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.show(f, &self.notice)
    }
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Notice {
    UnknownKey { key: String, likely: Option<&'static str> },
    DuplicateKey { key: String },
    Ignored { what: String, because: &'static str },
    TooMany,
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownKey { key, likely: None } => write!(f, "unknown key `{key}` is ignored"),
            Self::UnknownKey { key, likely: Some(likely) } => {
                write!(f, "unknown key `{key}` is ignored; did you mean `{likely}`?")
            }
            Self::DuplicateKey { key } => write!(f, "`{key}` is given again, and only the last one counts"),
            Self::Ignored { what, because } => write!(f, "{what} is ignored: {because}"),
            Self::TooMany => write!(f, "further warnings are left out"),
        }
    }
}

/// Collects warnings, up to the limit.
#[derive(Default)]
pub(crate) struct Warnings(RefCell<Vec<Warning>>);

impl Warnings {
    pub fn add(&self, source: &Source, at: usize, notice: impl FnOnce() -> Notice) {
        let mut all = self.0.borrow_mut();
        if all.len() <= MAX_WARNINGS {
            let notice = if all.len() < MAX_WARNINGS { notice() } else { Notice::TooMany };
            all.push(Warning { notice, place: source.place(at) });
        }
    }

    pub fn into_sorted(self) -> Vec<Warning> {
        let mut all = self.0.into_inner();
        all.sort_by_key(|warning| {
            (warning.notice == Notice::TooMany, warning.place.line, warning.place.column)
        });
        all
    }
}
