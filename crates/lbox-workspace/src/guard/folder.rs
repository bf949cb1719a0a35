//! Reads and writes below a folder in which a box may have planted anything.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, CWD, Dir, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

const MAX_FILE: u64 = 64 << 20;

/// No path below it may lead through a symbolic link.
#[derive(Debug)]
pub struct Folder(OwnedFd);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Content {
    File { bytes: Vec<u8>, mode: u32 },
    Link(PathBuf),
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::openat(CWD, path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    pub fn child(&self, path: &Path) -> io::Result<Self> {
        self.open_at(path, OFlags::DIRECTORY).map(Self)
    }

    /// Like [`Self::child`], and makes what is missing.
    pub fn ensure(&self, path: &Path) -> io::Result<Self> {
        path.iter().try_fold(self.child("".as_ref())?, |parent, name| {
            match fs::mkdirat(&parent, name, Mode::from_raw_mode(0o755)) {
                Ok(()) | Err(Errno::EXIST) => parent.child(name.as_ref()),
                Err(error) => Err(error.into()),
            }
        })
    }

    /// A handle for mounting, which may be that of a link.
    pub fn entry(&self, path: &Path) -> io::Result<OwnedFd> {
        self.open_at(path, OFlags::PATH)
    }

    pub fn kind(&self, path: &Path) -> Option<FileType> {
        Some(FileType::from_raw_mode(fs::fstat(self.entry(path).ok()?).ok()?.st_mode))
    }

    /// None, if there is no such folder.
    pub(super) fn names(&self, path: &Path) -> Vec<OsString> {
        let entries = self.child(path).ok().and_then(|folder| Dir::new(folder.0).ok());
        let names = entries.into_iter().flatten().map_while(Result::ok);
        let names = names.map(|entry| OsString::from_vec(entry.file_name().to_bytes().into()));
        names.filter(|name| name != "." && name != "..").collect()
    }

    /// `None` for all but a link, or a file of a sane size.
    pub(super) fn content(&self, path: &Path) -> Option<Content> {
        let entry = self.entry(path).ok()?;
        let found = fs::fstat(&entry).ok()?;
        match FileType::from_raw_mode(found.st_mode) {
            FileType::Symlink => {
                let target = fs::readlinkat(&entry, "", Vec::new()).ok()?;
                Some(Content::Link(OsString::from_vec(target.into_bytes()).into()))
            }
            FileType::RegularFile if found.st_size.cast_unsigned() <= MAX_FILE => {
                let (file, mut bytes) = (self.open_at(path, OFlags::NONBLOCK).ok()?, Vec::new());
                File::from(file).take(MAX_FILE).read_to_end(&mut bytes).ok()?;
                Some(Content::File { bytes, mode: found.st_mode & 0o777 })
            }
            _ => None,
        }
    }

    pub(crate) fn bytes(&self, path: &Path) -> Option<Vec<u8>> {
        match self.content(path)? {
            Content::File { bytes, .. } => Some(bytes),
            Content::Link(_) => None,
        }
    }

    pub(crate) fn text(&self, path: &Path) -> Option<String> {
        Some(String::from_utf8_lossy(&self.bytes(path)?).into())
    }

    /// Replaces a file in one step, or with `None` deletes it.
    pub(super) fn put(&self, path: &Path, content: Option<&Content>) -> io::Result<()> {
        const NEW: &str = ".lbox-new";
        let parent = self.ensure(path.parent().unwrap_or(path))?;
        let name = path.file_name().unwrap_or_default();
        let _ = fs::unlinkat(&parent, NEW, AtFlags::empty());
        match content {
            None => return Ok(fs::unlinkat(&parent, name, AtFlags::empty())?),
            Some(Content::Link(target)) => fs::symlinkat(target, &parent, NEW)?,
            Some(Content::File { bytes, mode }) => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let file = fs::openat(&parent, NEW, flags, Mode::empty())?;
                fs::fchmod(&file, Mode::from_raw_mode(*mode))?;
                File::from(file).write_all(bytes)?;
            }
        }
        Ok(fs::renameat(&parent, NEW, &parent, name)?)
    }

    fn open_at(&self, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        let (flags, resolve) =
            (flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS);
        Ok(fs::openat2(self, path, flags, Mode::empty(), resolve)?)
    }
}

impl Content {
    pub fn text(text: impl Into<String>) -> Self {
        Self::File { bytes: text.into().into(), mode: 0o644 }
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<Folder> for OwnedFd {
    fn from(folder: Folder) -> Self {
        folder.0
    }
}

impl From<OwnedFd> for Folder {
    fn from(folder: OwnedFd) -> Self {
        Self(folder)
    }
}
