//! Clears what killed commands and removed boxes left. It needs no lease, only each box's own locks.

use std::path::Path;

use lbox_base::stored::paths_in;
use lbox_base::{Dirs, Result};
use lbox_supervisor::boxes::{BoxDir, Leftovers};

use super::{Bin, Kind};

pub(super) fn clear(dirs: &Dirs, bin: &mut Bin) -> Result<()> {
    for dir in BoxDir::all_with_locks(dirs)? {
        // All of a box stays whose record cannot be read.
        let find = || dir.leftovers().ok().filter(|found| *found != Leftovers::default());
        let Some(seen) = find().filter(|_| !dir.is_busy()) else { continue };
        if bin.is_dry {
            delete(bin, seen);
        } else if let Some(_locks) = dir.try_lock_idle()
            && let Some(found) = find()
        {
            delete(bin, found);
        }
    }
    bin.delete(Kind::Traces, BoxDir::dead_traces(dirs)?);
    bin.delete(Kind::Unfinished, paths_in(&dirs.data)?.into_iter().filter(|path| is_of_dead_doctor(path)));
    Ok(())
}

fn delete(bin: &mut Bin, found: Leftovers) {
    bin.delete(Kind::BoxFolders, found.folders);
    bin.delete(Kind::Sockets, found.sockets);
    // These take no room and may have been made just now, so they are not counted.
    Bin::new(bin.is_dry).delete(Kind::BoxFolders, found.locks);
}

/// `lbox doctor` makes its trials in `doctor-PID`.
fn is_of_dead_doctor(path: &Path) -> bool {
    let pid = path.file_name().and_then(|name| name.to_str()?.strip_prefix("doctor-")?.parse::<u32>().ok());
    pid.is_some_and(|pid| !Path::new(&format!("/proc/{pid}")).exists())
}
