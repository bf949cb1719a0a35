//! A Compose project as types. Every reference in it leads somewhere.

mod read;
mod select;
mod service;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use service::*;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Model {
    /// Only if the files give one.
    pub name: Option<String>,
    /// Those behind a profile too: see [`Model::select`].
    pub services: BTreeMap<String, Service>,
    /// With `default`, if a service is on it.
    pub networks: BTreeMap<String, Network>,
    pub volumes: BTreeMap<String, Volume>,
    pub secrets: BTreeMap<String, FileSource>,
    pub configs: BTreeMap<String, FileSource>,
    /// Whole sentences. A service's own keys without effect are in [`Service::unhonoured`] instead.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Network {
    pub name: Option<String>,
    pub external: bool,
    pub internal: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Volume {
    /// Only if the file gives one. It is then not the project's alone, nor is an external volume.
    pub name: Option<String>,
    pub external: bool,
    /// The folder of the host that it stands for: `driver_opts` with `o: bind`.
    pub bind: Option<PathBuf>,
    /// `o: bind,ro`.
    pub read_only: bool,
}

/// Where a secret or config comes from.
#[derive(Debug, Clone, PartialEq)]
pub enum FileSource {
    File(PathBuf),
    /// The name of a variable, not looked up yet.
    Environment(String),
    Content(String),
    /// Kept by a swarm, so lbox cannot have it.
    External,
}
