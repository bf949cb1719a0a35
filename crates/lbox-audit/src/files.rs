//! Appending and rotating.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lbox_base::{Context, Result};

use crate::kind::Class;
use crate::{Event, entry};

/// Adds an event, stamped with the present time. The folder must exist, so that a late event does not
/// bring back the folder of a removed box. Nothing waits for the disk.
pub fn append(path: &Path, event: &Event) -> Result<()> {
    append_all(path, &[(SystemTime::now(), event.clone())])
}

/// One write for each class.
pub(crate) fn append_all(path: &Path, events: &[(SystemTime, Event)]) -> Result<()> {
    for class in Class::ALL.into_iter().filter(|class| events.iter().any(|(_, it)| it.class() == *class)) {
        let path = class.file(path);
        let write = || -> io::Result<()> {
            let (mut file, length) = open_with_room(&path, class.size_limit())?;
            let mut lines = String::from(if ends_in_torn_line(&file, length)? { "\n" } else { "" });
            for (time, event) in events.iter().filter(|(_, event)| event.class() == class) {
                lines.extend([&entry::encode(event, *time)?, "\n"]);
            }
            file.write_all(lines.as_bytes())
        };
        write().with_context(|| format!("cannot write the audit record {}", path.display()))?;
    }
    Ok(())
}

pub(crate) fn older(path: &Path) -> PathBuf {
    path.with_added_extension("old")
}

/// Opens and locks the current file, after moving a full one aside. Gives its length too.
fn open_with_room(path: &Path, limit: u64) -> io::Result<(File, u64)> {
    loop {
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
        file.lock()?;
        let opened = file.metadata()?;
        // Another writer may have moved it while this one waited for the lock.
        if if_present(fs::metadata(path))?.is_none_or(|current| current.ino() != opened.ino()) {
            continue;
        }
        if opened.len() < limit {
            return Ok((file, opened.len()));
        }
        fs::rename(path, older(path))?;
    }
}

fn ends_in_torn_line(file: &File, length: u64) -> io::Result<bool> {
    let mut last = *b"\n";
    if length > 0 {
        file.read_exact_at(&mut last, length - 1)?;
    }
    Ok(&last != b"\n")
}

pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
