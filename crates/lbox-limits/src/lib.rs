//! A box's limits on memory, CPU and processes, and what it uses.
//!
//! A [`Claim`] gets a cgroup that was delegated to the user. A [`Limiter`] lays the box out in it, or does
//! what can be done without one. A [`Meter`] lets another process read what the box uses.

mod cgroup;
mod claim;
mod folder;
mod limiter;
mod meter;
mod processes;
mod systemd;

pub use cgroup::Cgroup;
pub use claim::Claim;
pub use folder::{remove_when_empty, sweep};
pub use limiter::{DEV_CONTAINER, Incidents, Limiter, Tenant};
pub use meter::{Gauge, Meter, Usage};
