//! Everything that reaches past the workspace and the box.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use lbox_base::text::short_hash;
use serde::{Deserialize, Serialize};

use crate::{Desktop, Exposed, NetMode, Task};

/// One thing that needs approval. An answer holds for an equal value only, so each variant carries
/// all that matters about it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Grant {
    /// The project's own folder holds more than a project. There is no box without it.
    Folder {
        path: PathBuf,
        exposes: Vec<Exposed>,
    },
    /// Another box can write to the project's folder. There is no box without it.
    Nested {
        outer: PathBuf,
    },
    GitRoot {
        path: PathBuf,
        exposes: Vec<Exposed>,
    },
    Initialize {
        tasks: Vec<Task>,
    },
    Mount {
        source: PathBuf,
        target: String,
        read_only: bool,
        is_socket: bool,
        exposes: Vec<Exposed>,
    },
    EnvFile {
        path: PathBuf,
    },
    Variable {
        name: String,
    },
    EnvFileVariable {
        name: String,
        file: PathBuf,
    },
    /// Apart from [`Grant::Variable`], because the value goes to a registry and not to the box.
    ImageVariable {
        name: String,
        reference: String,
    },
    Desktop {
        server: Desktop,
    },
    /// A device or a folder of them, by the name that was asked for: the node behind a link can change.
    Device {
        path: PathBuf,
    },
    Gpu,
    /// For a device that the user can open only through a group.
    HostGroups,
    SharedVolume {
        name: String,
        target: String,
        read_only: bool,
    },
    Port {
        address: IpAddr,
        host_port: u16,
        box_ports: RangeInclusive<u16>,
    },
    HostLoopback,
    NetworkRule {
        rule: String,
    },
    /// A rule that opens public addresses only.
    PublicHost {
        rule: String,
    },
    /// A mode that is looser than the user's.
    NetworkMode {
        mode: NetMode,
    },
    /// Something outside the project that a build reads.
    BuildPath {
        role: BuildInput,
        path: PathBuf,
        exposes: Vec<Exposed>,
    },
    /// Apart from [`Grant::Variable`], because the value can stay in an image, which can be pushed.
    BuildVariable {
        name: String,
    },
    BuildHostLoopback,
    /// A Compose file, or a `.env`, outside the project.
    ComposeFile {
        path: PathBuf,
        exposes: Vec<Exposed>,
    },
    /// Apart from [`Grant::Variable`], because a Compose file can put the value anywhere.
    ComposeVariable {
        name: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum BuildInput {
    Dockerfile,
    Context,
    Feature,
    Secret,
}

impl BuildInput {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Dockerfile => "Dockerfile",
            Self::Context => "build context",
            Self::Feature => "Feature",
            Self::Secret => "secret file",
        }
    }
}

impl Grant {
    /// A short name by which the user can point at this grant.
    pub fn id(&self) -> String {
        short_hash(serde_json::to_vec(self).unwrap_or_else(|_| format!("{self:?}").into()), 8)
    }

    pub fn exposes(&self) -> &[Exposed] {
        match self {
            Self::Folder { exposes, .. }
            | Self::GitRoot { exposes, .. }
            | Self::Mount { exposes, .. }
            | Self::ComposeFile { exposes, .. }
            | Self::BuildPath { exposes, .. } => exposes,
            Self::Desktop { server: Desktop::Pulseaudio } => &[Exposed::SoundModules],
            _ => &[],
        }
    }

    /// The host variable whose value this passes on to a box or a build.
    pub(crate) fn variable(&self) -> Option<&str> {
        match self {
            Self::Variable { name }
            | Self::BuildVariable { name }
            | Self::ComposeVariable { name }
            | Self::EnvFileVariable { name, .. } => Some(name),
            _ => None,
        }
    }

    /// Whether only a build asks for this, so that a box's restart does not.
    pub(crate) fn is_for_build(&self) -> bool {
        matches!(self, Self::BuildPath { .. } | Self::BuildVariable { .. } | Self::BuildHostLoopback)
    }
}
