//! Opens the TLS of connections to a secret's hosts, so that the box never holds the secret.

mod authority;
mod secrets;

pub use self::authority::Authority;
pub use self::secrets::{Secret, Secrets};
