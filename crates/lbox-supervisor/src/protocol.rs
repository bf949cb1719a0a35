//! What the CLI and a supervisor say to each other.

use std::path::PathBuf;

use lbox_base::Dirs;
use lbox_plan::{Env, Plan};
use lbox_runtime::ids::Account;
use serde::{Deserialize, Serialize};

use crate::boxes::Record;

/// Sent with each request: a box outlives an upgrade of lbox, so the two ends may differ.
pub(crate) const VERSION: u32 = 1;

/// What a new supervisor reads first. It answers with a `Result` of notices for the user.
#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub dirs: Dirs,
    /// Saved once the box has started, so the record on disk only ever names files that work.
    pub record: Record,
    pub plan: Plan,
    pub root: RootSource,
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

/// Each is answered with a `Result`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    Describe,
    /// The answer comes with a socket to the init.
    Session,
    Remember(RunState),
    Mount(Tool),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    pub plan: Plan,
    /// The remote user.
    pub account: Account,
    pub state: RunState,
}

/// What the CLI has found out or done since the box started. It goes when the box stops.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunState {
    /// The variables of the remote user's shell.
    pub probed: Option<Env>,
    /// How many `postStartCommand` steps have succeeded.
    pub started_steps: usize,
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
