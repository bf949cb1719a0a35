//! What the CLI and a supervisor say to each other.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lbox_base::Dirs;
use lbox_plan::{Env, Plan};
use lbox_runtime::ids::Account;
use serde::{Deserialize, Serialize};

use crate::boxes::Record;
use crate::compose::Progress;

/// Sent with each request: a box outlives an upgrade of lbox, so the two ends may differ.
pub(crate) const VERSION: u32 = 1;

/// What a new supervisor reads first, with a socket to the box's steward. It answers with a `Result`
/// of notices for the user.
#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub dirs: Dirs,
    /// Saved once the box has started, so the record on disk only ever names files that work.
    pub record: Record,
    pub plan: Plan,
    pub root: RootSource,
    /// The roots of a Compose project's other services, by name.
    pub siblings: BTreeMap<String, RootSource>,
    pub furnishings: Vec<Furnishing>,
    /// The authorities that the box trusts beyond its image's, as PEM.
    pub certificates: String,
    /// For the gateway, before anything runs in the box.
    pub secrets: Option<lbox_net::Secrets>,
    /// Behave as on a kernel that cannot map the ids of an overlay.
    pub avoid_id_mapping: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RootSource {
    /// The host's own programs, for a user of this name.
    Host {
        user: String,
    },
    Image {
        id: String,
        layers: Vec<PathBuf>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Furnishing {
    /// A read-only file, under `/.lbox`.
    File { path: String, content: Vec<u8> },
    /// lbox's binary under another name, under `/.lbox`.
    Program { path: String },
    /// A symlink among the box's own files, unless something is there.
    Link { path: String, target: String },
    /// Text that is added to one of the box's own files, unless it is there.
    Include { path: String, text: String },
}

/// What a supervisor tells its steward, the box's one process that is still the user on the host.
#[derive(Debug, Serialize, Deserialize)]
pub enum Errand {
    /// Comes with a pipe to the box's log.
    Log,
    /// Comes with the listener of the box's agent socket.
    ServeAgent,
    /// Comes with the listener on which the box asks for clients.
    ServeClients,
    /// Comes with the listener on which the box asks to open pages.
    ServeBrowser,
    /// Comes with the listener on which the box asks for its status.
    ServeStatus,
    /// Comes with the listener that stands for this server in the box.
    ServeDesktop(lbox_plan::Desktop),
    /// Comes with a socket on which the gateway tells of new ports.
    ServeAnnouncements,
    /// Comes with a socket on which the gateway tells of traffic.
    Record,
    /// Answered, in time, with a `Result` of an [`EngineSource`].
    FindEngine,
    /// Once the box has ended, as there is no systemd to do that.
    RemoveCgroup(PathBuf),
}

/// Where the engine sees [`EngineSource::prefix`].
pub const ENGINE_PREFIX: &str = "/.lbox/prefix";

#[derive(Debug, Serialize, Deserialize)]
pub struct EngineSource {
    /// Podman's image. Without one, the engine has the host's programs.
    pub layers: Option<Vec<PathBuf>>,
    /// Where the host has Podman, if not under `/usr`.
    pub prefix: Option<PathBuf>,
    pub furnishings: Vec<Furnishing>,
    pub idle_seconds: u32,
}

/// Each is answered with a `Result`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    Describe,
    /// The answer comes with a socket to the init.
    Session,
    Remember(RunState),
    Mount(Tool),
    /// Answered with notices for the user.
    Amend(Amendment),
    /// Answered with a [`Progress`], as soon as that differs from the one given.
    Services(Option<Progress>),
    ServiceTroubles,
    /// Like `Session`, with the init of a Compose service.
    ServiceSession(String),
    /// Answered with how much longer than a plain box this one may take to stop.
    StopDelay,
    Meter,
    /// Answered with what has run into a limit since the last such request.
    LimitsReached,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    pub plan: Plan,
    /// The remote user.
    pub account: Account,
    pub state: RunState,
    /// The device and inode of the project's folder when the box started.
    pub folder: Option<(u64, u64)>,
}

impl Description {
    pub(crate) fn identify(folder: &Path) -> Option<(u64, u64)> {
        folder.metadata().ok().map(|folder| (folder.dev(), folder.ino()))
    }

    /// False once the folder has been deleted or moved, and another put in its place.
    pub fn shows(&self, folder: &Path) -> bool {
        self.folder == Self::identify(folder)
    }
}

/// What the CLI has found out or done since the box started. It goes when the box stops.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunState {
    /// The variables of the remote user's shell.
    pub probed: Option<Env>,
    /// How many `postStartCommand` steps have succeeded.
    pub started_steps: usize,
}

/// What changes in a running box when a secret comes or goes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Amendment {
    pub container_env: Env,
    pub remote_env: BTreeMap<String, Option<String>>,
    /// Replaces [`Launch::certificates`].
    pub certificates: String,
}

/// A folder to show, read-only, at `/.lbox/tools/NAME`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    /// A host folder, or an image's layers.
    pub layers: Vec<PathBuf>,
    /// The part of them to show.
    pub folder: PathBuf,
}
