//! Writing what a source named into the step's root.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;

use lbox_base::{Report, Result};
use lbox_recipe::Copy;
use lbox_runtime::fs::{Owner, Root};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, linkat, mknodat, symlinkat};

use super::destination::{Destination, Folder};
use super::metadata::{IMAGE_ROOT, Metadata, copy_attributes, find_owner, modified};
use super::mode::ModeChange;
use crate::context::{Entry, Files, Found, Hashing, beneath};

#[derive(Debug)]
pub struct Writer<'a> {
    pub(super) destination: Destination<'a>,
    /// From `--chown`.
    pub(super) owner: Option<Owner>,
    mode: ModeChange,
}

/// Where the first copy of each hard-linked file went.
type Linked = HashMap<(u64, u64), PathBuf>;

impl<'a> Writer<'a> {
    pub fn plain(root: &'a Root) -> Self {
        let destination = Destination { root, owner: IMAGE_ROOT, replaces: false };
        Self { destination, owner: None, mode: ModeChange::default() }
    }

    pub fn new(copy: &Copy, root: &'a Root) -> Result<Self> {
        let find = |spec| find_owner(spec, root).map_err(|report| report.during(format!("--chown={spec}")));
        let owner = copy.owner.as_deref().map(find).transpose()?;
        let mode = copy.mode.as_deref().map(ModeChange::parse).transpose()?.unwrap_or_default();
        let destination = Destination { root, owner: owner.unwrap_or(IMAGE_ROOT), replaces: copy.link };
        Ok(Self { destination, owner, mode })
    }

    /// Copies a file, or a folder's content. What is not from an image has its files' hashes noted.
    pub fn place(&self, files: &Files, found: &mut Found, path: &str) -> Result<()> {
        if found.is_folder() {
            let top = self.destination.folder(path.as_ref()).map_err(|error| cannot_write(path, &error))?;
            return self.fill(files, &top, &mut found.entries[1..], &mut Linked::new());
        }
        let place = self.destination.for_file(path, &found.name);
        let (folder, name) = place.map_err(|error| cannot_write(path, &error))?;
        self.leaf(files, &mut found.entries[0], &folder, &name, &mut Linked::new())
    }

    /// Writes a heredoc.
    pub fn place_text(&self, name: &str, text: &str, path: &str) -> Result<()> {
        let write = || {
            let plain_name = std::path::Path::new(name).file_name().ok_or(io::ErrorKind::InvalidFilename)?;
            let (folder, name) = self.destination.for_file(path, plain_name)?;
            let mut file = folder.create_file(&name)?;
            file.write_all(text.as_bytes())?;
            let mode = self.mode.apply(0o644, false);
            Metadata { owner: self.destination.owner, mode, modified: None }.apply(file.as_fd())
        };
        write().map_err(|error| cannot_write(path, &error))
    }

    /// Like [`Self::place`], for a file that is already being read.
    pub(super) fn place_content(
        &self,
        files: &Files,
        found: &Found,
        content: impl Read,
        path: &str,
    ) -> Result<()> {
        let write = || {
            let (folder, name) = self.destination.for_file(path, &found.name)?;
            let copy = write_file(&folder, &name, content)?;
            self.metadata(files, &found.entries[0]).apply(copy.as_fd())
        };
        write().map_err(|error| cannot_write(path, &error))
    }

    fn fill(
        &self,
        files: &Files,
        folder: &Folder,
        mut entries: &mut [Entry],
        linked: &mut Linked,
    ) -> Result<()> {
        while let Some((entry, rest)) = entries.split_first_mut() {
            let held = rest.iter().take_while(|next| next.depth > entry.depth).count();
            let (inside, after) = rest.split_at_mut(held);
            entries = after;
            let name = entry.name().to_owned();
            if !entry.kind().is_dir() {
                self.leaf(files, entry, folder, &name, linked)?;
                continue;
            }
            let (inner, is_new) =
                self.destination.child(folder, &name).map_err(|error| cannot_copy(entry, &error))?;
            self.fill(files, &inner, inside, linked)?;
            // A folder that a symlink led to is not the one that was copied.
            if is_new || (!entry.is_on_the_way && inner.real == folder.real.join(&name)) {
                self.describe_folder(files, entry, &inner).map_err(|error| cannot_copy(entry, &error))?;
            }
        }
        Ok(())
    }

    fn describe_folder(&self, files: &Files, entry: &Entry, folder: &Folder) -> io::Result<()> {
        self.metadata(files, entry).apply(folder.fd.as_fd())?;
        if files.is_image {
            let source = beneath::open(files.top.as_fd(), &entry.real, OFlags::DIRECTORY)?;
            copy_attributes(source.as_fd(), folder.fd.as_fd())?;
        }
        Ok(())
    }

    fn leaf(
        &self,
        files: &Files,
        entry: &mut Entry,
        folder: &Folder,
        name: &OsStr,
        linked: &mut Linked,
    ) -> Result<()> {
        let written = if let Some(first) = entry.hard_link().and_then(|inode| linked.get(&inode)) {
            folder.replace(name, |at| linkat(self.destination.root, first, at, name, AtFlags::empty()))
        } else if entry.kind().is_file() {
            linked.extend(entry.hard_link().map(|inode| (inode, folder.real.join(name))));
            self.file(files, files.open(entry)?, entry, folder, name)
        } else {
            let made = folder.replace(name, |at| match &entry.link {
                Some(target) => symlinkat(target, at, name),
                None => mknodat(at, name, FileType::Fifo, Mode::empty(), 0),
            });
            made.and_then(|()| self.metadata(files, entry).apply_at(folder.fd.as_fd(), name, entry.kind()))
        };
        written.map_err(|error| cannot_copy(entry, &error))
    }

    fn file(
        &self,
        files: &Files,
        mut source: File,
        entry: &mut Entry,
        folder: &Folder,
        name: &OsStr,
    ) -> io::Result<()> {
        let metadata = self.metadata(files, entry);
        if files.is_image {
            let mut copy = folder.create_file(name)?;
            io::copy(&mut source, &mut copy)?;
            metadata.apply(copy.as_fd())?;
            return copy_attributes(source.as_fd(), copy.as_fd());
        }
        let mut content = Hashing::new(source, entry);
        let copy = write_file(folder, name, &mut content)?;
        entry.content = Some(content.finish()?);
        metadata.apply(copy.as_fd())
    }

    fn metadata(&self, files: &Files, entry: &Entry) -> Metadata {
        let stat = &entry.stat;
        let own = if files.is_image { (stat.st_uid, stat.st_gid) } else { IMAGE_ROOT };
        let mode = self.mode.apply(stat.st_mode, entry.kind().is_dir());
        Metadata { owner: self.owner.unwrap_or(own), mode, modified: Some(modified(stat)) }
    }
}

fn write_file(folder: &Folder, name: &OsStr, content: impl Read) -> io::Result<File> {
    let mut file = folder.create_file(name)?;
    io::copy(&mut BufReader::with_capacity(1 << 16, content), &mut file)?;
    Ok(file)
}

pub(super) fn cannot_write(path: &str, error: &io::Error) -> Report {
    with_hint(Report::new(format!("cannot create {path}: {error}")), error)
}

fn cannot_copy(entry: &Entry, error: &io::Error) -> Report {
    with_hint(Report::new(format!("cannot copy {:?}: {error}", entry.real)), error)
}

fn with_hint(report: Report, error: &io::Error) -> Report {
    report.or_hint(match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some disk space, and build again",
        _ => "choose another destination, or remove what is in the way in an earlier step",
    })
}
