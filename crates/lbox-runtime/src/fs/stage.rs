//! A private place in which to assemble mounts.

use std::fs;
use std::path::{Path, PathBuf};

use lbox_base::{Context, Result};
use nix::sched::{CloneFlags, unshare};
use nix::sys::statvfs::{FsFlags, statvfs};
use rustix::fs::Mode;
use rustix::mount::{MountFlags, UnmountFlags, mount, unmount};

/// Root in a box must be able to reach the stage, which rules out the user's own folders. This one
/// exists on every system, and hides nothing that anyone mounts into a box.
const PLACE: &str = "/dev/pts";

/// A tmpfs that only this mount namespace sees, and that goes away with it.
#[derive(Debug)]
pub struct Stage(PathBuf);

impl Stage {
    /// Call it in U0.
    pub fn create() -> Result<Self> {
        rustix::process::umask(Mode::from_raw_mode(0o022));
        mount("lbox", PLACE, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, c"mode=755,size=16m")
            .context("cannot mount a tmpfs")?;
        Ok(Self(PLACE.into()))
    }

    /// A part of it, in which the same names can be used again.
    pub fn within(&self, name: &str) -> Self {
        Self(self.0.join(name))
    }

    /// The folder of this name, made if it is new.
    pub fn dir(&self, name: &str) -> Result<PathBuf> {
        let path = self.0.join(name);
        fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(path)
    }

    /// Takes away whatever is mounted under this name.
    pub fn detach(&self, name: &str) {
        let _ = unmount(self.0.join(name), UnmountFlags::DETACH);
    }

    /// Shows this process's own pid namespace in `/proc`.
    pub fn mount_proc(&self) -> Result<()> {
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC | atime_flags("/proc");
        mount("proc", "/proc", "proc", flags, None).context("cannot mount /proc").map_err(|report| {
            report.or_hint("parts of /proc are hidden here, as in a container; run lbox on its host")
        })
    }

    /// libcontainer has no mode without cgroups. It gets to see only the `delegated` one, or else a
    /// read-only tree, which it leaves alone.
    pub(crate) fn hide_cgroups(&self, delegated: Option<&Path>) -> Result<()> {
        const CGROUPS: &str = "/sys/fs/cgroup";
        if let Some(delegated) = delegated {
            return super::Mount::bind(delegated)?.attach_at(CGROUPS.as_ref());
        }
        unshare(CloneFlags::CLONE_NEWCGROUP).context("cannot make a cgroup namespace")?;
        // The kernel refuses to mount a filesystem directly on top of itself.
        mount("lbox", CGROUPS, "tmpfs", MountFlags::empty(), None)
            .context("cannot cover the host's cgroups")?;
        mount("cgroup2", CGROUPS, "cgroup2", MountFlags::RDONLY, None).context("cannot mount cgroup2")
    }
}

/// A new `/proc` or `/sys` in a user namespace must treat access times as the host's does.
pub(crate) fn atime_flags(path: &str) -> MountFlags {
    let flags = statvfs(path).map_or(FsFlags::ST_RELATIME, |mount| mount.flags());
    let mut atime = match (flags.contains(FsFlags::ST_NOATIME), flags.contains(FsFlags::ST_RELATIME)) {
        (true, _) => MountFlags::NOATIME,
        (false, true) => MountFlags::RELATIME,
        (false, false) => MountFlags::STRICTATIME,
    };
    atime.set(MountFlags::NODIRATIME, flags.contains(FsFlags::ST_NODIRATIME));
    atime
}
