//! A box's network.
//!
//! ```text
//! box: eth0 --veth-- gateway namespace: no exit, two sockets  [link]
//!                         | passed as descriptors
//!                    gateway process, on the host's network   [gateway] <-- Client
//!                         | asks the Policy, then dials
//! ```
//!
//! Start with [`Policy::decide`], which does no I/O. [`link::connect`] lays the wire, [`gateway::run`]
//! serves it, and other processes steer a running gateway through a [`Client`].

mod control;
mod fetch;
mod forward;
pub mod gateway;
pub mod link;
mod policy;
#[cfg(test)]
mod tests;

pub use control::{Client, EditorAddress, Refusal, Status};
pub use forward::{
    Announcement, Forward, Forwarded, LOW_PORT_ADVICE, Origin, PortList, Unforwarded, port_name,
};
pub use gateway::intercept::{Authority, Secret, Secrets};
pub use gateway::{BoxAddress, BoxDialer, CommandFinder, Peers};
pub use link::{Link, Sockets};
pub use policy::{
    Decision, Destination, Explanation, Host, Mode, Name, NameError, Policy, PortAction, PortMatch,
    PortRules, PortTreatment, Rule, RuleError, Transport, Verdict, Why,
};
