//! What to build for a project. Like a Plan, it holds only what was approved, and is never stored.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use devcontainer_schema::Feature;
use serde::{Deserialize, Serialize};

use crate::{Network, Ulimit};

#[derive(Debug, Clone)]
pub struct BuildPlan {
    pub base: BuildBase,
    pub features: FeaturePlan,
    pub steps: StepSettings,
    /// Real paths that mounts hide from the box. No context has them.
    pub hidden: Vec<PathBuf>,
    /// Nor has it what these match in the project. See [`crate::Patterns`].
    pub hidden_lists: Vec<String>,
    /// Images whose steps may stand in for this build's.
    pub cache_from: Vec<String>,
    pub no_cache: bool,
    pub pull: bool,
    /// All that lbox does not do as asked. Safe to print.
    pub notices: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum BuildBase {
    Image(String),
    Dockerfile(Box<DockerfilePlan>),
}

#[derive(Debug, Clone)]
pub struct DockerfilePlan {
    pub file: HostPath,
    pub text: String,
    /// The text is from a Compose file, and `file` need not exist.
    pub is_inline: bool,
    /// Has no symlink in it.
    pub context: PathBuf,
    pub contexts: BTreeMap<String, NamedContext>,
    pub target: Option<String>,
    pub args: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
    pub platform: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum NamedContext {
    /// Has no symlink in it.
    Folder(PathBuf),
    Image(String),
}

#[derive(Debug, Clone, Default)]
pub struct FeaturePlan {
    pub team: Vec<Feature>,
    /// From the user's settings. The project's lock file says nothing of them.
    pub personal: Vec<Feature>,
    /// The granted folder of each local Feature that lies outside the project, by its id.
    pub outside: BTreeMap<String, PathBuf>,
    pub install_order: Vec<String>,
    /// The `devcontainer.json`, where local Features start from and the lock file lies beside.
    pub config: PathBuf,
    pub container_user: Option<String>,
    pub remote_user: Option<String>,
}

impl FeaturePlan {
    pub fn is_local(id: &str) -> bool {
        id.starts_with("./") || id.starts_with("../")
    }

    pub fn is_empty(&self) -> bool {
        self.team.is_empty() && self.personal.is_empty()
    }

    pub fn folder(&self) -> &Path {
        self.config.parent().unwrap_or(&self.config)
    }
}

/// What the commands of a build run with.
#[derive(Debug, Clone, Default)]
pub struct StepSettings {
    /// The box's own rules, with no ports.
    pub network: Network,
    pub secrets: BTreeMap<String, Secret>,
    /// Whether steps may reach the confirming agent.
    pub ssh: bool,
    pub shm_size: Option<u64>,
    pub ulimits: Vec<Ulimit>,
    /// The user's own limits, for all steps together.
    pub caps: crate::Resources,
}

#[derive(Clone, PartialEq)]
pub struct Secret(pub Vec<u8>);

impl std::fmt::Debug for Secret {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Secret(..)")
    }
}

/// A build in brief, for the user to see.
#[derive(Debug, Clone, Serialize)]
pub struct BuildOutline {
    pub dockerfile: Option<PathBuf>,
    pub context: Option<PathBuf>,
    pub target: Option<String>,
    /// The project's and then the user's, without their dependencies.
    pub features: Vec<String>,
}

/// A file or folder that a build may read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HostPath {
    /// As the configuration names it, made absolute.
    pub named: PathBuf,
    /// Where that led. It has no symlink in it.
    pub real: PathBuf,
}
