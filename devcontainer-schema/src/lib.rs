//! Parses, checks, substitutes and merges `devcontainer.json` and `devcontainer.metadata` labels.
//!
//! All input is untrusted: its size is bounded, and messages that quote it are safe to print.
//! Only [`discover`] touches the file system, and host variables come from the caller alone.
//!
//! ```
#![doc = include_str!("../examples/merge.rs")]
//! ```

mod config;
mod discover;
mod document;
mod duration;
mod error;
mod feature;
mod jsonc;
mod lbox;
mod legacy;
mod merge;
mod metadata;
mod mount;
mod ports;
mod read;
mod size;
mod source;
mod variables;
mod workspace;

pub use config::{Build, Compose, Config, Container, Feature, Secret};
pub use discover::discover;
pub use document::{Document, Label, Resolved};
pub use duration::parse_duration;
pub use error::{Error, InvalidValue, Notice, Problem, Warning};
pub use feature::{FeatureManifest, FeatureOption};
pub use lbox::{Desktop, Lbox, Network, NetworkMode};
pub use merge::{Merged, Sourced, merge};
pub use metadata::{
    Command, Customizations, Gpu, Hook, HostRequirements, LifecycleCommand, Metadata, ShutdownAction,
    UserEnvProbe, VsCode,
};
pub use mount::{Mount, MountKind};
pub use ports::{
    ForwardPort, OnAutoForward, PortAttributes, PortProtocol, PortSelector, PublishedPort, Transport,
};
pub use read::object::likely_name;
pub use size::parse_size;
pub use source::{Place, decode};
pub use variables::{LocalEnv, Template, Variables, expand_remote_env};
pub use workspace::Workspace;

/// The most bytes that a file or a label may have.
pub const MAX_BYTES: usize = 1 << 20;
/// How deeply objects and arrays may nest.
pub const MAX_DEPTH: usize = 64;
/// The most bytes that variables may add to one file or label.
pub const MAX_SUBSTITUTED_BYTES: usize = 4 << 20;
/// The most warnings kept for one file or label. One more says that the rest were left out.
pub const MAX_WARNINGS: usize = 50;
