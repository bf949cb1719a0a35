//! Reading a workspace that a box can change at any moment. No link is followed.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::Path;

use lbox_runtime::fs::fd_path;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2, readlinkat};

/// Of a longer file, only the start is read.
pub const MAX_READ: u64 = 1 << 20;

#[derive(Debug)]
pub struct Tree(OwnedFd);

impl Tree {
    pub fn open(top: &Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(openat2(CWD, top, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?))
    }

    /// The entry itself, of any kind, without opening what it stands for.
    pub fn entry(&self, path: &Path) -> io::Result<File> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        Ok(openat2(&self.0, Path::new(".").join(path), flags, Mode::empty(), resolve)?.into())
    }

    pub fn metadata(&self, path: &Path) -> Option<Metadata> {
        self.entry(path).and_then(|entry| entry.metadata()).ok()
    }

    /// A file's content or a link's text. Anything else is empty.
    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let entry = self.entry(path)?;
        let (kind, mut content) = (entry.metadata()?.file_type(), Vec::new());
        if kind.is_symlink() {
            content = readlinkat(&entry, "", content)?.into_bytes();
        } else if kind.is_file() {
            File::open(fd_path(&entry))?.take(MAX_READ).read_to_end(&mut content)?;
        }
        Ok(content)
    }
}
