//! Listing what a source holds, in an order that does not depend on the filesystem.

use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Dir, FileType, OFlags, Stat, readlinkat, statat};
use rustix::io::Errno;

use super::beneath;
use super::digest::Hash;
use super::failure::Failure;
use super::pattern::Cursor;

/// Each level holds a descriptor open.
const MAX_DEPTH: usize = 256;

#[derive(Debug)]
pub struct Entry {
    /// From the top of the tree, with no symlink on the way.
    pub real: PathBuf,
    /// 0 for the source itself.
    pub depth: usize,
    pub stat: Stat,
    pub link: Option<CString>,
    /// A folder that `--parents` lists only for something in it.
    pub is_on_the_way: bool,
    /// Set by whoever reads the file.
    pub content: Option<Hash>,
}

impl Entry {
    pub fn new(real: PathBuf, depth: usize, stat: Stat) -> Self {
        Self { real, depth, stat, link: None, is_on_the_way: false, content: None }
    }

    pub fn kind(&self) -> FileType {
        beneath::kind(&self.stat)
    }

    pub fn name(&self) -> &OsStr {
        self.real.file_name().unwrap_or_default()
    }

    /// What it shares with its other names, if it is a file that has some.
    pub fn hard_link(&self) -> Option<(u64, u64)> {
        (self.kind().is_file() && self.stat.st_nlink > 1).then_some((self.stat.st_dev, self.stat.st_ino))
    }

    /// Sockets and devices have no place in a layer.
    pub fn can_be_copied(&self) -> bool {
        matches!(
            self.kind(),
            FileType::RegularFile | FileType::Directory | FileType::Symlink | FileType::Fifo
        )
    }
}

#[derive(Debug)]
pub struct Filter<'a> {
    pub ignore: Cursor<'a>,
    pub exclude: Cursor<'a>,
    pub include: Option<Cursor<'a>>,
}

impl Filter<'_> {
    fn child(&self, name: &OsStr) -> Self {
        let include = self.include.as_ref().map(|include| include.child(name));
        Self { ignore: self.ignore.child(name), exclude: self.exclude.child(name), include }
    }

    fn objections(&self) -> impl Iterator<Item = &Cursor<'_>> {
        let against = [&self.ignore, &self.exclude].into_iter().filter(|cursor| cursor.matches());
        against.chain(self.include.iter().filter(|cursor| !cursor.matches()))
    }

    fn passes(&self) -> bool {
        self.objections().next().is_none()
    }

    pub fn rules_out_all_below(&self) -> bool {
        self.objections().any(Cursor::is_settled)
    }
}

/// Adds what is in the folder that is the last of `entries`. What vanishes meanwhile is left out.
pub fn walk(folder: BorrowedFd<'_>, filter: &Filter<'_>, entries: &mut Vec<Entry>) -> Result<(), Failure> {
    let Some((path, depth)) = entries.last().map(|last| (last.real.clone(), last.depth + 1)) else {
        return Ok(());
    };
    if depth > MAX_DEPTH {
        return Err(Failure::at(
            &path,
            io::Error::other(format!("it is more than {MAX_DEPTH} folders deep")),
        ));
    }
    for name in names(folder).map_err(|error| Failure::at(&path, error))? {
        let filter = filter.child(&name);
        if filter.rules_out_all_below() {
            continue;
        }
        let real = path.join(&name);
        let entry = match describe(folder, &name, &real, depth) {
            Err(Errno::NOENT) => continue,
            described => described.map_err(|error| Failure::at(&real, error))?,
        };
        if !entry.kind().is_dir() {
            entries.extend(Some(entry).filter(|entry| entry.can_be_copied() && filter.passes()));
            continue;
        }
        let inner = match beneath::open(folder, name.as_ref(), OFlags::DIRECTORY) {
            Err(Errno::NOENT) => continue,
            opened => opened.map_err(|error| Failure::at(&real, error))?,
        };
        let is_on_the_way = filter.include.as_ref().is_some_and(|include| !include.matches());
        entries.push(Entry { is_on_the_way, ..entry });
        let before = entries.len();
        walk(inner.as_fd(), &filter, entries)?;
        if entries.len() == before && !filter.passes() {
            entries.pop();
        }
    }
    Ok(())
}

fn describe(folder: BorrowedFd<'_>, name: &OsStr, real: &Path, depth: usize) -> Result<Entry, Errno> {
    let mut entry = Entry::new(real.into(), depth, statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?);
    if entry.kind().is_symlink() {
        entry.link = Some(readlinkat(folder, name, Vec::new())?);
    }
    Ok(entry)
}

pub fn names(folder: BorrowedFd<'_>) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(folder)? {
        let name = OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned();
        if name != "." && name != ".." {
            names.push(name);
        }
    }
    names.sort_unstable();
    Ok(names)
}
