//! The processes that a world has started, found through `/proc`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// A live process, as the host sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub uid: u32,
    /// The arguments, joined by spaces.
    pub command: String,
}

impl Process {
    fn read(pid: i32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next();
        let command = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let command = String::from_utf8_lossy(&command).replace('\0', " ").trim_end().to_owned();
        let (parent, uid) = (field("PPid:")?.parse().ok()?, field("Uid:")?.parse().ok()?);
        (field("State:")? != "Z").then_some(Self { pid, parent, uid, command })
    }

    /// Does nothing if the process has ended.
    pub fn signal(&self, signal: Signal) {
        let _ = kill(Pid::from_raw(self.pid), signal);
    }
}

/// Those in the world's networks or running its own copy of lbox, and all their descendants.
pub(super) fn of_world(networks: [u64; 2], binary: &Path) -> Vec<Process> {
    let file_id = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let binary = file_id(binary);
    let belongs = |process: &Process| {
        let link = |name| file_id(format!("/proc/{}/{name}", process.pid).as_ref());
        link("ns/net").is_some_and(|(_, inode)| networks.contains(&inode))
            || (binary.is_some() && link("exe") == binary)
    };

    let pids =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let others = pids.filter(|pid| *pid != std::process::id().cast_signed()).filter_map(Process::read);
    let (mut found, mut rest): (Vec<_>, Vec<_>) = others.partition(belongs);
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.pid) {
        found.extend(rest.extract_if(.., |process| process.parent == parent));
        next += 1;
    }
    found
}
