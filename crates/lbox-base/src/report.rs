//! The error that reaches the user: a cause and a next step.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub type Result<T, E = Report> = std::result::Result<T, E>;

/// A library's typed error that may know what the user should do next.
pub trait Hinted: std::error::Error {
    fn hint(&self) -> Option<String>;
}

/// A failure in words. It is plain data, so it can cross from one process to another.
///
/// It may quote untrusted text: whoever prints it escapes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub message: String,
    pub hint: Option<String>,
}

impl Report {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None }
    }

    /// Sets the next step, unless a deeper layer knew a more exact one.
    #[must_use]
    pub fn or_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint.get_or_insert_with(|| hint.into());
        self
    }

    /// Puts the step that failed in front of the cause.
    #[must_use]
    pub fn during(mut self, step: impl Display) -> Self {
        self.message = format!("{step}: {}", self.message);
        self
    }

    /// Joins an error and its sources, leaving out those that it already quotes.
    fn from_chain(error: &dyn std::error::Error) -> Self {
        let mut message = error.to_string();
        for source in std::iter::successors(error.source(), |source| source.source()) {
            let cause = source.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::new(message)
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl<E: Hinted> From<E> for Report {
    fn from(error: E) -> Self {
        Self { hint: error.hint(), ..Self::from_chain(&error) }
    }
}

/// Names the step that an error without a hint interrupted, as "cannot read X".
pub trait Context<T>: Sized {
    fn with_context<S: Display>(self, step: impl FnOnce() -> S) -> Result<T>;

    fn context(self, step: impl Display) -> Result<T> {
        self.with_context(|| step)
    }
}

impl<T, E: std::error::Error> Context<T> for std::result::Result<T, E> {
    fn with_context<S: Display>(self, step: impl FnOnce() -> S) -> Result<T> {
        self.map_err(|error| Report::from_chain(&error).during(step()))
    }
}
