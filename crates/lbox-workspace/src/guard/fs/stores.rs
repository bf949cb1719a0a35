//! The two folders behind the filter, and what may be done in them.
//!
//! This process can reach all of the user's files. So a path is only ever resolved beneath a store's
//! descriptor, through no symlink and no mount, and only in the store that the rules name.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, RenameFlags, ResolveFlags};
use rustix::io::Errno;

use crate::guard::rules::{Place, place};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Store {
    Real,
    Private,
}

impl Store {
    pub fn of(path: &Path) -> Option<Self> {
        if path.as_os_str().is_empty() {
            return Some(Self::Real);
        }
        match place(path) {
            Place::Shared => Some(Self::Real),
            Place::Private => Some(Self::Private),
            Place::Refused => None,
        }
    }

    fn to_read(path: &Path) -> io::Result<Self> {
        Ok(Self::of(path).ok_or(Errno::NOENT)?)
    }

    fn to_change(path: &Path) -> io::Result<Self> {
        Ok(Self::of(path).ok_or(Errno::PERM)?)
    }

    /// As between two filesystems, so that `mv` falls back to copying.
    fn of_both(from: &Path, to: &Path) -> io::Result<Self> {
        let store = Self::to_change(from)?;
        if store == Self::to_change(to)? { Ok(store) } else { Err(Errno::XDEV.into()) }
    }
}

pub type Listing = Vec<(OsString, FileType)>;

/// The longest listing that is kept in memory.
pub const MAX_LISTED: usize = 500_000;

#[derive(Debug)]
pub struct Stores {
    pub real: OwnedFd,
    pub private: OwnedFd,
}

