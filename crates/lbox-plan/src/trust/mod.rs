//! What a project asks of the host, and what the user answered.

mod decisions;
mod grant;
mod request;
mod words;

pub use decisions::{Answer, Decision, Decisions};
pub use grant::{BuildInput, Grant};
pub use request::{Request, Source, State};
