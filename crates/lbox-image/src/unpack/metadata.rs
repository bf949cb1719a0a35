//! Owners, modes, times and extended attributes, as the store keeps them.

use std::io;
use std::os::fd::BorrowedFd;

use rustix::fs::{self, AtFlags, Gid, Mode, Timespec, Timestamps, Uid, XattrFlags};

use super::Owners;
use super::archive::Entry;
use super::pax::invalid;

/// The highest id that a box has.
pub const MAX_ID: u32 = 65535;
pub const NOBODY: u32 = 65534;
/// Id 0 of the namespace is the host user, so the image's ids start here.
pub const IMAGE_ROOT: u32 = 1;
pub const CAPABILITY: &[u8] = b"security.capability";

/// Whether an extended attribute is the file's own, and not a mark of overlayfs or of this machine.
pub fn is_portable(name: &[u8]) -> bool {
    name.starts_with(b"user.") && !name.starts_with(b"user.overlay.")
}

pub fn is_remapped(entry: &Entry) -> bool {
    entry.uid.max(entry.gid) > MAX_ID.into()
}

fn owner(uid: u64, gid: u64, owners: Owners) -> (Option<Uid>, Option<Gid>) {
    let (uid, gid) = match owners {
        Owners::Archive => (uid, gid),
        Owners::Fixed(uid, gid) => (uid.into(), gid.into()),
        Owners::Caller => return (None, None),
    };
    let stored = |id| IMAGE_ROOT + u32::try_from(id).ok().filter(|id| *id <= MAX_ID).unwrap_or(NOBODY);
    (Some(Uid::from_raw(stored(uid))), Some(Gid::from_raw(stored(gid))))
}

fn mode(entry: &Entry, owners: Owners) -> Mode {
    Mode::from_raw_mode(match owners {
        Owners::Caller if entry.kind.is_dir() => entry.mode & 0o755 | 0o700,
        Owners::Caller => entry.mode & 0o755 | 0o600,
        _ => entry.mode,
    })
}

pub fn times((seconds, nanoseconds): (i64, u32)) -> Timestamps {
    let time = Timespec { tv_sec: seconds, tv_nsec: nanoseconds.into() };
    Timestamps { last_access: time, last_modification: time }
}

/// For a directory that the archive does not list.
pub fn apply_default(dir: BorrowedFd<'_>, owners: Owners) -> io::Result<()> {
    let (uid, gid) = owner(0, 0, owners);
    fs::fchown(dir, uid, gid)?;
    Ok(fs::fchmod(dir, Mode::from_raw_mode(0o755))?)
}

/// For an open file or directory. The owner goes first, as changing it clears setuid bits and capabilities.
pub fn apply(file: BorrowedFd<'_>, entry: &Entry, owners: Owners) -> io::Result<()> {
    let (uid, gid) = owner(entry.uid, entry.gid, owners);
    fs::fchown(file, uid, gid)?;
    fs::fchmod(file, mode(entry, owners))?;
    for (name, value) in entry.xattrs.iter().filter(|_| owners != Owners::Caller) {
        if name == CAPABILITY && !value.is_empty() {
            fs::fsetxattr(file, CAPABILITY, &for_image_root(value)?, XattrFlags::empty())?;
        } else if is_portable(name) {
            fs::fsetxattr(file, name.as_slice(), value, XattrFlags::empty())?;
        }
    }
    Ok(fs::futimens(file, &times(entry.mtime))?)
}

/// For a symlink or FIFO that was just made, and cannot be opened.
pub fn apply_at(dir: BorrowedFd<'_>, name: &[u8], entry: &Entry, owners: Owners) -> io::Result<()> {
    let (uid, gid) = owner(entry.uid, entry.gid, owners);
    fs::chownat(dir, name, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?;
    if entry.kind.is_fifo() {
        fs::chmodat(dir, name, mode(entry, owners), AtFlags::empty())?;
    }
    Ok(fs::utimensat(dir, name, &times(entry.mtime), AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Rewrites a file capability in revision 3, which names the root whose namespace it counts in.
fn for_image_root(capability: &[u8]) -> io::Result<[u8; 24]> {
    // A little-endian word of flags and revision, then one or two pairs of 32-bit masks.
    let masks = match (capability.get(3), capability.len()) {
        (Some(1), 12) => &capability[4..],
        (Some(2), 20) | (Some(3), 24) => &capability[4..20],
        _ => return Err(invalid("its file capability is malformed")),
    };
    let effective = capability[0] & 1;
    let mut rewritten = [0; 24];
    rewritten[..4].copy_from_slice(&[effective, 0, 0, 3]);
    rewritten[4..][..masks.len()].copy_from_slice(masks);
    rewritten[20..].copy_from_slice(&IMAGE_ROOT.to_le_bytes());
    Ok(rewritten)
}
