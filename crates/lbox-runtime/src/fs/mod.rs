//! Putting a root filesystem together in U0.
//!
//! Mounts that are made here, and then inherited by a mount namespace that U1 owns, are locked by
//! the kernel: root in the box can neither unmount them nor make them writable.

mod anchors;
mod capability;
mod copy;
mod mount;
mod overlay;
mod owners;
mod root;
mod stage;
mod walk;

use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;

pub use anchors::Anchors;
pub use copy::{copy_entry, copy_overlay, copy_tree};
pub use mount::Mount;
pub use overlay::{Overlay, Upper};
pub use owners::{Owner, SetId, change_owners};
pub use root::{Kind, Root};
pub use stage::Stage;
pub(crate) use stage::atime_flags;
pub use walk::disk_usage;

/// A path for an open descriptor, for calls that take no descriptor.
pub fn fd_path(fd: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}
