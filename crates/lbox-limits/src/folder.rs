//! Without systemd: a cgroup that someone has handed to the user. Here lbox has to clean up by itself.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use cgroups_rs::fs::hierarchies::{UNIFIED_MOUNTPOINT, is_cgroup2_unified_mode};
use lbox_base::{Context, Result};
use rustix::io::Errno;
use rustix::process::{Pid, geteuid, test_kill_process};

use crate::cgroup::{NEEDED, OPTIONAL, counter, hand_down};
use crate::claim::own_cgroup;

/// Of the name of each cgroup that lbox makes. The pid of its maker follows.
pub(crate) const PREFIX: &str = "lbox-";
const PATIENCE: Duration = Duration::from_secs(10);

/// Gives `None` if nothing is delegated.
pub(crate) fn make(name: &str) -> Option<Result<PathBuf>> {
    let parent = find()?;
    remove_abandoned(&parent);
    for controller in NEEDED.into_iter().chain(OPTIONAL) {
        // What is missing is found, and told, in the new cgroup.
        let _ = hand_down(&parent, &[controller]);
    }
    let path = parent.join(name);
    Some(fs::create_dir(&path).with_context(|| format!("cannot create {}", path.display())).map(|()| path))
}

/// Removes the cgroups of boxes and builds that have ended.
pub fn sweep() {
    find().iter().for_each(|parent| remove_abandoned(parent));
}

/// Removes the cgroup of a box whose last processes are ending.
pub fn remove_when_empty(path: &Path) {
    let start = Instant::now();
    while is_populated(path) && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(2));
    }
    // What stays is swept by the next start.
    let _ = remove(path);
}

fn find() -> Option<PathBuf> {
    let own = is_cgroup2_unified_mode().then(own_cgroup)?.ok()?;
    delegated(&own, Path::new(UNIFIED_MOUNTPOINT), geteuid().as_raw())
}

/// The nearest cgroup above `own` that can take children with limits: one that has a process cannot.
fn delegated(own: &Path, top: &Path, uid: u32) -> Option<PathBuf> {
    // Root owns every cgroup, and a user those of their systemd. Neither says that lbox may use one.
    let manager = format!("user@{uid}.service");
    if uid == 0 || own.iter().any(|part| part == manager.as_str()) {
        return None;
    }
    let is_owned = |folder: &&Path| {
        let files = ["", "cgroup.procs", "cgroup.subtree_control"];
        files.iter().all(|file| folder.join(file).metadata().is_ok_and(|found| found.uid() == uid))
    };
    let mut above = own.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).filter(is_owned);
    above
        .find(|folder| fs::read(folder.join("cgroup.procs")).is_ok_and(|list| list.is_empty()))
        .map(Into::into)
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        // A new one is empty until its maker moves in.
        let has_lost_maker = maker(&entry.file_name().to_string_lossy())
            .is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH));
        if has_lost_maker && !is_populated(&entry.path()) {
            let _ = remove(&entry.path());
        }
    }
}

fn maker(name: &str) -> Option<Pid> {
    let pid: u32 = name.strip_prefix(PREFIX)?.split_once('-')?.0.parse().ok()?;
    Pid::from_raw(pid.try_into().ok()?)
}

fn is_populated(path: &Path) -> bool {
    counter(&path.join("cgroup.events"), "populated") == Some(1)
}

pub(crate) fn remove(path: &Path) -> io::Result<()> {
    for entry in fs::read_dir(path)?.flatten().filter(|entry| entry.path().is_dir()) {
        remove(&entry.path())?;
    }
    fs::remove_dir(path)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::chown;

    use super::*;

    #[test]
    fn only_an_empty_cgroup_that_was_handed_to_the_user_is_used() {
        let top = tempfile::tempdir().unwrap();
        let make = |name: &str, uid, processes: &str| {
            let folder = top.path().join(name);
            fs::create_dir_all(&folder).unwrap();
            for file in ["cgroup.procs", "cgroup.subtree_control"] {
                fs::write(folder.join(file), processes).unwrap();
                chown(folder.join(file), Some(uid), None).unwrap();
            }
            chown(&folder, Some(uid), None).unwrap();
        };
        let found = |own: &str, uid| delegated(&top.path().join(own), top.path(), uid);
        make("", 0, "");
        make("ada", 1000, "");
        make("ada/busy", 1000, "7\n");
        make("user@1000.service/app.slice", 1000, "");

        assert_eq!(found("ada/shell", 1000), Some(top.path().join("ada")));
        assert_eq!(found("ada/busy/shell", 1000), Some(top.path().join("ada")));
        assert_eq!(found("ada/shell", 1001), None);
        assert_eq!(found("other", 1000), None);
        assert_eq!(found("other", 0), None);
        assert_eq!(found("user@1000.service/app.slice/terminal.scope", 1000), None);
    }

    #[test]
    fn only_lboxs_own_names_have_a_maker() {
        assert_eq!(maker("lbox-42-0a1b"), Pid::from_raw(42));
        for name in ["lbox-0-a", "lbox--1-a", "lbox-mine", "shell-42-a", "lbox-4294967295-a"] {
            assert_eq!(maker(name), None, "{name}");
        }
    }
}
