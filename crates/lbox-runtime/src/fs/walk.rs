//! Listing folders by descriptor, so that no symlink is followed even if one is swapped in.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Dir, Mode, OFlags, openat};

/// Bounds recursion. No path of this depth fits `PATH_MAX`.
const MAX_DEPTH: usize = 2048;

/// An open folder, and how deep it lies.
pub(super) struct Folder {
    pub fd: OwnedFd,
    depth: usize,
}

impl Folder {
    pub fn top(dir: impl AsFd) -> io::Result<Self> {
        Ok(Self { fd: open_folder(dir, c".")?, depth: 0 })
    }

    pub fn child(&self, name: &CStr) -> io::Result<Self> {
        if self.depth == MAX_DEPTH {
            return Err(io::Error::other(format!("folders are nested more than {MAX_DEPTH} deep")));
        }
        Ok(Self { fd: open_folder(&self.fd, name)?, depth: self.depth + 1 })
    }

    pub fn names(&self) -> io::Result<Vec<CString>> {
        let mut names = Vec::new();
        for entry in Dir::read_from(&self.fd)? {
            let name = entry?.file_name().to_owned();
            if name != c"." && name != c".." {
                names.push(name);
            }
        }
        Ok(names)
    }
}

fn open_folder(parent: impl AsFd, name: &CStr) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(openat(parent, name, flags, Mode::empty())?)
}
