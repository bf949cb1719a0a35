//! Paths in a tree that someone else may be changing.
//!
//! The kernel never follows a symlink here. [`resolve`] reads them, with the tree's top as `/`, and
//! whatever turns into one afterwards fails to open.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, Stat, fstat, openat2, readlinkat};
use rustix::io::Errno;

const MAX_LINKS: usize = 40;

#[derive(Debug, Default)]
pub struct Resolved {
    /// Relative to the top. It need not exist.
    pub real: PathBuf,
    /// The symlinks that led there.
    pub links: Vec<PathBuf>,
}

pub fn open_top(folder: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    match openat2(CWD, folder, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(Errno::LOOP) => Err(io::Error::other("its path leads through a symlink")),
        opened => Ok(opened?),
    }
}

pub fn open(top: BorrowedFd<'_>, real: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
    let path = if real.as_os_str().is_empty() { Path::new(".") } else { real };
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    openat2(top, path, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty(), resolve)
}

/// Refuses a FIFO without waiting for a writer.
pub fn open_file(top: BorrowedFd<'_>, real: &Path) -> io::Result<File> {
    let not_a_file = || io::Error::other("it is not a regular file");
    let file = match open(top, real, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY) {
        Err(Errno::LOOP | Errno::NXIO) => return Err(not_a_file()),
        opened => opened?,
    };
    if kind(&fstat(&file)?).is_file() { Ok(file.into()) } else { Err(not_a_file()) }
}

pub fn stat(top: BorrowedFd<'_>, real: &Path) -> io::Result<Option<Stat>> {
    match open(top, real, OFlags::PATH) {
        Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
        opened => Ok(Some(fstat(opened?)?)),
    }
}

pub fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

pub fn resolve(top: BorrowedFd<'_>, path: &Path) -> io::Result<Resolved> {
    let mut resolved = Resolved::default();
    follow(top, path, &mut resolved)?;
    Ok(resolved)
}

fn follow(top: BorrowedFd<'_>, path: &Path, so_far: &mut Resolved) -> io::Result<()> {
    for step in path.components() {
        match step {
            Component::RootDir => so_far.real.clear(),
            Component::ParentDir => drop(so_far.real.pop()),
            Component::Normal(name) => {
                let next = so_far.real.join(name);
                match link_target(top, &next)? {
                    None => so_far.real = next,
                    Some(_) if so_far.links.len() == MAX_LINKS => return Err(Errno::LOOP.into()),
                    Some(target) => {
                        so_far.links.push(next);
                        follow(top, &target, so_far)?;
                    }
                }
            }
            Component::CurDir | Component::Prefix(_) => {}
        }
    }
    Ok(())
}

fn link_target(top: BorrowedFd<'_>, real: &Path) -> io::Result<Option<PathBuf>> {
    match open(top, real, OFlags::PATH).and_then(|entry| readlinkat(entry, "", Vec::new())) {
        Ok(target) => Ok(Some(OsString::from_vec(target.into_bytes()).into())),
        Err(Errno::NOENT | Errno::NOTDIR | Errno::INVAL) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
