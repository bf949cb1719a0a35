//! Mounting the filter, and the process in U0 that serves it.

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Command;

use lbox_base::{Context, Result};

use crate::fuse::{self, Server};

/// Shows `real`, the host's git folder, and `private`, the box's, as one folder at `target`.
///
/// Call it in U0, and open `device` there too. `role` must run [`run`].
pub fn mount(role: Command, target: &Path, device: OwnedFd, real: OwnedFd, private: OwnedFd) -> Result<()> {
    let server = Server { role, kind: "fuse.lbox-guard", options: "allow_other,default_permissions", device };
    server.mount(target, &(), &[real.as_fd(), private.as_fd()]).context("cannot mount the git guard")
}

/// The guard's `main`.
pub fn run() -> Result<()> {
    let _ = rustix::thread::set_name(c"lbox-guard");
    let ((), [device, real, private]) = fuse::receive().context("the git guard got no folders")?;
    super::serve(device, real, private)
}
