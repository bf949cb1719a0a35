//! Copying trees under other owners.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{
    AtFlags, FileType, Gid, Mode, OFlags, Stat, Timespec, Timestamps, Uid, XattrFlags, chownat, fchmod,
    fgetxattr, flistxattr, flistxattr_query, fsetxattr, fstat, linkat, mkdirat, openat, readlinkat, statat,
    symlinkat, unlinkat, utimensat,
};
use rustix::io::Errno;

use super::walk::{Folder, find_owners};
use super::{Owner, capability, fd_path};
use crate::ids::stored_id;

/// Copies what is in one folder into another, replacing files of the same name.
///
/// `new_owner` gives each entry's owner in the copy, or `None` to leave it out. A folder that is left
/// out is still searched, and is copied as it is if something in it is wanted. Devices, FIFOs and
/// sockets are never copied.
pub fn copy_tree(
    from: impl AsFd,
    to: impl AsFd,
    new_owner: &dyn Fn(Owner) -> Option<Owner>,
) -> io::Result<()> {
    copy_folders(from, to, new_owner, None)
}

/// Like [`copy_tree`], from an overlay of these `layers`. A first look-up in an overlay is slow, so the layers
/// are searched instead, and tell which of its folders are worth entering.
pub fn copy_overlay(
    (overlay, layers): (impl AsFd, &[PathBuf]),
    to: impl AsFd,
    new_owner: &dyn Fn(Owner) -> Option<Owner>,
) -> io::Result<()> {
    // Then nearly all is wanted, and so are files with capabilities, which no owner gives away.
    if reowns_root(new_owner) {
        return copy_tree(overlay, to, new_owner);
    }
    let mut searched = HashSet::new();
    for layer in layers {
        let is_wanted = |owner| new_owner(owner).is_some();
        find_owners(&Folder::top(File::open(layer)?)?, Path::new(""), &is_wanted, &mut searched)?;
    }
    copy_folders(overlay, to, new_owner, Some(searched))
}

fn copy_folders(
    from: impl AsFd,
    to: impl AsFd,
    new_owner: &dyn Fn(Owner) -> Option<Owner>,
    searched: Option<HashSet<PathBuf>>,
) -> io::Result<()> {
    let (from, to) = (Folder::top(from)?, Folder::top(to)?);
    let mut copier = Copier { top: to.fd.as_fd(), new_owner, searched, linked: HashMap::new() };
    copier.folder(&from, &Destination::Top(&to), Path::new("")).map(drop)
}

fn reowns_root(new_owner: &dyn Fn(Owner) -> Option<Owner>) -> bool {
    new_owner((stored_id(0), stored_id(0))).is_some()
}

/// Like [`copy_tree`], for the one entry of `from` that has this name.
pub fn copy_entry(from: impl AsFd, to: impl AsFd, name: &CStr, owner: Owner) -> io::Result<()> {
    let (from, to) = (Folder::top(from)?, Folder::top(to)?);
    let mut copier =
        Copier { top: to.fd.as_fd(), new_owner: &|_| Some(owner), searched: None, linked: HashMap::new() };
    copier.entry(&from, &Destination::Top(&to), name, Path::new("")).map(drop)
}

/// A folder of the copy. It is made only once something in it is wanted, which for most of an image is never.
enum Destination<'a> {
    Top(&'a Folder),
    Below { parent: &'a Destination<'a>, name: &'a CStr, made: OnceCell<Folder> },
}

impl Destination<'_> {
    fn open(&self) -> io::Result<&Folder> {
        let (parent, name, made) = match self {
            Self::Top(top) => return Ok(top),
            Self::Below { parent, name, made } => (parent, *name, made),
        };
        if let Some(folder) = made.get() {
            return Ok(folder);
        }
        let parent = parent.open()?;
        make_way(parent, name)?;
        match mkdirat(&parent.fd, name, Mode::RWXU) {
            Ok(()) | Err(Errno::EXIST) => parent.child(name).map(|folder| made.get_or_init(|| folder)),
            Err(error) => Err(error.into()),
        }
    }
}

struct Copier<'a> {
    top: BorrowedFd<'a>,
    new_owner: &'a dyn Fn(Owner) -> Option<Owner>,
    /// The only folders that can hold anything wanted, if that is known.
    searched: Option<HashSet<PathBuf>>,
    /// Where the first copy of each hard-linked file went.
    linked: HashMap<(u64, u64), PathBuf>,
}

