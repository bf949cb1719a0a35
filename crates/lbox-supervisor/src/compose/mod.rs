//! The services of a Compose project.
//!
//! A launch opens [`ServiceLogs`], starts every container, and hands both to the [`Conductor`], which
//! runs the commands, the dev container's included.

mod conductor;
mod containers;
mod line;
mod logs;
mod machine;
pub(crate) mod network;
mod status;

pub(crate) use conductor::Conductor;
pub(crate) use containers::{make_stations, start_siblings};
pub(crate) use logs::ServiceLogs;
pub(crate) use status::Progress;
pub use status::{Health, ServiceState, ServiceStatus};
