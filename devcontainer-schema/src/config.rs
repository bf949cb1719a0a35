//! A whole `devcontainer.json`, typed, with its variables substituted.

use std::collections::BTreeMap;

use crate::{LifecycleCommand, Metadata, Mount, PublishedPort};

#[derive(Debug, Clone, PartialEq)]
pub struct Config {
    pub name: Option<String>,
    pub container: Container,
    /// `workspaceFolder`, or its default.
    pub workspace_folder: String,
    /// `workspaceMount`, or its default. `None` under Compose, and where the file sets it to `""`.
    pub workspace_mount: Option<Mount>,
    /// The value of a `--mount` is quoted so that it parses as a [`Mount`] whatever its variables held.
    pub run_args: Vec<String>,
    pub app_ports: Vec<PublishedPort>,
    /// Runs on the host, so no label can give one.
    pub initialize_command: Option<LifecycleCommand>,
    /// In the file's order.
    pub features: Vec<Feature>,
    pub override_feature_install_order: Vec<String>,
    /// The secrets that the project recommends, by the name of their variable.
    pub secrets: BTreeMap<String, Secret>,
    /// The properties that merge with an image's.
    pub metadata: Metadata,
}

/// Where the container comes from. Paths are as written: relative to the file's folder.
#[derive(Debug, Clone, PartialEq)]
pub enum Container {
    Image(String),
    Build(Build),
    Compose(Compose),
}

/// `build`, with the legacy `dockerFile` and `context` folded in.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Build {
    pub dockerfile: String,
    pub context: Option<String>,
    pub target: Option<String>,
    pub args: BTreeMap<String, String>,
    pub cache_from: Vec<String>,
    pub options: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Compose {
    /// Later files override earlier ones. Empty leaves the choice to Compose.
    pub files: Vec<String>,
    pub service: String,
    /// `None` runs them all.
    pub run_services: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Feature {
    pub id: String,
    /// As the install script gets them. The short form `"id": "1.2"` sets `version`.
    pub options: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Secret {
    pub description: Option<String>,
    pub documentation_url: Option<String>,
}
