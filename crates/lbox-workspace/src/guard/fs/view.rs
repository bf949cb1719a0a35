//! The git folder as the box sees it: each request, in terms of nodes, handles and stores.

use std::ffi::OsStr;
use std::fs::{File, FileTimes, Metadata};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fuser::{FileAttr, FileHandle, FopenFlags, INodeNo};
use rustix::fs::{OFlags, RenameFlags};
use rustix::io::Errno;

use super::cache::{self, Stamp};
use super::handles::Handles;
use super::nodes::{Identity, Nodes};
use super::stores::{Listing, Stores, is_absent, permissions};

/// Keeps a node smaller than the kernel's own record of it.
const MAX_PATH: usize = 1024;

/// A name in a folder.
pub type Name<'a> = (INodeNo, &'a OsStr);

#[derive(Debug)]
pub struct Entry {
    pub attributes: FileAttr,
    pub attribute_lifetime: Duration,
    pub name_lifetime: Duration,
}

#[derive(Debug)]
pub struct Changes {
    pub mode: Option<u32>,
    pub size: Option<u64>,
    pub times: Option<FileTimes>,
}

#[derive(Debug)]
pub struct View {
    pub stores: Stores,
    pub nodes: Nodes,
    pub handles: Handles,
}

impl View {
    pub fn look_up(&mut self, name: Name<'_>) -> io::Result<Entry> {
        let path = self.path(name)?;
        match self.stores.metadata(&path) {
            Ok(metadata) => self.enter(name, &metadata),
            Err(error) if is_absent(&error) && !cache::name_lifetime(&path, false).is_zero() => {
                // Node 0 says "nothing", in a way that the kernel can remember.
                let entry = describe(INodeNo(0), &path, &self.stores.metadata("".as_ref())?)?;
                Ok(Entry { name_lifetime: cache::name_lifetime(&path, false), ..entry })
            }
            Err(error) => Err(error),
        }
    }

    pub fn attributes(&mut self, number: INodeNo) -> io::Result<Entry> {
        let node = self.nodes.get(number)?;
        let path = node.path.clone();
        let metadata =
            self.handles.any_file(number).map_or_else(|| self.stores.metadata(&path), File::metadata)?;
        if !node.identity.is_same_kind(Identity::of(&metadata)) {
            return Err(Errno::STALE.into());
        }
        describe(number, &path, &metadata)
    }

    pub fn change(
        &mut self,
        number: INodeNo,
        handle: Option<FileHandle>,
        changes: &Changes,
    ) -> io::Result<Entry> {
        let path = &self.nodes.get(number)?.path;
        let open = |flags| self.stores.open(path, flags, 0);
        match (changes.size, handle) {
            (Some(size), Some(handle)) => self.handles.file(number, handle)?.set_len(size)?,
            (Some(size), None) => open(OFlags::WRONLY)?.set_len(size)?,
            (None, _) => {}
        }
        // A link cannot be opened. `cp -a` and `tar` set its times, which nothing reads.
        let is_link = || self.stores.metadata(path).is_ok_and(|found| found.is_symlink());
        if changes.mode.is_some() || (changes.times.is_some() && !is_link()) {
            let file = self.handles.any_file(number).map_or_else(|| open(OFlags::RDONLY), File::try_clone)?;
            if let Some(mode) = changes.mode {
                rustix::fs::fchmod(&file, permissions(mode, file.metadata()?.is_dir())?)?;
            }
            changes.times.map_or(Ok(()), |times| file.set_times(times))?;
        }
        self.attributes(number)
    }

    pub fn read_link(&mut self, number: INodeNo) -> io::Result<Vec<u8>> {
        self.stores.read_link(&self.nodes.get(number)?.path)
    }

    pub fn open(&mut self, number: INodeNo, flags: OFlags) -> io::Result<(FileHandle, FopenFlags)> {
        let handle = self.handles.reserve()?;
        let node = self.nodes.get(number)?;
        let file = self.stores.open(&node.path, flags - OFlags::CREATE - OFlags::EXCL, 0)?;
        let metadata = file.metadata()?;
        let identity = Identity::of(&metadata);
        // The host may have replaced it since the lookup. Two files must never share a node's pages, and
        // this error makes the kernel look again.
        let is_in_use = self.handles.any_file(number).is_some();
        if identity != node.identity && (is_in_use || !identity.is_same_kind(node.identity)) {
            return Err(Errno::STALE.into());
        }
        let stamp = Stamp::of(&metadata);
        let mut manner = manner(flags);
        manner.set(FopenFlags::FOPEN_KEEP_CACHE, stamp.is_some() && stamp == node.cached);
        (node.identity, node.cached) = (identity, stamp);
        self.handles.keep_file(number, handle, file);
        Ok((handle, manner))
    }

