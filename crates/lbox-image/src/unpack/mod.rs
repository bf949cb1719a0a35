//! Turns a layer's archive into an overlayfs lower directory.
//!
//! The caller is root in its namespace, so a directory's mode never stands in the way of filling it.

mod archive;
mod cursor;
mod metadata;
mod pax;
mod plain;

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use archive::{Archive, Entry, truncated};
use cursor::Cursor;
pub use metadata::{CAPABILITY, IMAGE_ROOT, MAX_ID, NOBODY, apply_default, is_portable};
use pax::invalid;
use plain::Plain;
pub use plain::{Owners, unpack_archive};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;
use tar::EntryType;

use crate::error::{Error, Result};
use crate::store::LayerRecord;

pub const WHITEOUT: &[u8] = b".wh.";
pub const OPAQUE: &[u8] = b".wh..wh..opq";
/// The bookkeeping of AUFS, found in old images.
const AUFS: &[u8] = b".wh..wh.";
/// Empty files cost an archive next to nothing, and the disk an inode each.
const MAX_ENTRIES: u64 = 1 << 22;

/// Unpacks a layer into the empty directory `root`, or with `plain`, any archive into any directory.
pub fn unpack(stream: impl BufRead, root: &Path, plain: Option<Plain>) -> Result<LayerRecord> {
    let in_store = |source| Error::Store { path: root.to_owned(), source };
    let mut archive = Archive::new(stream);
    let (owners, is_layer) = (plain.map_or(Owners::Archive, |plain| plain.owners), plain.is_none());
    let cursor = Cursor::new(root, owners, is_layer).map_err(in_store)?;
    let mut tree = Tree { cursor, owners, is_layer, record: LayerRecord::default() };
    let most = plain.map_or(MAX_ENTRIES, |plain| (plain.limit / 4096).clamp(1024, MAX_ENTRIES));
    let (mut size, mut count) = (0u64, 0);
    while let Some(entry) = archive.next().map_err(|error| Error::Corrupt(error.to_string()))? {
        (size, count) = (size.saturating_add(entry.size), count + 1);
        if count > most {
            return Err(Error::TooManyEntries(most));
        }
        if let Some(Plain { limit, .. }) = plain.filter(|plain| size > plain.limit) {
            return Err(Error::TooLarge { what: "archive", limit });
        }
        tree.add(&entry, archive.data()).map_err(|source| blame(&entry, source))?;
    }
    tree.cursor.finish().map_err(in_store)?;
    Ok(tree.record)
}

fn blame(entry: &Entry, source: io::Error) -> Error {
    let name = String::from_utf8_lossy(&entry.path);
    let path =
        format!("{:.300}", lbox_base::text::one_line(name.trim_start_matches("./").trim_start_matches('/')));
    match source.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::InvalidFilename | io::ErrorKind::FileTooLarge => {
            Error::Corrupt(format!("/{path}: {source}"))
        }
        _ => Error::Unpack { path, source },
    }
}

struct Tree {
    cursor: Cursor,
    owners: Owners,
    is_layer: bool,
    record: LayerRecord,
}

impl Tree {
    fn add(&mut self, entry: &Entry, data: &mut impl BufRead) -> io::Result<()> {
        let path = components(&entry.path)?;
        let is_device = entry.kind.is_character_special() || entry.kind.is_block_special();
        let Some((&name, parent)) = path.split_last() else {
            self.cursor.go_to(&[])?;
            return match entry.kind {
                EntryType::Directory if self.is_layer => self.describe_dir(entry),
                EntryType::Directory => Ok(()),
                _ => Err(invalid("it is not a directory")),
            };
        };
        if self.is_layer && path.iter().any(|name| name.starts_with(AUFS) && *name != OPAQUE) {
            return Ok(());
        }
        self.cursor.go_to(parent)?;
        if let Some(hidden) = name.strip_prefix(WHITEOUT).filter(|_| self.is_layer) {
            return if name == OPAQUE { self.opaque() } else { self.whiteout(hidden) };
        }
        self.record.remapped += u64::from(metadata::is_remapped(entry) && !is_device);
        match entry.kind {
            _ if is_device => Ok(()),
            EntryType::Regular => self.file(name, entry, data),
            EntryType::Directory => self.cursor.enter_new(name).and_then(|()| self.describe_dir(entry)),
            EntryType::Link => self.hard_link(parent, name, &entry.link),
            EntryType::Symlink => self.symlink(name, entry),
            // Whoever opened it on the host would wait for ever.
            EntryType::Fifo if self.owners == Owners::Caller => Ok(()),
            EntryType::Fifo => {
                self.cursor.replace(name, |dir| fs::mknodat(dir, name, FileType::Fifo, Mode::empty(), 0))?;
                metadata::apply_at(self.cursor.dir(), name, entry, self.owners)
            }
            _ => Err(invalid("it is of an unknown type")),
        }
    }

