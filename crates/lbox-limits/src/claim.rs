//! Getting a cgroup that is lbox's to write. No other is ever written, whatever its permissions allow.

use std::fs;
use std::path::{Path, PathBuf};

use cgroups_rs::fs::hierarchies::{UNIFIED_MOUNTPOINT, is_cgroup2_unified_mode};
use lbox_base::text::short_hash;
use lbox_base::{Context, Report, Result};
use lbox_plan::Resources;
use rustix::process::Signal;

use crate::systemd::{Manager, Request};
use crate::{Cgroup, folder};

/// A cgroup for this process that is on its way. Other work can overlap with systemd's.
#[derive(Debug)]
pub struct Claim(Result<Way>);

#[derive(Debug)]
enum Way {
    Scope(Request),
    Folder(PathBuf),
}

impl Claim {
    /// Call it on the host, in a process with one thread. `title` is what `systemctl` shows.
    pub fn begin(title: &str, caps: &Resources) -> Self {
        Self::begin_stopped_by(Signal::TERM.as_raw(), title, caps)
    }

    /// To stop the scope, as at shutdown, systemd sends this signal to every process in it.
    pub fn begin_stopped_by(signal: i32, title: &str, caps: &Resources) -> Self {
        let begin = || {
            if !is_cgroup2_unified_mode() {
                return Err(Report::new("this computer does not use cgroup v2").or_hint(
                    "boot with `systemd.unified_cgroup_hierarchy=1`, or mount cgroup2 on /sys/fs/cgroup",
                ));
            }
            // The pid alone comes round again, since a box outlives the process that claims for it.
            let unique = short_hash(format!("{:?}", std::time::SystemTime::now()), 8);
            let name = format!("{}{}-{unique}", folder::PREFIX, std::process::id());
            match Manager::find() {
                Ok(manager) => manager.ask(&format!("{name}.scope"), title, caps, signal).map(Way::Scope),
                Err(absence) => folder::make(&name).unwrap_or(Err(absence)).map(Way::Folder),
            }
        };
        Self(begin())
    }

    /// Moves this process in. It must have started no other that still runs. The error says why there is none.
    pub fn finish(self) -> Result<Cgroup> {
        match self.0? {
            Way::Scope(request) => Cgroup::enter(request.wait()?, true),
            Way::Folder(path) => Cgroup::enter(path, false),
        }
    }
}

/// The folder of the cgroup that this process is in.
pub(crate) fn own_cgroup() -> Result<PathBuf> {
    let list = fs::read_to_string("/proc/self/cgroup").context("cannot read /proc/self/cgroup")?;
    folder_of(&list).ok_or_else(|| Report::new("lbox runs outside the cgroups that it can see"))
}

fn folder_of(list: &str) -> Option<PathBuf> {
    let path = list.lines().find_map(|line| line.strip_prefix("0::/"))?;
    (!path.starts_with("..")).then(|| Path::new(UNIFIED_MOUNTPOINT).join(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_unified_cgroup_within_the_namespace_counts() {
        assert_eq!(folder_of("1:cpu:/a\n0::/b/c\n"), Some("/sys/fs/cgroup/b/c".into()));
        assert_eq!(folder_of("1:cpu:/a\n"), None);
        assert_eq!(folder_of("0::/../elsewhere\n"), None);
    }
}
