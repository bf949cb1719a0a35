//! What the host and the init say to each other.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use lbox_base::Report;
use serde::{Deserialize, Serialize};

pub use super::limit::Limit;
use crate::container::Capabilities;

/// The first message. The answer is a `Result<()>`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    pub capabilities: Capabilities,
    pub limits: Vec<Limit>,
    /// Groups that every process joins.
    pub extra_groups: Vec<String>,
    /// Instead, they keep the host user's. No namespace of lbox's maps those, so it is all of them or none.
    pub host_groups: bool,
    /// Mounts that must have arrived read-only.
    pub read_only: Vec<PathBuf>,
    /// Whether processes get `USER`, `LOGNAME` and `SHELL`, which the steps of a build do not.
    pub login_variables: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    /// Comes with the socket of a new session.
    Serve,
    Stop,
}

/// The first message of a session.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answered by a `Result<(), StartError>` with the host's ends of the streams, and then by an
    /// [`Exit`]. Meanwhile the caller may send [`Control`]s. If it goes away, the process is ended.
    Exec(Process, Streams),
    /// Starts a process that outlives the session and prints to the box's log, unless one of this
    /// name is running. Answered by a `Result<(), StartError>`, and by an [`Exit`] if it ends while
    /// the caller still listens. A descriptor that comes with it is the standard input.
    Service { name: String, process: Process },
    /// Followed by any number of [`Address`]es, each answered by a `Result<(), i32>` with the
    /// connected socket or an `errno`.
    Dial,
    /// Followed by any number of lists of socket inodes, each answered by a `Vec<Option<String>>` with
    /// the command line of a process that holds each.
    Owners,
    /// Followed by any number of [`Cue`]s, while the init sends [`News`].
    Keep(Duties),
}

/// How much of a health check's output is kept, in bytes.
pub const MAX_CHECK_OUTPUT: usize = 1024;

/// What an init runs for a Compose service.
#[derive(Debug, Serialize, Deserialize)]
pub struct Duties {
    /// Without one, the service counts as running from its start until it is signalled.
    pub command: Option<Process>,
    pub check: Option<Process>,
    /// Every process of the container ends with the command. Otherwise only those of its session do,
    /// when it starts again.
    pub is_whole_container: bool,
    /// The command runs on a terminal.
    pub tty: bool,
    /// The command's input never ends.
    pub stdin_open: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Cue {
    Start,
    /// To the command's own process.
    Signal(i32),
    /// Runs the health check. The number comes back with the result.
    Check(u64),
    CancelCheck,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum News {
    Started,
    NotStarted(String),
    /// With the status that a shell would report.
    Ended(u8),
    Checked {
        number: u64,
        passed: bool,
        output: String,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Process {
    pub argv: Vec<OsString>,
    /// `HOME`, `USER`, `LOGNAME`, `SHELL` and `PATH` are filled in where they are missing.
    pub env: BTreeMap<String, String>,
    /// As `docker run --user` takes it.
    pub user: String,
    #[serde(with = "any_path")]
    pub directory: PathBuf,
}

/// Serde takes a path only if it is UTF-8, but any `OsString`.
mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Streams {
    /// The caller gets input and output, and then errors if they are kept apart.
    Pipes { errors_apart: bool },
    /// The caller gets the terminal's master, and then errors if they are kept apart.
    Terminal { rows: u16, columns: u16, errors_apart: bool },
    /// The caller gets output and errors as one.
    Output,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StartError {
    /// 125, 126 or 127, as Docker uses them.
    pub status: u8,
    pub report: Report,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Control {
    /// `to_group` sends it to the whole process group, as a terminal would.
    Signal { number: i32, to_group: bool },
    /// The caller leaves, and whatever still runs goes on. It comes with the caller's ends of the
    /// output pipes, which go to the box's log from then on, so that nothing dies of a broken pipe.
    Release,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(u8),
    Signal(u8),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Address {
    /// On the box's loopback.
    Port(u16),
    At(SocketAddr),
    Socket(PathBuf),
}

impl Exit {
    /// The status that a shell would report.
    pub fn status(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
        }
    }
}

impl From<Report> for StartError {
    fn from(report: Report) -> Self {
        Self { status: 125, report }
    }
}
