//! The mounts that show the box's own namespaces, and so must be made from inside them.
//!
//! The kernel lets a user namespace mount `/proc` or `/sys` only with the host's way of keeping access
//! times, and libcontainer always asks for the default. On other hosts a hook makes them instead.

use std::path::Path;

use lbox_base::{Context, Result};
use rustix::mount::{MountFlags, mount};

use crate::fs::atime_flags;

/// Type, target, and whether it is read-only.
pub(super) const ALL: [(&str, &str, bool); 3] =
    [("proc", "/proc", false), ("sysfs", "/sys", true), ("cgroup2", "/sys/fs/cgroup", true)];

pub(super) fn need_hook() -> bool {
    ["/proc", "/sys"].into_iter().any(|path| atime_flags(path) != MountFlags::RELATIME)
}

/// The hook. It runs in the box's namespaces, before `root` becomes their root.
pub fn mount_kernel_filesystems(root: &Path) -> Result<()> {
    for (kind, target, is_read_only) in ALL {
        let mut flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC | atime_flags(target);
        flags.set(MountFlags::RDONLY, is_read_only);
        mount(kind, root.join(&target[1..]), kind, flags, None)
            .with_context(|| format!("cannot mount {target}"))?;
    }
    Ok(())
}
