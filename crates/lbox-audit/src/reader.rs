//! Reading the record, also while it grows.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use lbox_base::{Context, Result};

use crate::Entry;
use crate::files::{if_present, older};
use crate::kind::Class;

/// Every entry that is still kept, oldest first. A record that was never written is empty.
pub fn read(path: &Path) -> Result<Vec<Entry>> {
    Reader::new(path).news()
}

#[derive(Debug)]
pub struct Reader([Tail; Class::ALL.len()]);

impl Reader {
    pub fn new(path: &Path) -> Self {
        Self(Class::ALL.map(|class| Tail::new(class.file(path))))
    }

    /// The entries that no earlier call gave, oldest first.
    pub fn news(&mut self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for tail in &mut self.0 {
            entries.extend(tail.news()?);
        }
        entries.sort_by_key(|entry| entry.time);
        Ok(entries)
    }
}

/// The files of one class.
#[derive(Debug)]
pub(crate) struct Tail {
    path: PathBuf,
    /// The newest that was read, at the place where reading ended.
    last: Option<File>,
}

impl Tail {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, last: None }
    }

    pub(crate) fn news(&mut self) -> Result<Vec<Entry>> {
        let bytes = self.read_on();
        let bytes = bytes.with_context(|| format!("cannot read the audit record {}", self.path.display()))?;
        let mut entries = Vec::<Entry>::new();
        for line in String::from_utf8_lossy(&bytes).lines().filter(|line| !line.is_empty()) {
            entries.push(Entry::parse(line, entries.last().map_or(UNIX_EPOCH, |entry| entry.time)));
        }
        Ok(entries)
    }

    /// Reads each file once, even if they are rotated meanwhile.
    fn read_on(&mut self) -> io::Result<Vec<u8>> {
        let current = if_present(File::open(&self.path))?;
        let old = if_present(File::open(older(&self.path)))?;
        let mut files: Vec<File> = old.into_iter().chain(current).collect();
        let inode = |file: &File| file.metadata().map(|metadata| metadata.ino()).ok();
        files.dedup_by_key(|file| inode(file));
        if let Some(last) = self.last.take() {
            let known = files.iter().position(|file| inode(file) == inode(&last));
            files.splice(..known.map_or(0, |index| index + 1), [last]);
        }
        let mut bytes = Vec::new();
        for mut file in files {
            if file.stream_position()? < file.metadata()?.len() {
                file.lock_shared()?;
                file.read_to_end(&mut bytes)?;
                file.unlock()?;
                bytes.push(b'\n');
            }
            self.last = Some(file);
        }
        Ok(bytes)
    }
}
