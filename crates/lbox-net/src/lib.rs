//! A box's network.
//!
//! ```text
//! box: eth0 --veth-- gateway namespace: no exit, two sockets  [link]
//!                         | passed as descriptors
//!                    gateway process, on the host's network   [gateway] <-- Client
//!                         | asks the Policy, then dials
//! ```

mod control;
pub mod gateway;
pub mod link;
mod policy;
#[cfg(test)]
mod tests;

pub use control::{Client, EditorAddress, Forward, Forwarded, Refusal, Status};
pub use gateway::{BoxAddress, BoxDialer};
pub use link::{Link, Sockets};
pub use policy::{Mode, Name, NameError, Policy, Rule, RuleError};
