//! Appending, rotating and reading.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use lbox_base::{Context, Result};

use crate::entry::{self, Entry};
use crate::event::{Class, Event};

/// Adds an event, stamped with the present time. The folder must exist, so that a late event does not
/// bring back the folder of a removed box. Nothing waits for the disk.
pub fn append(path: &Path, event: &Event) -> Result<()> {
    let class = event.class();
    let path = file_of(path, class);
    let write = || -> io::Result<()> {
        let (mut file, length) = open_with_room(&path, size_limit(class))?;
        let start = if ends_in_torn_line(&file, length)? { "\n" } else { "" };
        let line = entry::encode(event, SystemTime::now())?;
        file.write_all(format!("{start}{line}\n").as_bytes())
    };
    write().with_context(|| format!("cannot write the audit record {}", path.display()))
}

/// Every entry that is still kept, oldest first. A record that was never written is empty.
pub fn read(path: &Path) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for class in [Class::Routine, Class::Answered, Class::Unanswered, Class::Covered] {
        let path = file_of(path, class);
        let bytes =
            read_both(&path).with_context(|| format!("cannot read the audit record {}", path.display()))?;
        let mut time = UNIX_EPOCH;
        for line in String::from_utf8_lossy(&bytes).lines().filter(|line| !line.is_empty()) {
            let entry = Entry::parse(line, time);
            time = entry.time;
            entries.push(entry);
        }
    }
    entries.sort_by_key(|entry| entry.time);
    Ok(entries)
}

fn file_of(path: &Path, class: Class) -> PathBuf {
    match class {
        Class::Answered => path.to_owned(),
        Class::Unanswered => path.with_added_extension("unanswered"),
        Class::Covered => path.with_added_extension("covered"),
        Class::Routine => path.with_added_extension("routine"),
    }
}

fn size_limit(class: Class) -> u64 {
    match class {
        Class::Answered => 4 << 20,
        Class::Unanswered | Class::Covered | Class::Routine => 1 << 20,
    }
}

fn older(path: &Path) -> PathBuf {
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

/// The older file and then the current one, each once even if they are rotated meanwhile.
fn read_both(path: &Path) -> io::Result<Vec<u8>> {
    let current = if_present(File::open(path))?;
    let old = if_present(File::open(older(path)))?;
    let (mut bytes, mut last_inode) = (Vec::new(), None);
    for mut file in old.into_iter().chain(current) {
        let inode = file.metadata()?.ino();
        if last_inode.replace(inode) != Some(inode) {
            file.lock_shared()?;
            file.read_to_end(&mut bytes)?;
            bytes.push(b'\n');
        }
    }
    Ok(bytes)
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