impl Copier<'_> {
    /// Tells whether the folder, or anything in it, was wanted.
    fn folder(&mut self, from: &Folder, to: &Destination<'_>, path: &Path) -> io::Result<bool> {
        let stat = fstat(&from.fd)?;
        let owner = (self.new_owner)((stat.st_uid, stat.st_gid));
        let mut wanted = owner.is_some();
        for name in from.names()? {
            wanted |= self.entry(from, to, &name, path)?;
        }
        if wanted || path.as_os_str().is_empty() {
            let owner = owner.unwrap_or((stat.st_uid, stat.st_gid));
            self.finish(from.fd.as_fd(), to.open()?.fd.as_fd(), &stat, owner)?;
        }
        Ok(wanted)
    }

    fn entry(&mut self, from: &Folder, to: &Destination<'_>, name: &CStr, parent: &Path) -> io::Result<bool> {
        let stat = statat(&from.fd, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let kind = FileType::from_raw_mode(stat.st_mode);
        let path = || parent.join(OsStr::from_bytes(name.to_bytes()));
        let owner = (self.new_owner)((stat.st_uid, stat.st_gid));
        if kind.is_dir() {
            if self.searched.as_ref().is_some_and(|searched| !searched.contains(&path())) {
                return Ok(false);
            }
            let below = Destination::Below { parent: to, name, made: OnceCell::new() };
            return self.folder(&from.child(name)?, &below, &path());
        }
        let is_outdated = || kind.is_file() && self.has_outdated_capability(from, name);
        let owner = owner.or_else(|| is_outdated().then_some((stat.st_uid, stat.st_gid)));
        let Some(owner) = owner.filter(|_| kind.is_file() || kind.is_symlink()) else { return Ok(false) };
        let to = to.open()?;
        make_way(to, name)?;
        if kind.is_symlink() {
            symlinkat(readlinkat(&from.fd, name, Vec::new())?, &to.fd, name)?;
            chown(to.fd.as_fd(), name, owner)?;
            utimensat(&to.fd, name, &times(&stat), AtFlags::SYMLINK_NOFOLLOW)?;
        } else if let Some(first) = self.linked.get(&(stat.st_dev, stat.st_ino)) {
            linkat(self.top, first, &to.fd, name, AtFlags::empty())?;
        } else {
            let flags = OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let mut source = File::from(openat(&from.fd, name, flags | OFlags::NONBLOCK, Mode::empty())?);
            let create = flags | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
            let mut copy = File::from(openat(&to.fd, name, create, Mode::RUSR | Mode::WUSR)?);
            io::copy(&mut source, &mut copy)?;
            self.finish(source.as_fd(), copy.as_fd(), &stat, owner)?;
            if stat.st_nlink > 1 {
                self.linked.insert((stat.st_dev, stat.st_ino), path());
            }
        }
        Ok(true)
    }

    /// A file that keeps its owner is still wanted if its capabilities are for a root who does not.
    fn has_outdated_capability(&self, folder: &Folder, name: &CStr) -> bool {
        let read = || capability::read(&fd_path(&folder.fd).join(OsStr::from_bytes(name.to_bytes())));
        reowns_root(self.new_owner) && read().is_some_and(|value| self.follow_root(&value) != value)
    }

    fn follow_root(&self, capability: &[u8]) -> Vec<u8> {
        capability::follow_root(capability, |owner| (self.new_owner)(owner).unwrap_or(owner))
    }

    /// The owner goes first, since changing it clears setuid bits and file capabilities.
    fn finish(&self, from: BorrowedFd<'_>, to: BorrowedFd<'_>, stat: &Stat, owner: Owner) -> io::Result<()> {
        chown(to, c"", owner)?;
        fchmod(to, Mode::from_raw_mode(stat.st_mode))?;
        self.copy_attributes(from, to)?;
        Ok(rustix::fs::futimens(to, &times(stat))?)
    }

    fn copy_attributes(&self, from: BorrowedFd<'_>, to: BorrowedFd<'_>) -> io::Result<()> {
        let mut names = vec![0; flistxattr_query(from).unwrap_or(0)];
        if names.is_empty() {
            return Ok(());
        }
        let length = flistxattr(from, &mut names[..])?;
        for name in names[..length].split(|byte| *byte == 0) {
            let is_capability = name == capability::ATTRIBUTE.as_bytes();
            if !is_capability && (!name.starts_with(b"user.") || name.starts_with(b"user.overlay.")) {
                continue;
            }
            let mut value = vec![0; 1 << 16];
            let length = fgetxattr(from, name, &mut value[..])?;
            value.truncate(length);
            if is_capability {
                value = self.follow_root(&value);
            }
            fsetxattr(to, name, &value, XattrFlags::empty())?;
        }
        Ok(())
    }
}

/// Removes a file or symlink of this name. A folder stays.
fn make_way(folder: &Folder, name: &CStr) -> io::Result<()> {
    match unlinkat(&folder.fd, name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT | Errno::ISDIR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

fn chown(at: BorrowedFd<'_>, name: &CStr, (uid, gid): Owner) -> io::Result<()> {
    let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
    Ok(chownat(at, name, Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)), flags)?)
}

fn times(stat: &Stat) -> Timestamps {
    let modified = Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec.try_into().unwrap_or(0) };
    Timestamps { last_access: modified, last_modification: modified }
}
