//! `mount_setattr`.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use crate::check;

#[derive(Debug, Clone, Copy)]
pub enum MountChange<'a> {
    /// This mount alone becomes read-only.
    ReadOnly,
    /// This mount and all below it become read-only.
    ReadOnlyTree,
    /// This mount and all below it stop sharing mount events.
    PrivateTree,
    /// Owners are translated through this user namespace. The mount must be detached.
    MapIds(BorrowedFd<'a>),
}

pub fn change_mount(mount: BorrowedFd<'_>, change: MountChange<'_>) -> io::Result<()> {
    let mut attributes = libc::mount_attr { attr_set: 0, attr_clr: 0, propagation: 0, userns_fd: 0 };
    match change {
        MountChange::ReadOnly | MountChange::ReadOnlyTree => attributes.attr_set = libc::MOUNT_ATTR_RDONLY,
        MountChange::PrivateTree => attributes.propagation = libc::MS_PRIVATE,
        MountChange::MapIds(namespace) => {
            attributes.attr_set = libc::MOUNT_ATTR_IDMAP;
            attributes.userns_fd = namespace.as_raw_fd().cast_unsigned().into();
        }
    }
    let recursive = matches!(change, MountChange::ReadOnlyTree | MountChange::PrivateTree);
    let flags = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: the path is a C string, and `attributes` is live and has the size that is passed.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            flags,
            &raw const attributes,
            size_of::<libc::mount_attr>(),
        )
    })
}
