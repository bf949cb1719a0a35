//! Turns an overlayfs directory back into a layer's archive. The same files give the same bytes.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use tar::EntryType;

use super::header::{BLOCK, Header};
use crate::error::{Error, Result};
use crate::unpack::{CAPABILITY, IMAGE_ROOT, OPAQUE, WHITEOUT, is_portable};

/// The kernel's limit, for a value and for the list of names.
const MAX_XATTR: usize = 64 << 10;

/// With no `root`, the archive is empty.
pub fn pack(root: Option<&Path>, out: impl Write) -> Result<()> {
    let mut packer =
        Packer { out, first_names: HashMap::new(), pending: Vec::new(), buffer: vec![0; MAX_XATTR] };
    let at = |path: &Path, source| {
        let path = format!("{:.300}", lbox_base::text::one_line(&path.to_string_lossy()));
        Error::Pack { path, source }
    };
    let top = Path::new("");
    if let Some(root) = root {
        packer.queue(root, top).map_err(|error| at(top, error))?;
        while let Some(name) = packer.pending.pop() {
            packer.add(&root.join(&name), &name).map_err(|error| at(&name, error))?;
        }
    }
    packer.out.write_all(&[0; 2 * BLOCK]).map_err(|error| at(top, error))
}

struct Packer<W> {
    out: W,
    /// By inode, for hard links.
    first_names: HashMap<u64, Vec<u8>>,
    /// The next to add is last.
    pending: Vec<PathBuf>,
    buffer: Vec<u8>,
}

impl<W: Write> Packer<W> {
    fn queue(&mut self, folder: &Path, name: &Path) -> io::Result<()> {
        let children = fs::read_dir(folder)?.map(|entry| Ok(name.join(entry?.file_name())));
        let mut children = children.collect::<io::Result<Vec<_>>>()?;
        children.sort();
        self.pending.extend(children.into_iter().rev());
        Ok(())
    }

    fn add(&mut self, path: &Path, name: &Path) -> io::Result<()> {
        let status = fs::symlink_metadata(path)?;
        let (kind, last) = (status.file_type(), name.file_name().unwrap_or_default().as_bytes());
        if last.starts_with(WHITEOUT) {
            return Err(io::Error::new(io::ErrorKind::InvalidFilename, "its name would mean a deletion"));
        }
        if kind.is_char_device() && status.rdev() == 0 {
            return self.mark(name.with_file_name(OsStr::from_bytes(&[WHITEOUT, last].concat())));
        }
        let mut header = describe(name, &status);
        if kind.is_dir() {
            return self.folder(path, name, header);
        }
        if !(kind.is_file() || kind.is_symlink() || kind.is_fifo()) {
            return Ok(());
        }
        if status.nlink() > 1 {
            let first = self.first_names.entry(status.ino()).or_insert_with(|| header.path.clone());
            if *first != header.path {
                return Header { kind: EntryType::Link, link: first.clone(), ..header }.write(&mut self.out);
            }
        }
        if kind.is_symlink() {
            (header.kind, header.link) =
                (EntryType::Symlink, fs::read_link(path)?.into_os_string().into_vec());
        } else if kind.is_fifo() {
            header.kind = EntryType::Fifo;
        } else {
            return self.file(path, Header { size: status.len(), ..header });
        }
        header.write(&mut self.out)
    }

    fn folder(&mut self, path: &Path, name: &Path, mut header: Header) -> io::Result<()> {
        let xattrs = self.xattrs(path)?;
        let is_opaque = xattrs.iter().any(|(name, value)| name == b"user.overlay.opaque" && value == b"y");
        header.path.push(b'/');
        Header { kind: EntryType::Directory, xattrs: portable(xattrs), ..header }.write(&mut self.out)?;
        if is_opaque {
            self.mark(name.join(OsStr::from_bytes(OPAQUE)))?;
        }
        self.queue(path, name)
    }

    fn file(&mut self, path: &Path, header: Header) -> io::Result<()> {
        let size = header.size;
        Header { xattrs: portable(self.xattrs(path)?), ..header }.write(&mut self.out)?;
        if io::copy(&mut File::open(path)?.take(size), &mut self.out)? < size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        super::header::pad(size, &mut self.out)
    }

    fn mark(&mut self, name: PathBuf) -> io::Result<()> {
        Header::of_file(name.into_os_string().into_vec()).write(&mut self.out)
    }

    fn xattrs(&mut self, path: &Path) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let length = rustix::fs::llistxattr(path, &mut self.buffer[..])?;
        let names = self.buffer[..length].split(|byte| *byte == 0);
        let wanted = names.filter(|name| name.starts_with(b"user.") || *name == CAPABILITY);
        let mut names: Vec<_> = wanted.map(<[u8]>::to_vec).collect();
        names.sort();
        let read = |name: Vec<u8>| {
            let length = rustix::fs::lgetxattr(path, name.as_slice(), &mut self.buffer[..])?;
            Ok((name, self.buffer[..length].to_vec()))
        };
        names.into_iter().map(read).collect()
    }
}

fn describe(name: &Path, status: &Metadata) -> Header {
    Header {
        mode: status.mode() & 0o7777,
        uid: status.uid().saturating_sub(IMAGE_ROOT),
        gid: status.gid().saturating_sub(IMAGE_ROOT),
        mtime: status.mtime().try_into().unwrap_or(0),
        ..Header::of_file(name.as_os_str().as_bytes().to_vec())
    }
}

fn portable(xattrs: Vec<(Vec<u8>, Vec<u8>)>) -> Vec<(Vec<u8>, Vec<u8>)> {
    let keep = |(name, value): (Vec<u8>, Vec<u8>)| match name.as_slice() {
        CAPABILITY => Some((name, for_any_root(value)?)),
        other => is_portable(other).then_some((name, value)),
    };
    xattrs.into_iter().filter_map(keep).collect()
}

/// Rewrites a file capability in revision 2, which names no root. One that was set in a nested
/// namespace means nothing in the image, and is dropped.
fn for_any_root(mut capability: Vec<u8>) -> Option<Vec<u8>> {
    if capability.len() == 24 {
        if capability.split_off(20) != IMAGE_ROOT.to_le_bytes() {
            return None;
        }
        capability[3] = 2;
    }
    Some(capability)
}