    pub fn create(
        &mut self,
        name: Name<'_>,
        flags: OFlags,
        mode: u32,
    ) -> io::Result<(Entry, FileHandle, FopenFlags)> {
        let (handle, path) = (self.handles.reserve()?, self.path(name)?);
        let file = self.stores.open(&path, flags | OFlags::CREATE, mode)?;
        let entry = self.enter(name, &file.metadata()?)?;
        self.handles.keep_file(entry.attributes.ino, handle, file);
        Ok((entry, handle, manner(flags)))
    }

    pub fn read(&self, number: INodeNo, handle: FileHandle, offset: u64, size: u32) -> io::Result<Vec<u8>> {
        let file = self.handles.file(number, handle)?;
        let (mut data, mut filled) = (vec![0; size as usize], 0);
        // The kernel takes a short answer for the end of the file.
        while filled < data.len() {
            match file.read_at(&mut data[filled..], offset + filled as u64)? {
                0 => break,
                count => filled += count,
            }
        }
        data.truncate(filled);
        Ok(data)
    }

    /// The folder as it was when the reader was at its start.
    pub fn list(&mut self, number: INodeNo, handle: FileHandle, is_at_start: bool) -> io::Result<&Listing> {
        if is_at_start || self.handles.listing(number, handle).is_none() {
            let dots = [".", ".."].map(|name| (name.into(), rustix::fs::FileType::Directory));
            let entries = self.stores.list(&self.nodes.get(number)?.path)?;
            self.handles.keep_listing(number, handle, dots.into_iter().chain(entries).collect())?;
        }
        Ok(self.handles.listing(number, handle).ok_or(Errno::BADF)?)
    }

    pub fn sync_folder(&mut self, number: INodeNo) -> io::Result<()> {
        self.stores.open(&self.nodes.get(number)?.path, OFlags::RDONLY, 0)?.sync_all()
    }

    pub fn make_folder(&mut self, name: Name<'_>, mode: u32) -> io::Result<Entry> {
        let path = self.path(name)?;
        self.stores.make_folder(&path, mode)?;
        self.enter(name, &self.stores.metadata(&path)?)
    }

    pub fn make_symlink(&mut self, name: Name<'_>, target: &Path) -> io::Result<Entry> {
        let path = self.path(name)?;
        self.stores.make_symlink(&path, target)?;
        self.enter(name, &self.stores.metadata(&path)?)
    }

    pub fn link(&mut self, number: INodeNo, name: Name<'_>) -> io::Result<Entry> {
        let (from, to) = (self.nodes.get(number)?.path.clone(), self.path(name)?);
        // Taken first, since the host may pack a new object away at once.
        let metadata = self.stores.metadata(&from)?;
        self.stores.link(&from, &to)?;
        self.enter(name, &metadata)
    }

    pub fn remove(&mut self, name: Name<'_>, is_folder: bool) -> io::Result<()> {
        let path = self.path(name)?;
        if is_folder { self.stores.remove_folder(&path) } else { self.stores.remove_file(&path) }?;
        self.nodes.removed(&path);
        Ok(())
    }

    pub fn rename(&mut self, from: Name<'_>, to: Name<'_>, flags: RenameFlags) -> io::Result<()> {
        let (from, to) = (self.path(from)?, self.path(to)?);
        self.stores.rename(&from, &to, flags)?;
        self.nodes.moved(&from, &to);
        Ok(())
    }

    fn path(&mut self, (folder, name): Name<'_>) -> io::Result<PathBuf> {
        let path = self.nodes.get(folder)?.path.join(name);
        if path.file_name() != Some(name) {
            return Err(Errno::INVAL.into());
        }
        if path.as_os_str().len() > MAX_PATH { Err(Errno::NAMETOOLONG.into()) } else { Ok(path) }
    }

    fn enter(&mut self, name: Name<'_>, metadata: &Metadata) -> io::Result<Entry> {
        let path = self.path(name)?;
        let mut entry = describe(INodeNo(0), &path, metadata)?;
        entry.attributes.ino = self.nodes.remember(&path, Identity::of(metadata));
        Ok(entry)
    }
}

fn describe(ino: INodeNo, path: &Path, metadata: &Metadata) -> io::Result<Entry> {
    let attributes = FileAttr::try_from(metadata)?;
    // A folder's count would leave out the other store, and 1 tells `find` not to rely on it.
    let nlink = if metadata.is_dir() { 1 } else { attributes.nlink };
    Ok(Entry {
        attributes: FileAttr { ino, nlink, ..attributes },
        attribute_lifetime: cache::attribute_lifetime(path, metadata),
        name_lifetime: cache::name_lifetime(path, true),
    })
}

/// Past the kernel's pages, a line is added to a reflog in one piece, and at the file's true end.
fn manner(flags: OFlags) -> FopenFlags {
    let mut manner = FopenFlags::FOPEN_NOFLUSH;
    manner.set(FopenFlags::FOPEN_DIRECT_IO, flags.intersects(OFlags::WRONLY | OFlags::APPEND));
    manner
}
