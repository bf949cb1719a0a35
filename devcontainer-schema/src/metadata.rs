//! The properties that a file, an image label and a Feature can all give.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::{ForwardPort, Lbox, Mount, PortAttributes, PortSelector, Template};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Metadata {
    /// The Feature that this entry of a label claims to come from. Never set by a file.
    pub id: Option<String>,
    /// A shell command to run when the container starts. Never set by a file.
    pub entrypoint: Option<String>,
    pub init: bool,
    pub privileged: bool,
    pub cap_add: Vec<String>,
    pub security_opt: Vec<String>,
    pub mounts: Vec<Mount>,
    /// Never holds [`Hook::Initialize`], nor an empty command.
    pub lifecycle: BTreeMap<Hook, LifecycleCommand>,
    pub wait_for: Option<Hook>,
    pub container_user: Option<String>,
    pub remote_user: Option<String>,
    pub update_remote_user_uid: Option<bool>,
    pub user_env_probe: Option<UserEnvProbe>,
    pub container_env: BTreeMap<String, String>,
    /// `None` unsets. [`expand_remote_env`](crate::expand_remote_env) finishes the values.
    pub remote_env: BTreeMap<String, Option<Template>>,
    pub override_command: Option<bool>,
    pub shutdown_action: Option<ShutdownAction>,
    pub forward_ports: Vec<ForwardPort>,
    pub ports_attributes: Vec<(PortSelector, PortAttributes)>,
    pub other_ports_attributes: Option<PortAttributes>,
    pub host_requirements: HostRequirements,
    pub customizations: Customizations,
}

/// The lifecycle commands, in the order in which they run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Hook {
    Initialize,
    OnCreate,
    UpdateContent,
    PostCreate,
    PostStart,
    PostAttach,
}

impl Hook {
    pub const IN_CONTAINER: [Self; 5] =
        [Self::OnCreate, Self::UpdateContent, Self::PostCreate, Self::PostStart, Self::PostAttach];

    /// Its key in `devcontainer.json`.
    pub const fn property(self) -> &'static str {
        match self {
            Self::Initialize => "initializeCommand",
            Self::OnCreate => "onCreateCommand",
            Self::UpdateContent => "updateContentCommand",
            Self::PostCreate => "postCreateCommand",
            Self::PostStart => "postStartCommand",
            Self::PostAttach => "postAttachCommand",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum LifecycleCommand {
    Single(Command),
    /// The object form: named commands that run at the same time.
    Parallel(Vec<(String, Command)>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    /// The string form, for `/bin/sh -c`.
    Shell(String),
    /// The array form: a program and its arguments.
    Exec(Vec<String>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UserEnvProbe {
    None,
    LoginShell,
    InteractiveShell,
    LoginInteractiveShell,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ShutdownAction {
    None,
    StopContainer,
    StopCompose,
}

/// The least that the host should have. Sizes are in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct HostRequirements {
    pub cpus: Option<u64>,
    pub memory: Option<u64>,
    pub storage: Option<u64>,
    pub gpu: Option<Gpu>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gpu {
    Optional,
    Required { cores: Option<u64>, memory: Option<u64> },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Customizations {
    /// Every tool's part, the two below included.
    pub raw: Map<String, Value>,
    /// With the legacy top-level `extensions` and `settings` folded in.
    pub vscode: VsCode,
    pub lbox: Option<Lbox>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct VsCode {
    /// In one source, `-publisher.name` takes back what an earlier one asked for. Merging applies that.
    pub extensions: Vec<String>,
    pub settings: Map<String, Value>,
    /// Whether this source sets `devPort`. Merging drops it.
    pub has_dev_port: bool,
}
