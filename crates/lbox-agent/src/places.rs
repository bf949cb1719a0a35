//! Where the broker's files are.
//!
//! ```text
//! <data>/agent/            0700
//!     control.sock         hand-overs and consoles; never shown to a box
//!     lock                 held by the running broker
//!     session.json         the user's displays and agents
//!     log                  what a broker that was started on demand printed
//!     audit.jsonl          the record of the host's socket
//!     agent.sock           the host's socket, unless it is in $XDG_RUNTIME_DIR/lbox/
//! ```

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use lbox_base::{Context, Dirs, Result};

#[derive(Debug, Clone)]
pub struct Places {
    folder: PathBuf,
    runtime: Option<PathBuf>,
}

impl Places {
    /// Creates nothing. A runtime folder that is missing or someone else's, as after `su`, counts as none.
    pub fn new(dirs: &Dirs, xdg_runtime_dir: Option<&Path>) -> Self {
        let me = rustix::process::geteuid().as_raw();
        let is_ours = |path: &&Path| path.is_absolute() && fs::metadata(path).is_ok_and(|it| it.uid() == me);
        Self { folder: dirs.data.join("agent"), runtime: xdg_runtime_dir.filter(is_ours).map(Into::into) }
    }

    /// What `SSH_AUTH_SOCK` is set to for a host program that should have to ask too.
    pub fn host_socket(&self) -> PathBuf {
        self.runtime.as_ref().map_or_else(|| self.folder.clone(), |it| it.join("lbox")).join("agent.sock")
    }

    /// The audit record of [`Self::host_socket`].
    pub fn host_audit(&self) -> PathBuf {
        self.folder.join("audit.jsonl")
    }

    pub(crate) fn runtime(&self) -> Option<&Path> {
        self.runtime.as_deref()
    }

    pub(crate) fn control_socket(&self) -> PathBuf {
        self.folder.join("control.sock")
    }

    pub(crate) fn lock(&self) -> PathBuf {
        self.folder.join("lock")
    }

    pub(crate) fn session(&self) -> PathBuf {
        self.folder.join("session.json")
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.folder.join("log")
    }

    pub(crate) fn create(&self) -> Result<()> {
        make_private(&self.folder)
    }

    /// Compares files, not names, so that no link or spelling hides the broker from itself.
    pub(crate) fn is_own_socket(&self, path: &Path) -> bool {
        let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
        let own = [self.host_socket(), self.folder.join("agent.sock"), self.control_socket()];
        let found = identity(path);
        own.iter().any(|own| own == path || (found.is_some() && identity(own) == found))
    }
}

fn make_private(folder: &Path) -> Result<()> {
    Dirs::create_private(folder)?;
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
        .with_context(|| format!("cannot make {} private", folder.display()))
}

/// Replaces whatever socket is there. Only the holder of the lock may.
pub(crate) fn listen(path: &Path) -> Result<UnixListener> {
    path.parent().map_or(Ok(()), make_private)?;
    let bind = |short: &Path| {
        // Binding reports whatever keeps this from working.
        let _ = fs::remove_file(short);
        let listener = UnixListener::bind(short)?;
        listener.set_nonblocking(true).map(|()| listener)
    };
    by_short_name(path, bind).with_context(|| format!("cannot listen on {}", path.display()))
}

pub(crate) fn connect(path: &Path) -> io::Result<UnixStream> {
    by_short_name(path, |short| UnixStream::connect(short))
}

/// A socket's address holds 107 bytes, so go through a descriptor of its folder.
fn by_short_name<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let folder = File::open(folder)?;
    act(&Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name))
}
