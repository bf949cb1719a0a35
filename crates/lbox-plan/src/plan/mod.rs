//! The Plan: everything the supervisor needs to run a box, as a plain value.
//!
//! A Plan holds only what was approved. It is made again at every start and never stored, so a
//! revoked grant is gone at once and the host's variables stay off the disk.

mod build;
mod compose;
mod kernel;
mod lifecycle;
mod mounts;
mod network;
mod service;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::build::*;
pub use self::compose::*;
pub use self::kernel::*;
pub use self::lifecycle::*;
pub use self::mounts::*;
pub use self::network::*;
pub use self::service::*;

pub type Env = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub hostname: String,
    /// Where editors and commands start: an absolute path in the box.
    pub workspace_folder: String,
    /// Runs the main command, as `name`, `uid`, `name:group` or `uid:gid`.
    pub container_user: String,
    /// Runs everything else, and is the host user. Written like `container_user`.
    pub remote_user: String,
    /// Groups of the image that both users join, by name or number.
    pub extra_groups: Vec<String>,
    /// The variables of every process, the image's own included.
    pub container_env: Env,
    /// Laid over the probed variables for the remote user's processes. `None` unsets.
    pub remote_env: BTreeMap<String, Option<String>>,
    pub env_probe: EnvProbe,
    /// What runs for as long as the box does, if anything.
    pub main_command: Option<MainCommand>,
    /// The workspace and all other mounts, parents before their children.
    pub mounts: Vec<Mount>,
    pub workspace: Workspace,
    pub kernel: Kernel,
    /// The user's own limits, for all containers of the box together.
    pub caps: crate::Resources,
    pub network: Network,
    /// What the host offers the box through a socket.
    pub services: BTreeSet<Service>,
    pub lifecycle: Lifecycle,
    /// Whether the box stops when the last editor window has closed.
    pub stop_with_editor: bool,
    /// Editor extensions, the team's and then the user's.
    pub extensions: Vec<String>,
    /// The project's settings for the editor.
    pub editor_settings: serde_json::Map<String, serde_json::Value>,
    pub dotfiles: Option<Dotfiles>,
    /// Paths under the remote user's home, relative to it, that survive a rebuild.
    pub keep_home: Vec<String>,
    pub compose: Option<Compose>,
}

/// How the folder that the box shares with the host is protected.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    /// On the host: the project's folder, or its git root if the box gets that.
    pub root: PathBuf,
    /// The box's changes go to a layer of its own.
    pub review: bool,
    /// Git's config and hooks are the box's own. Review mode needs no guard.
    pub guard: bool,
    /// Patterns in gitignore syntax.
    pub hidden: Vec<String>,
    pub read_only: Vec<String>,
}

impl Plan {
    /// The dev container and then each sibling, with its name as a Compose service.
    pub fn containers(&self) -> impl Iterator<Item = (Option<&str>, &Kernel)> {
        let own = self.compose.as_ref().map(|compose| compose.own.name.as_str());
        let siblings = self.compose.iter().flat_map(|compose| &compose.siblings);
        [(own, &self.kernel)]
            .into_iter()
            .chain(siblings.map(|it| (Some(it.member.name.as_str()), &it.kernel)))
    }

    /// The dev container's, then each sibling's.
    pub fn volumes(&self) -> impl Iterator<Item = &Volume> {
        self.all_mounts().filter_map(|mount| match &mount.source {
            MountSource::Volume(volume) => Some(volume),
            _ => None,
        })
    }

    /// The dev container's, then each sibling's.
    pub(crate) fn all_mounts(&self) -> impl Iterator<Item = &Mount> {
        let siblings = self.compose.iter().flat_map(|compose| &compose.siblings);
        self.mounts.iter().chain(siblings.flat_map(|sibling| &sibling.mounts))
    }

    /// Whether any of its containers keeps the user's groups.
    pub fn needs_host_groups(&self) -> bool {
        let mut siblings = self.compose.iter().flat_map(|compose| &compose.siblings);
        self.kernel.host_groups || siblings.any(|sibling| sibling.kernel.host_groups)
    }

    /// The host path of each bind, with whether it is read-only: the dev container's, then each sibling's.
    pub fn binds(&self) -> impl Iterator<Item = (&Path, bool)> {
        self.all_mounts().filter_map(|mount| Some((mount.bound()?, mount.read_only)))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MainCommand {
    pub argv: Vec<String>,
    pub working_dir: String,
}

/// Which of the remote user's shell start-up files contribute variables.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum EnvProbe {
    None,
    Login,
    Interactive,
    LoginInteractive,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dotfiles {
    pub repository: String,
    /// Relative to the remote user's home, or absolute.
    pub target: String,
    pub install_command: Option<String>,
}
