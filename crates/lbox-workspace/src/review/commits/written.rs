//! The files that a box has written in a git folder. No link is followed, and only plain files are opened.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use lbox_runtime::fs::fd_path;
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

const MAX_TEXT: u64 = 64 << 20;

#[derive(Debug)]
pub struct Written(OwnedFd);

impl Written {
    /// `git` lies in the upper layer `changes`. `None` if the box has written nothing there.
    pub fn open(changes: &Path, git: &Path) -> io::Result<Option<Self>> {
        match File::open(changes) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => Self(opened?.into()).below(git),
        }
    }

    pub fn below(&self, path: &Path) -> io::Result<Option<Self>> {
        Ok(self.find(path)?.map(|folder| Self(folder.into())))
    }

    /// Gives a handle that cannot be read, so that opening a pipe does not block.
    fn find(&self, path: &Path) -> io::Result<Option<File>> {
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        match openat2(&self.0, Path::new(".").join(path), flags, Mode::empty(), resolve) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            found => Ok(Some(found?.into())),
        }
    }

    pub fn file(&self, path: impl AsRef<Path>) -> io::Result<Option<File>> {
        match self.find(path.as_ref())? {
            Some(handle) if handle.metadata()?.is_file() => File::open(fd_path(&handle)).map(Some),
            _ => Ok(None),
        }
    }

    pub fn text(&self, path: impl AsRef<Path>) -> io::Result<Option<String>> {
        let Some(file) = self.file(path)? else { return Ok(None) };
        let mut bytes = Vec::new();
        if file.take(MAX_TEXT).read_to_end(&mut bytes)? as u64 == MAX_TEXT {
            return Err(ErrorKind::FileTooLarge.into());
        }
        Ok(Some(String::from_utf8_lossy(&bytes).into()))
    }

    /// Every plain file below a folder, in order, relative to the git folder.
    pub fn files(&self, folder: impl Into<PathBuf>) -> io::Result<Vec<PathBuf>> {
        let (mut files, mut folders) = (Vec::new(), vec![folder.into()]);
        while let Some(folder) = folders.pop() {
            let Some(handle) = self.find(&folder)? else { continue };
            if !handle.metadata()?.is_dir() {
                continue;
            }
            for entry in fs::read_dir(fd_path(&handle))? {
                let entry = entry?;
                match entry.file_type()? {
                    kind if kind.is_dir() => folders.push(folder.join(entry.file_name())),
                    kind if kind.is_file() => files.push(folder.join(entry.file_name())),
                    _ => {}
                }
            }
        }
        files.sort();
        Ok(files)
    }
}
