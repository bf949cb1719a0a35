//! Which command holds a socket, for the patterns in `portsAttributes`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use lbox_base::Channel;
use nix::unistd::{Gid, Uid, setfsgid, setfsuid};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

const MAX_COMMAND: u64 = 4096;

pub(super) fn serve(caller: &Channel) -> io::Result<()> {
    loop {
        caller.send(&commands(&caller.receive::<Vec<u32>>()?)?)?;
    }
}

fn commands(inodes: &[u32]) -> io::Result<Vec<Option<String>>> {
    let mut commands = vec![None; inodes.len()];
    for process in fs::read_dir("/proc")?.flatten() {
        if process.file_name().to_str().is_none_or(|name| name.parse::<u32>().is_err()) {
            continue;
        }
        // A process may end at any moment.
        for held in sockets_of(&process.path()).unwrap_or_default() {
            if let Some(index) = inodes.iter().position(|inode| *inode == held) {
                commands[index] = commands[index].take().or_else(|| command_line(&process.path()).ok());
            }
        }
    }
    // A change of ids resets this to the system's default.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    Ok(commands)
}

/// Without `CAP_SYS_PTRACE` only a process's own user sees its descriptors, so this thread poses as that.
fn sockets_of(process: &Path) -> io::Result<Vec<u32>> {
    let owner = process.metadata()?;
    let (gid, uid) = (setfsgid(Gid::from_raw(owner.gid())), setfsuid(Uid::from_raw(owner.uid())));
    let inode = |entry: fs::DirEntry| {
        entry.path().read_link().ok()?.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    };
    let sockets = fs::read_dir(process.join("fd")).map(|all| all.flatten().filter_map(inode).collect());
    setfsuid(uid);
    setfsgid(gid);
    sockets
}

fn command_line(process: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(process.join("cmdline"))?.take(MAX_COMMAND).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').replace('\0', " "))
}
