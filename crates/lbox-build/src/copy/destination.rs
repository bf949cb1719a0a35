//! Finding and making the place in the step's root that a copy goes to.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Component, Path, PathBuf};

use lbox_runtime::fs::{Owner, Root};
use rustix::fs::{AtFlags, Mode, OFlags, mkdirat, openat, unlinkat};
use rustix::io::Errno;

use super::metadata::Metadata;
use crate::context::beneath;

#[derive(Debug, Clone, Copy)]
pub struct Destination<'a> {
    pub root: &'a Root,
    /// Of the folders that are made on the way.
    pub owner: Owner,
    /// `--link`: a symlink or file on the way is replaced, as if the layer had been made on its own.
    pub replaces: bool,
}

#[derive(Debug)]
pub struct Folder {
    pub fd: OwnedFd,
    pub real: PathBuf,
}

impl Destination<'_> {
    /// Opens a folder, making all that is missing.
    pub fn folder(&self, path: &Path) -> io::Result<Folder> {
        let fd = beneath::open(self.root.as_fd(), Path::new(""), OFlags::DIRECTORY)?;
        self.real(path)?.iter().try_fold(Folder { fd, real: PathBuf::new() }, |parent, name| {
            let (folder, is_new) = self.child(&parent, name)?;
            if is_new {
                Metadata { owner: self.owner, mode: 0o755, modified: None }.apply(folder.fd.as_fd())?;
            }
            Ok(folder)
        })
    }

    /// Where a file called `name` goes: into `path` if that is or is written as a folder, or else to it.
    pub fn for_file(&self, path: &str, name: &OsStr) -> io::Result<(Folder, OsString)> {
        let real = self.real(path.as_ref())?;
        match (real.parent(), real.file_name()) {
            (Some(parent), Some(own)) if !path.ends_with('/') && !self.is_folder(&real) => {
                Ok((self.folder(parent)?, own.into()))
            }
            _ => Ok((self.folder(&real)?, name.into())),
        }
    }

    /// Opens or makes a folder in another, and tells whether it is new. A symlink to a folder counts as one.
    pub fn child(&self, parent: &Folder, name: &OsStr) -> io::Result<(Folder, bool)> {
        let real = parent.real.join(name);
        let open = || beneath::open(parent.fd.as_fd(), name.as_ref(), OFlags::DIRECTORY);
        match open() {
            Err(Errno::NOENT) => {}
            Err(Errno::NOTDIR | Errno::LOOP) if self.replaces => {
                unlinkat(&parent.fd, name, AtFlags::empty())?
            }
            Err(Errno::NOTDIR | Errno::LOOP) => {
                let target = self.real(&real)?;
                if !self.is_folder(&target) {
                    return Err(io::Error::other(format!(
                        "/{} is there, and is not a folder",
                        real.display()
                    )));
                }
                return Ok((self.folder(&target)?, false));
            }
            opened => return Ok((Folder { fd: opened?, real }, false)),
        }
        mkdirat(&parent.fd, name, Mode::RWXU)?;
        Ok((Folder { fd: open()?, real }, true))
    }

    fn real(&self, path: &Path) -> io::Result<PathBuf> {
        let mut clean = PathBuf::new();
        for step in path.components() {
            match step {
                Component::Normal(name) => clean.push(name),
                Component::ParentDir => drop(clean.pop()),
                _ => {}
            }
        }
        if self.replaces { Ok(clean) } else { Ok(beneath::resolve(self.root.as_fd(), &clean)?.real) }
    }

    fn is_folder(&self, real: &Path) -> bool {
        beneath::open(self.root.as_fd(), real, OFlags::PATH | OFlags::DIRECTORY).is_ok()
    }
}

impl Folder {
    /// Runs `create`, which must fail if the name is taken, and again after removing what took it. So
    /// nothing is ever written through a link.
    pub fn replace<T>(
        &self,
        name: &OsStr,
        create: impl Fn(BorrowedFd<'_>) -> Result<T, Errno>,
    ) -> io::Result<T> {
        match create(self.fd.as_fd()) {
            Err(Errno::EXIST) => {}
            created => return Ok(created?),
        }
        match unlinkat(&self.fd, name, AtFlags::empty()) {
            Err(Errno::ISDIR) => Err(io::Error::other(format!(
                "/{} is there, and is a folder",
                self.real.join(name).display()
            ))),
            removed => Ok(removed.and_then(|()| create(self.fd.as_fd()))?),
        }
    }

    pub fn create_file(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        self.replace(name, |folder| openat(folder, name, flags, Mode::RUSR | Mode::WUSR)).map(File::from)
    }
}
