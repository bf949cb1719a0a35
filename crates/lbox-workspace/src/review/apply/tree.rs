//! Reads and makes entries below a folder without following any link.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, RenameFlags, ResolveFlags, Uid};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::review::tree::sha256;

/// What a path holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", tag = "type")]
pub enum State {
    Absent,
    Folder { mode: u32 },
    File { mode: u32, sha256: String },
    Link { target: Vec<u8> },
    Special,
}

impl State {
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// A folder's mode is left to the umask, so it does not count.
    pub fn is_like(&self, other: &Self) -> bool {
        self == other || self.is_folder() && other.is_folder()
    }
}

#[derive(Debug)]
pub struct Tree {
    top: OwnedFd,
    /// Who gets what is made here, if not this process.
    owner: Option<u32>,
}

/// A name in an open folder, which no later rename can lead elsewhere.
#[derive(Debug)]
pub struct Place {
    pub folder: OwnedFd,
    pub name: OsString,
    owner: Option<u32>,
}

impl Tree {
    /// `top` must be canonical.
    pub fn open(top: &Path, owner: Option<u32>) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self { top: fs::openat2(fs::CWD, top, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?, owner })
    }

    /// `None` if anything but folders leads there.
    pub fn place(&self, path: &Path) -> io::Result<Option<Place>> {
        let name = path.file_name().ok_or(Errno::INVAL)?.into();
        let parent = Path::new(".").join(path.parent().ok_or(Errno::INVAL)?);
        let how = ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH;
        match fs::openat2(&self.top, &parent, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty(), how) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            opened => Ok(Some(Place { folder: opened?, name, owner: self.owner })),
        }
    }

    pub fn existing(&self, path: impl AsRef<Path>) -> io::Result<Place> {
        self.place(path.as_ref())?.ok_or_else(|| Errno::NOENT.into())
    }

    pub fn state(&self, path: &Path) -> io::Result<State> {
        self.place(path)?.map_or(Ok(State::Absent), |place| place.state())
    }
}

impl Place {
    pub fn sibling(&self, name: impl AsRef<OsStr>) -> io::Result<Self> {
        Ok(Self { folder: self.folder.try_clone()?, name: name.as_ref().into(), owner: self.owner })
    }

    pub fn state(&self) -> io::Result<State> {
        let stat = match fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(State::Absent),
            found => found?,
        };
        let mode = stat.st_mode & 0o7777;
        Ok(match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => State::Folder { mode },
            FileType::RegularFile => State::File { mode, sha256: sha256(self.open()?)? },
            FileType::Symlink => {
                State::Link { target: fs::readlinkat(&self.folder, &self.name, [])?.into_bytes() }
            }
            _ => State::Special,
        })
    }

    pub fn open(&self) -> io::Result<File> {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        Ok(fs::openat(&self.folder, &self.name, flags, Mode::empty())?.into())
    }

    /// Makes a new entry. Only a file needs the `content`.
    pub fn make(&self, state: &State, content: &Place) -> io::Result<()> {
        match state {
            State::Absent | State::Special => return Err(Errno::INVAL.into()),
            State::Folder { mode } => fs::mkdirat(&self.folder, &self.name, Mode::from_raw_mode(*mode))?,
            State::Link { target } => fs::symlinkat(target.as_slice(), &self.folder, &self.name)?,
            State::File { mode, .. } => self.copy(content, *mode)?,
        }
        if let Some(id) = self.owner {
            let (uid, gid) = (Some(Uid::from_raw(id)), Some(Gid::from_raw(id)));
            fs::chownat(&self.folder, &self.name, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        Ok(())
    }

    /// Takes the bytes alone: no owner, capability or other attribute comes along.
    pub fn copy(&self, content: &Place, mode: u32) -> io::Result<()> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(fs::openat(&self.folder, &self.name, flags, Mode::RUSR | Mode::WUSR)?);
        io::copy(&mut content.open()?, &mut file)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.sync_data()
    }

    /// Tells whether it was done: not if the other name is taken.
    pub fn move_to(&self, other: &Place) -> io::Result<bool> {
        match self.rename(other, RenameFlags::NOREPLACE) {
            Err(Errno::EXIST) => Ok(false),
            moved => Ok(moved.map(|()| true)?),
        }
    }

    pub fn exchange(&self, other: &Place) -> io::Result<()> {
        Ok(self.rename(other, RenameFlags::EXCHANGE)?)
    }

    fn rename(&self, other: &Place, flags: RenameFlags) -> rustix::io::Result<()> {
        fs::renameat_with(&self.folder, &self.name, &other.folder, &other.name, flags)
    }

    /// Removes a file or link, if there is one.
    pub fn unlink(&self) -> io::Result<()> {
        match fs::unlinkat(&self.folder, &self.name, AtFlags::empty()) {
            Err(Errno::NOENT) => Ok(()),
            removed => Ok(removed?),
        }
    }

    /// Tells whether it was done: not if the folder holds anything.
    pub fn remove_folder(&self) -> io::Result<bool> {
        match fs::unlinkat(&self.folder, &self.name, AtFlags::REMOVEDIR) {
            Err(Errno::NOTEMPTY | Errno::EXIST) => Ok(false),
            removed => Ok(removed.map(|()| true)?),
        }
    }
}