    fn describe_dir(&mut self, entry: &Entry) -> io::Result<()> {
        self.cursor.keep_mtime(entry.mtime);
        metadata::apply(self.cursor.dir(), entry, self.owners)
    }

    fn file(&mut self, name: &[u8], entry: &Entry, data: &mut impl BufRead) -> io::Result<()> {
        // With EXCL, a symlink or hard link in this place is replaced and not written through.
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = File::from(self.cursor.replace(name, |dir| fs::openat(dir, name, flags, Mode::RUSR))?);
        write_data(&file, entry, data)?;
        self.record.size += entry.extents.iter().map(|(_, length)| length).sum::<u64>();
        metadata::apply(file.as_fd(), entry, self.owners)
    }

    fn symlink(&mut self, name: &[u8], entry: &Entry) -> io::Result<()> {
        if entry.link.is_empty() || entry.link.contains(&0) {
            return Err(invalid("its target is not a path"));
        }
        self.cursor.replace(name, |dir| fs::symlinkat(entry.link.as_slice(), dir, name))?;
        metadata::apply_at(self.cursor.dir(), name, entry, self.owners)
    }

    fn hard_link(&mut self, parent: &[&[u8]], name: &[u8], target: &[u8]) -> io::Result<()> {
        let missing = || invalid("it is a hard link to no file of this layer");
        let target = components(target)?;
        let (&target_name, target_parent) = target.split_last().ok_or_else(missing)?;
        self.cursor.go_to(target_parent)?;
        self.cursor.kind_of(target_name)?.filter(|kind| !kind.is_dir()).ok_or_else(missing)?;
        if (target_parent, target_name) == (parent, name) {
            return Ok(());
        }
        let from = self.cursor.dir().try_clone_to_owned()?;
        self.cursor.go_to(parent)?;
        match self.cursor.replace(name, |dir| fs::linkat(&from, target_name, dir, name, AtFlags::empty())) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(missing()),
            linked => linked,
        }
    }

    fn opaque(&mut self) -> io::Result<()> {
        self.record.hides_lower |= self.cursor.is_at_root();
        self.cursor.make_opaque()
    }

    /// A whiteout hides what lower layers have under that name, never what this layer has.
    fn whiteout(&mut self, name: &[u8]) -> io::Result<()> {
        if matches!(name, b"" | b"." | b"..") {
            return Err(invalid("it is a whiteout of no file"));
        }
        match fs::mknodat(self.cursor.dir(), name, FileType::CharacterDevice, Mode::empty(), 0) {
            Err(Errno::EXIST) if self.cursor.kind_of(name)? == Some(FileType::Directory) => {
                self.cursor.enter_new(name)?;
                self.cursor.make_opaque()
            }
            Ok(()) | Err(Errno::EXIST) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// An absolute name starts at the layer's root, like any other.
fn components(path: &[u8]) -> io::Result<Vec<&[u8]>> {
    let names: Vec<_> =
        path.split(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b".")).collect();
    if names.iter().any(|name| *name == b".." || name.contains(&0)) {
        return Err(invalid("it names a path with `..` or a NUL byte"));
    }
    Ok(names)
}

/// Writes straight from the stream's buffer, and leaves a hole for each piece that is all zeros.
fn write_data(file: &File, entry: &Entry, data: &mut impl BufRead) -> io::Result<()> {
    if i64::try_from(entry.size).is_err() {
        return Err(invalid("it is too large"));
    }
    let mut written_to = 0;
    for &(start, length) in &entry.extents {
        let (mut run, mut offset) = (data.by_ref().take(length), start);
        while run.limit() > 0 {
            let piece = Some(run.fill_buf()?).filter(|piece| !piece.is_empty()).ok_or_else(truncated)?;
            let count = piece.len();
            if piece.iter().any(|byte| *byte != 0) {
                file.write_all_at(piece, offset)?;
                written_to = offset + count as u64;
            }
            offset += count as u64;
            run.consume(count);
        }
    }
    if written_to < entry.size { file.set_len(entry.size) } else { Ok(()) }
}
