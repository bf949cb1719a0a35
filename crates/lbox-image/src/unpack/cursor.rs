//! A place in the layer's tree that cannot leave it.
//!
//! The kernel is only ever given one name at a time, relative to an open directory, and never
//! follows a symlink: they are resolved here, with the layer as `/`. Nothing else writes to the tree.
//! Archives list neighbours together, so keeping the way down open also saves most lookups.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, XattrFlags};
use rustix::io::Errno;

use super::pax::invalid;
use super::{Owners, metadata};

/// Each level holds a descriptor open.
const MAX_DEPTH: usize = 128;
const MAX_SYMLINKS: usize = 40;
const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

pub struct Cursor {
    /// The open directories from the root down. Never empty.
    levels: Vec<Level>,
    owners: Owners,
    is_layer: bool,
}

struct Level {
    name: Vec<u8>,
    fd: OwnedFd,
    /// Put back on leaving, since adding files changes it.
    mtime: (i64, u32),
}

impl Cursor {
    pub fn new(root: &Path, owners: Owners, is_layer: bool) -> io::Result<Self> {
        let fd = fs::open(root, DIRECTORY, Mode::empty())?;
        if is_layer {
            metadata::apply_default(fd.as_fd(), owners)?;
        }
        Ok(Self { levels: vec![Level::new(b"", fd)?], owners, is_layer })
    }

    pub fn dir(&self) -> BorrowedFd<'_> {
        self.levels[self.levels.len() - 1].fd.as_fd()
    }

    pub fn is_at_root(&self) -> bool {
        self.levels.len() == 1
    }

    pub fn keep_mtime(&mut self, mtime: (i64, u32)) {
        let last = self.levels.len() - 1;
        self.levels[last].mtime = mtime;
    }

    /// Moves to a directory, given from the root, and makes what is missing on the way.
    pub fn go_to(&mut self, path: &[&[u8]]) -> io::Result<()> {
        let shared =
            self.levels[1..].iter().zip(path).take_while(|(level, name)| level.name == **name).count();
        self.leave_to(1 + shared)?;
        let mut symlinks = 0;
        path[shared..].iter().try_for_each(|name| self.step(name, &mut symlinks))
    }

    fn step(&mut self, name: &[u8], symlinks: &mut usize) -> io::Result<()> {
        match name {
            b"" | b"." => return Ok(()),
            b".." => return self.leave_to((self.levels.len() - 1).max(1)),
            _ => {}
        }
        match self.kind_of(name)? {
            Some(FileType::Directory) => self.open(name),
            Some(FileType::Symlink) => self.follow(name, symlinks),
            // The only devices in a layer are whiteouts.
            None | Some(FileType::CharacterDevice) => {
                self.enter_new(name)?;
                metadata::apply_default(self.dir(), self.owners)
            }
            Some(_) => Err(invalid("its path leads through a file")),
        }
    }

    fn follow(&mut self, name: &[u8], symlinks: &mut usize) -> io::Result<()> {
        *symlinks += 1;
        if *symlinks > MAX_SYMLINKS {
            return Err(invalid("its path leads through a loop of symlinks"));
        }
        let target = fs::readlinkat(self.dir(), name, Vec::new())?.into_bytes();
        if target.starts_with(b"/") {
            self.leave_to(1)?;
        }
        target.split(|byte| *byte == b'/').try_for_each(|name| self.step(name, symlinks))
    }

    /// Makes a directory and moves into it. One that is already there keeps its content.
    pub fn enter_new(&mut self, name: &[u8]) -> io::Result<()> {
        match fs::mkdirat(self.dir(), name, Mode::RWXU) {
            Err(Errno::EXIST) if self.kind_of(name)? != Some(FileType::Directory) => {
                self.replace(name, |dir| fs::mkdirat(dir, name, Mode::RWXU))?;
                self.open(name)?;
                // What it replaces hid the lower layers, so it must as well.
                if self.is_layer { self.make_opaque() } else { Ok(()) }
            }
            Ok(()) | Err(Errno::EXIST) => self.open(name),
            Err(error) => Err(error.into()),
        }
    }

    pub fn make_opaque(&self) -> io::Result<()> {
        Ok(fs::fsetxattr(self.dir(), "user.overlay.opaque", b"y", XattrFlags::empty())?)
    }

    /// Runs `create`, which must fail if the name is taken, and again after removing what took it.
    pub fn replace<T>(
        &mut self,
        name: &[u8],
        create: impl Fn(BorrowedFd<'_>) -> Result<T, Errno>,
    ) -> io::Result<T> {
        match create(self.dir()) {
            Err(Errno::EXIST) => {
                remove(self.dir(), name)?;
                Ok(create(self.dir())?)
            }
            created => Ok(created?),
        }
    }

    pub fn kind_of(&self, name: &[u8]) -> io::Result<Option<FileType>> {
        match fs::statat(self.dir(), name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            status => Ok(Some(FileType::from_raw_mode(status?.st_mode))),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.leave_to(0)
    }

    fn open(&mut self, name: &[u8]) -> io::Result<()> {
        let fd = fs::openat(self.dir(), name, DIRECTORY, Mode::empty())?;
        if self.levels.len() > MAX_DEPTH {
            return Err(invalid("it is more than 128 directories deep"));
        }
        self.levels.push(Level::new(name, fd)?);
        Ok(())
    }

    fn leave_to(&mut self, depth: usize) -> io::Result<()> {
        self.levels
            .drain(depth..)
            .try_for_each(|level| Ok(fs::futimens(level.fd, &metadata::times(level.mtime))?))
    }
}

impl Level {
    fn new(name: &[u8], fd: OwnedFd) -> io::Result<Self> {
        let status = fs::fstat(&fd)?;
        let mtime = (status.st_mtime, status.st_mtime_nsec.try_into().unwrap_or(0));
        Ok(Self { name: name.to_vec(), fd, mtime })
    }
}

fn remove(dir: BorrowedFd<'_>, name: &[u8]) -> Result<(), Errno> {
    match fs::unlinkat(dir, name, AtFlags::empty()) {
        Err(Errno::ISDIR) => {}
        removed => return removed,
    }
    let mut inner = fs::Dir::new(fs::openat(dir, name, DIRECTORY, Mode::empty())?)?;
    while let Some(child) = inner.read().transpose()? {
        let child = child.file_name().to_bytes();
        if child != b"." && child != b".." {
            remove(inner.fd()?, child)?;
        }
    }
    fs::unlinkat(dir, name, AtFlags::REMOVEDIR)
}
