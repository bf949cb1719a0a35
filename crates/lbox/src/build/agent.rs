//! The confirming SSH agent, for the steps of a build that mount it.

use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use lbox_agent::Caller;
use lbox_base::{Channel, Context as _, Dirs, Result};
use lbox_supervisor::Errand;

use crate::context::Context;
use crate::{agent, start, steward};

const SOCKET: &str = "agent.sock";

/// A steward hands each connection to the broker, since this process must keep to one thread.
pub struct Agent {
    folder: PathBuf,
    /// The steward ends when this closes.
    _steward: Channel,
}

impl Agent {
    pub fn start(context: &Context, project: &Path) -> Result<Self> {
        let dir = context.box_dir(project);
        let audit = if dir.record()?.is_some() { dir.audit() } else { agent::places(context).host_audit() };
        let name = start::box_name(&project.file_name().unwrap_or_default().to_string_lossy());
        let caller = Caller {
            name: format!("build of {name}"),
            start: Caller::new_start()?,
            project: Some(project.into()),
            audit,
        };
        let steward = steward::spawn_for(&caller, dir.label(), &context.reach(), None)?;
        // The box's lock is held, so anything here was left by a build that was killed.
        let folder = dir.build_agent();
        let _ = fs::remove_dir_all(&folder);
        Dirs::create_private(&folder)?;
        let listen = || {
            // The folder's own path may be too long for a socket's address.
            let opened = File::open(&folder)?;
            let listener = UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", opened.as_raw_fd()))?;
            steward.send_with(&Errand::ServeAgent, &[listener.as_fd()])
        };
        listen().context("cannot offer the SSH agent to the build")?;
        Ok(Self { folder, _steward: steward })
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.join(SOCKET)
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
