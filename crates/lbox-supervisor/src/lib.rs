//! Turns a Plan into a running box.
//!
//! [`boxes`] is what a box keeps on disk, [`process`] is the supervisor itself, and [`Running`] is
//! how the CLI talks to one.

pub mod boxes;
mod client;
mod compose;
pub mod confinement;
mod container;
mod engine;
pub mod gateway;
mod limits;
pub mod process;
mod protocol;
mod rootfs;

pub use client::{Running, internal};
pub use compose::{Health, ServiceState, ServiceStatus};
pub use protocol::{
    Amendment, Description, ENGINE_PREFIX, EngineSource, Errand, Furnishing, Launch, RootSource, RunState,
    Tool,
};
pub use rootfs::{
    CA_BUNDLE, CA_STORES, CA_VARIABLES, EDITOR_DATA, EDITOR_SOCKET, System, can_map_ids, host_image,
    reowned_layers,
};
