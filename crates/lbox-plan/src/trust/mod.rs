//! What a project asks of the host, and what the user answered.

mod decisions;
mod grant;

pub use decisions::{Answer, Decision, Decisions};
pub use grant::{BuildInput, Grant, Request, Source, State};
