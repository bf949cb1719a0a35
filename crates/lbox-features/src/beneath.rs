//! Files of a folder that someone else fills: a project, or an unpacked Feature.
//!
//! The kernel keeps every path inside the folder, even while a running box swaps links in it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use devcontainer_schema::MAX_BYTES;
use rustix::fs::{self, AtFlags, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::error::Error;

#[derive(Debug)]
pub(crate) struct Beneath(pub PathBuf);

impl Beneath {
    /// A regular file, or `None` if there is nothing.
    pub fn file(&self, path: &Path) -> Result<Option<File>, Error> {
        // Without NONBLOCK, a named pipe in the file's place would hold the build for ever.
        let file = match self.open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY) {
            Ok(file) => File::from(file),
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(None),
            Err(Errno::XDEV) => return Err(Error::LeavesProject(self.0.join(path))),
            Err(error) => return Err(self.unreadable(path, error.into())),
        };
        let is_file = file.metadata().map_err(|error| self.unreadable(path, error))?.is_file();
        if is_file { Ok(Some(file)) } else { Err(Error::NotAFile(self.0.join(path))) }
    }

    pub fn read(&self, path: &Path) -> Result<Option<Vec<u8>>, Error> {
        let Some(file) = self.file(path)? else { return Ok(None) };
        let mut bytes = Vec::new();
        file.take(MAX_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| self.unreadable(path, error))?;
        if bytes.len() > MAX_BYTES {
            let cause = format!("it is larger than the limit of {}", lbox_base::text::size(MAX_BYTES as u64));
            return Err(self.unreadable(path, io::Error::other(cause)));
        }
        Ok(Some(bytes))
    }

    pub fn has_folder(&self, path: &Path) -> bool {
        !matches!(self.open(path, OFlags::PATH | OFlags::DIRECTORY), Err(Errno::NOENT))
    }

    /// Replaces a file in one step. A link in its place is replaced too, and not written through.
    pub fn replace(&self, folder: &Path, name: &str, content: &[u8]) -> io::Result<()> {
        let folder = self.open(folder, OFlags::PATH | OFlags::DIRECTORY)?;
        let draft = format!(".{name}.{}", std::process::id());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(fs::openat(&folder, &draft, flags, Mode::from_raw_mode(0o666))?);
        let written =
            file.write_all(content).and_then(|()| Ok(fs::renameat(&folder, &draft, &folder, name)?));
        if written.is_err() {
            let _ = fs::unlinkat(&folder, &draft, AtFlags::empty());
        }
        written
    }

    fn open(&self, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
        let root = fs::open(&self.0, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let (path, inside) = (Path::new(".").join(path), ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS);
        // The kernel gives up on a `..` when anything on the machine is renamed or mounted meanwhile.
        let attempts =
            (0..100).map(|_| fs::openat2(&root, &path, flags | OFlags::CLOEXEC, Mode::empty(), inside));
        attempts.into_iter().find(|opened| !matches!(opened, Err(Errno::AGAIN))).unwrap_or(Err(Errno::AGAIN))
    }

    fn unreadable(&self, path: &Path, source: io::Error) -> Error {
        Error::Read { path: self.0.join(path), source }
    }
}
