//! Keeps a box's mount points from being renamed or removed, in every mount namespace that it can make.
//!
//! The kernel protects only the mount points of the caller's own namespace. A program could open the
//! workspace, make a namespace with another root, and rename `.git` through the descriptor. So a copy of
//! the box's mounts lies in a tmpfs *under* the root mount. No path leads there, `pivot_root` exchanges
//! only the mount on top, and each new namespace gets the copy too.

use std::io;

use lbox_base::{Context, Result};
use lbox_sys::MountChange;
use rustix::fs::{Mode, OFlags, mkdirat, open, openat};
use rustix::process::{chroot, fchdir, pivot_root};

use super::{Mount, Root, Stage};

/// The tmpfs.
#[derive(Debug)]
pub struct Anchors(Mount);

impl Anchors {
    /// Call it before this mount namespace has a second process, which would be left in the tmpfs.
    pub fn create(stage: &Stage) -> Result<Self> {
        let bed = Mount::tmpfs((0, 0), 0o700, None, false)?;
        bed.attach_at(&stage.dir("anchors")?)?;
        let slip_under_root = || -> io::Result<()> {
            let root = open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
            fchdir(&bed)?;
            // With one folder as both, the old root ends up on top of the new.
            pivot_root(".", ".")?;
            fchdir(root)?;
            Ok(chroot(".")?)
        };
        slip_under_root().context("cannot make a place for the box's anchors")?;
        Ok(Self(bed))
    }

    /// Give it every root before any container starts, since containers can pass descriptors to each other.
    pub fn hold<'a>(self, roots: impl IntoIterator<Item = &'a Root>) -> Result<()> {
        let hold = |(number, root): (usize, &Root)| -> io::Result<()> {
            let (name, copy) = (number.to_string(), Mount::bind_open(root)?);
            copy.change(MountChange::PrivateTree)?;
            copy.change(MountChange::ReadOnlyTree)?;
            mkdirat(&self.0, &name, Mode::empty())?;
            copy.attach(openat(&self.0, &name, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
        };
        roots.into_iter().enumerate().try_for_each(hold).context("cannot anchor the box's mounts")
    }
}
