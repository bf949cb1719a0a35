//! A mount that is held by descriptor until it is attached.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use lbox_base::{Context, Report, Result};
use lbox_sys::{MountChange, change_mount};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::io::Errno;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, fsconfig_create,
    fsconfig_set_string, fsmount, fsopen, move_mount, open_tree,
};

use super::{Kind, Owner};

#[derive(Debug)]
pub struct Mount(OwnedFd);

impl Mount {
    /// Binds a host path and the mounts below it, following no symlink: a box may have planted one
    /// since the path was approved.
    pub fn bind(source: &Path) -> Result<Self> {
        let step = || format!("cannot mount {}", source.display());
        match openat2(CWD, source, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Err(Errno::LOOP) => Err(Report::new("it leads through a symbolic link now")
                .during(step())
                .or_hint("look at where the link points, and put the real file or folder back")),
            opened => {
                let mount = Self::bind_open(opened.with_context(step)?).with_context(step)?;
                mount.change(MountChange::PrivateTree).with_context(step)?;
                Ok(mount)
            }
        }
    }

    /// Binds what is already open. The copy shares mount events if the original does.
    pub fn bind_open(source: impl AsFd) -> io::Result<Self> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_EMPTY_PATH
            | OpenTreeFlags::AT_RECURSIVE;
        Ok(Self(open_tree(source, "", flags)?))
    }

    pub fn tmpfs((uid, gid): Owner, mode: u32, size: Option<u64>, exec: bool) -> Result<Self> {
        let make = || {
            let config = fsopen("tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
            fsconfig_set_string(&config, "source", "tmpfs")?;
            fsconfig_set_string(&config, "uid", uid.to_string())?;
            fsconfig_set_string(&config, "gid", gid.to_string())?;
            fsconfig_set_string(&config, "mode", format!("{mode:o}"))?;
            if let Some(size) = size {
                fsconfig_set_string(&config, "size", size.to_string())?;
            }
            fsconfig_create(&config)?;
            let mut flags = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NODEV;
            flags.set(MountAttrFlags::MOUNT_ATTR_NOEXEC, !exec);
            fsmount(&config, FsMountFlags::FSMOUNT_CLOEXEC, flags)
        };
        make().map(Self).context("cannot make a tmpfs")
    }

    /// Makes this mount and all below it read-only.
    pub fn read_only(self) -> Result<Self> {
        self.change(MountChange::ReadOnlyTree).context("cannot make a mount read-only")?;
        Ok(self)
    }

    /// Translates owners through a user namespace's maps. Many kernels and filesystems refuse.
    pub fn map_ids(&self, namespace: impl AsFd) -> io::Result<()> {
        self.change(MountChange::MapIds(namespace.as_fd()))
    }

    pub fn kind(&self) -> io::Result<Kind> {
        let is_dir = FileType::from_raw_mode(fstat(self)?.st_mode).is_dir();
        Ok(if is_dir { Kind::Directory } else { Kind::File })
    }

    pub fn attach(&self, target: impl AsFd) -> io::Result<()> {
        let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
        Ok(move_mount(self, "", target, "", flags)?)
    }

    /// Attaches it at a path that lbox made.
    pub fn attach_at(&self, target: &Path) -> Result<()> {
        move_mount(self, "", CWD, target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
            .with_context(|| format!("cannot mount on {}", target.display()))
    }

    pub(super) fn change(&self, change: MountChange<'_>) -> io::Result<()> {
        change_mount(self.as_fd(), change)
    }
}

impl AsFd for Mount {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
