//! Listing folders by descriptor, so that no symlink is followed even if one is swapped in.

use std::collections::HashSet;
use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, openat, statat};

use super::Owner;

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

/// Notes the path of each folder below this one that has a wanted owner, or holds anything that has.
/// Tells whether this one holds any.
pub(super) fn find_owners(
    folder: &Folder,
    path: &Path,
    is_wanted: &dyn Fn(Owner) -> bool,
    found: &mut HashSet<PathBuf>,
) -> io::Result<bool> {
    let mut holds_any = false;
    for name in folder.names()? {
        let stat = statat(&folder.fd, &name, AtFlags::SYMLINK_NOFOLLOW)?;
        let mut is_found = is_wanted((stat.st_uid, stat.st_gid));
        if FileType::from_raw_mode(stat.st_mode).is_dir() {
            let path = path.join(OsStr::from_bytes(name.to_bytes()));
            is_found |= find_owners(&folder.child(&name)?, &path, is_wanted, found)?;
            found.extend(is_found.then_some(path));
        }
        holds_any |= is_found;
    }
    Ok(holds_any)
}

/// The bytes that a tree takes, counting each file once. What vanishes meanwhile counts for nothing.
pub fn disk_usage(top: impl AsFd) -> io::Result<u64> {
    fn add(folder: &Folder, linked: &mut HashSet<u64>) -> u64 {
        let measure = |name: CString| {
            let stat = statat(&folder.fd, &name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
            let own = u64::try_from(stat.st_blocks).ok()? * 512;
            if FileType::from_raw_mode(stat.st_mode).is_dir() {
                return Some(own + add(&folder.child(&name).ok()?, linked));
            }
            (stat.st_nlink == 1 || linked.insert(stat.st_ino)).then_some(own)
        };
        folder.names().unwrap_or_default().into_iter().filter_map(measure).sum()
    }
    Ok(add(&Folder::top(top)?, &mut HashSet::new()))
}

fn open_folder(parent: impl AsFd, name: &CStr) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(openat(parent, name, flags, Mode::empty())?)
}
