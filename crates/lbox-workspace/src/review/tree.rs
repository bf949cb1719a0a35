//! A folder whose files a box may be changing. No link in it is ever followed.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{
    AtFlags, CWD, Dir, FileType, Mode, OFlags, ResolveFlags, Statx, StatxFlags, StatxTimestamp, fgetxattr,
    openat2, readlinkat, statx,
};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

pub(super) const OPAQUE: &str = "user.overlay.opaque";

#[derive(Debug)]
pub(super) struct Folder(pub OwnedFd);

/// What is known of a name in a folder.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry(pub Statx);

impl Entry {
    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.0.stx_mode.into())
    }

    /// How an overlay says that a name was deleted.
    pub fn is_whiteout(&self) -> bool {
        self.kind() == FileType::CharacterDevice && (self.0.stx_rdev_major, self.0.stx_rdev_minor) == (0, 0)
    }

    pub fn changed(&self) -> i64 {
        nanoseconds(self.0.stx_ctime)
    }
}

fn nanoseconds(time: StatxTimestamp) -> i64 {
    time.tv_sec.saturating_mul(1_000_000_000).saturating_add(time.tv_nsec.into())
}

/// Takes a name that has gone, or has become something else, for one that is not there.
fn if_there<T>(result: Result<T, Errno>) -> io::Result<Option<T>> {
    match result {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
        result => Ok(Some(result?)),
    }
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::empty())?))
    }

    fn open_below(&self, path: &Path, flags: OFlags) -> io::Result<Option<OwnedFd>> {
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        if_there(openat2(&self.0, Path::new(".").join(path), flags | OFlags::CLOEXEC, Mode::empty(), resolve))
    }

    pub fn folder(&self, path: impl AsRef<Path>) -> io::Result<Option<Self>> {
        Ok(self.open_below(path.as_ref(), OFlags::DIRECTORY)?.map(Self))
    }

    /// `None` for anything but a regular file.
    pub fn file(&self, path: impl AsRef<Path>) -> io::Result<Option<File>> {
        let opened = self.open_below(path.as_ref(), OFlags::NONBLOCK | OFlags::NOCTTY)?.map(File::from);
        Ok(opened.filter(|file| file.metadata().is_ok_and(|file| file.is_file())))
    }

    /// A file's bytes or a link's target, up to `limit`.
    pub fn content(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Some(file) = self.file(path)? {
            file.take(limit).read_to_end(&mut bytes)?;
        } else {
            let link = self.open_below(path, OFlags::PATH | OFlags::NOFOLLOW)?.ok_or(Errno::NOENT)?;
            bytes = readlinkat(link, "", bytes)?.into_bytes();
        }
        Ok(bytes)
    }

    pub fn entry(&self, name: &OsStr) -> io::Result<Option<Entry>> {
        let wanted = StatxFlags::BASIC_STATS;
        Ok(if_there(statx(&self.0, name, AtFlags::SYMLINK_NOFOLLOW, wanted))?.map(Entry))
    }

    pub fn entry_at(&self, path: &Path) -> io::Result<Option<Entry>> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(None) };
        self.folder(parent)?.map_or(Ok(None), |parent| parent.entry(name))
    }

    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in Dir::read_from(&self.0)? {
            let Some(entry) = if_there(entry)? else { break };
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." {
                names.push(name.into());
            }
        }
        Ok(names)
    }

    /// Whether this folder of an upper layer hides the one below.
    pub fn is_opaque(&self) -> bool {
        let mut value = [0];
        fgetxattr(&self.0, OPAQUE, &mut value).is_ok() && value == *b"y"
    }
}

pub(super) fn sha256(mut file: impl Read) -> io::Result<String> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hash.finalize())),
            length => hash.update(&buffer[..length]),
        }
    }
}
