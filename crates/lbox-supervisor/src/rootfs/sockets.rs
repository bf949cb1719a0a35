//! The sockets that the host offers to a box.
//!
//! The remote user has the host user's uid, so a box is known only by the listener that it reached.
//! They lie in a read-only folder, and none of them takes a control or approval request.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use lbox_base::{Context, Result};
use lbox_plan::{SOCKETS_DIR, Service};
use lbox_runtime::fs::{Mount, Root, Stage};

#[derive(Debug)]
pub(super) struct Sockets(PathBuf);

impl Sockets {
    pub fn create(stage: &Stage) -> Result<Self> {
        stage.dir("sockets").map(Self)
    }

    /// Every user of the box may connect.
    pub fn listen(&self, service: Service) -> Result<UnixListener> {
        let path = self.0.join(service.socket_name());
        let listen = || {
            let listener = UnixListener::bind(&path)?;
            fs::set_permissions(&path, Permissions::from_mode(0o666)).map(|()| listener)
        };
        listen().with_context(|| format!("cannot make the box's {}", service.socket_name()))
    }

    pub fn mount_all(&self, root: &Root) -> Result<()> {
        root.mount_over(SOCKETS_DIR, &Mount::bind(&self.0)?.read_only()?)
    }

    /// For a project that expects the socket at a path of its own.
    pub fn one(&self, service: Service) -> Result<Mount> {
        Mount::bind(&self.0.join(service.socket_name()))?.read_only()
    }
}
