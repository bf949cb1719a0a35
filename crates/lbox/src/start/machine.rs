//! What about this computer will get in a project's way.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use lbox_base::{Dirs, Report};
use lbox_plan::{Machine, Requirements};
use lbox_runtime::host::HostUser;

/// Of `hostRequirements`.
pub fn shortfalls(requirements: &Requirements, dirs: &Dirs) -> Vec<String> {
    if *requirements == Requirements::default() {
        return Vec::new();
    }
    let memory = rustix::system::sysinfo();
    let disk = dirs.data.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    requirements.warnings(&Machine {
        cpus: std::thread::available_parallelism().map_or(1, |count| count.get() as u64),
        memory: memory.totalram * u64::from(memory.mem_unit),
        storage: disk.map_or(u64::MAX, |disk| disk.f_bavail * disk.f_frsize),
    })
}

/// A box has the user's own ids, but none of their other groups, and nothing of root's power.
pub fn check_access(folder: &Path, user: &HostUser) -> Option<Report> {
    let found = folder.metadata().ok()?;
    let by_group = found.gid() == user.gid && found.mode() & 0o020 != 0;
    if found.uid() == user.uid || by_group || found.mode() & 0o002 != 0 {
        return None;
    }
    let message = format!(
        "the box cannot write to {}: it belongs to uid {}, and a box has none of your other groups",
        folder.display(),
        found.uid()
    );
    Some(Report::new(message).or_hint("work in a clone of your own"))
}