impl Stores {
    pub fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        self.resolve(Store::to_read(path)?, path, OFlags::PATH, Mode::empty())?.metadata()
    }

    pub fn read_link(&self, path: &Path) -> io::Result<Vec<u8>> {
        let link = self.resolve(Store::to_read(path)?, path, OFlags::PATH, Mode::empty())?;
        Ok(fs::readlinkat(link, "", Vec::new())?.into_bytes())
    }

    /// Opens a regular file or a folder. `mode` is for a file that `flags` has it create.
    pub fn open(&self, path: &Path, flags: OFlags, mode: u32) -> io::Result<File> {
        let store = Store::to_change(path)?;
        let mode = permissions(mode, false)?;
        if flags.contains(OFlags::CREATE) {
            self.parent_for_new(store, path)?;
        }
        let passed = flags & (OFlags::RWMODE | OFlags::APPEND | OFlags::CREATE | OFlags::EXCL);
        let file = self.resolve(store, path, passed | OFlags::NONBLOCK | OFlags::NOCTTY, mode)?;
        let metadata = file.metadata()?;
        // A local clone shares its objects with another repository.
        let changes_another =
            store == Store::Real && flags.intersects(OFlags::RWMODE) && metadata.nlink() > 1;
        if changes_another || !(metadata.is_file() || metadata.is_dir()) {
            return Err(Errno::PERM.into());
        }
        if flags.contains(OFlags::TRUNC) {
            file.set_len(0)?;
        }
        Ok(file)
    }

    pub fn list(&self, path: &Path) -> io::Result<Listing> {
        let mut all = Vec::new();
        for store in [Store::Real, Store::Private] {
            let entries = self.entries(store, path)?.into_iter();
            all.extend(entries.filter(|(name, _)| Store::of(&path.join(name)) == Some(store)));
        }
        Ok(all)
    }

    pub fn make_folder(&self, path: &Path, mode: u32) -> io::Result<()> {
        let (parent, name) = self.parent_for_new(Store::to_change(path)?, path)?;
        Ok(fs::mkdirat(parent, name, permissions(mode, true)?)?)
    }

    /// Only among the box's own names: the host's git would write through one.
    pub fn make_symlink(&self, path: &Path, target: &Path) -> io::Result<()> {
        if Store::to_change(path)? != Store::Private {
            return Err(Errno::PERM.into());
        }
        let (parent, name) = self.parent_for_new(Store::Private, path)?;
        Ok(fs::symlinkat(target, parent, name)?)
    }

    pub fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.unlink(Store::to_change(path)?, path, AtFlags::empty())
    }

    pub fn remove_folder(&self, path: &Path) -> io::Result<()> {
        let store = Store::to_change(path)?;
        if store == Store::Real {
            // It may have a twin that holds its private entries.
            match self.unlink(Store::Private, path, AtFlags::REMOVEDIR) {
                Err(error) if !is_absent(&error) => return Err(error),
                _ => {}
            }
        }
        self.unlink(store, path, AtFlags::REMOVEDIR)
    }

    pub fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let store = Store::of_both(from, to)?;
        if !self.metadata(from)?.is_file() {
            return Err(Errno::PERM.into());
        }
        let ((old, old_name), (new, new_name)) = (self.parent(store, from)?, self.parent_for_new(store, to)?);
        Ok(fs::linkat(old, old_name, new, new_name, AtFlags::empty())?)
    }

    pub fn rename(&self, from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
        if !RenameFlags::NOREPLACE.contains(flags) {
            return Err(Errno::INVAL.into());
        }
        let store = Store::of_both(from, to)?;
        // A shared folder would carry its contents past the rules, and the host's own symlink would lead
        // somewhere new. Below a private name all is private.
        if store == Store::Real && !self.metadata(from)?.is_file() {
            return Err(Errno::XDEV.into());
        }
        let ((old, old_name), (new, new_name)) = (self.parent(store, from)?, self.parent_for_new(store, to)?);
        Ok(fs::renameat_with(old, old_name, new, new_name, flags)?)
    }

    fn resolve(&self, store: Store, path: &Path, flags: OFlags, mode: Mode) -> io::Result<File> {
        let root = match store {
            Store::Real => &self.real,
            Store::Private => &self.private,
        };
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        let confined = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV;
        Ok(fs::openat2(root, path, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, mode, confined)?.into())
    }

    fn parent<'a>(&self, store: Store, path: &'a Path) -> io::Result<(File, &'a OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::PERM)?;
        Ok((self.resolve(store, parent, OFlags::PATH | OFlags::DIRECTORY, Mode::empty())?, name))
    }

    /// A private entry of a shared folder lies in a twin of that folder, which is made on first use.
    fn parent_for_new<'a>(&self, store: Store, path: &'a Path) -> io::Result<(File, &'a OsStr)> {
        match self.parent(store, path) {
            Err(error) if store == Store::Private && is_absent(&error) => {}
            found => return found,
        }
        let mut folder = PathBuf::new();
        for name in path.parent().into_iter().flatten() {
            folder.push(name);
            self.metadata(&folder)?;
            match fs::mkdirat(self.parent(store, &folder)?.0, name, Mode::from_raw_mode(0o755)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.parent(store, path)
    }

    fn unlink(&self, store: Store, path: &Path, flags: AtFlags) -> io::Result<()> {
        let (parent, name) = self.parent(store, path)?;
        Ok(fs::unlinkat(parent, name, flags)?)
    }

    /// Unfiltered, and empty if this store has no such folder.
    fn entries(&self, store: Store, path: &Path) -> io::Result<Listing> {
        let folder = match self.resolve(store, path, OFlags::DIRECTORY, Mode::empty()) {
            Err(error) if is_absent(&error) => return Ok(Vec::new()),
            folder => folder?,
        };
        let mut entries = Vec::new();
        for entry in Dir::new(folder)? {
            let entry = entry?;
            let name = OsString::from_vec(entry.file_name().to_bytes().to_vec());
            if matches!(name.as_bytes(), b"." | b"..") {
                continue;
            }
            if entries.len() == MAX_LISTED {
                return Err(Errno::NOMEM.into());
            }
            let kind = match entry.file_type() {
                FileType::Unknown => (self.metadata(&path.join(&name)))
                    .map_or(FileType::Unknown, |found| FileType::from_raw_mode(found.mode())),
                kind => kind,
            };
            entries.push((name, kind));
        }
        Ok(entries)
    }
}

/// Refuses set-id bits, but for the one that `core.sharedRepository` gives to folders.
pub fn permissions(mode: u32, is_folder: bool) -> io::Result<Mode> {
    let mode = Mode::from_raw_mode(mode);
    let refused = if is_folder { Mode::SUID } else { Mode::SUID | Mode::SGID };
    if mode.intersects(refused) { Err(Errno::PERM.into()) } else { Ok(mode) }
}

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
