//! The owners, modes, times and extended attributes of copies.

use std::ffi::OsStr;
use std::io;
use std::os::fd::BorrowedFd;

use lbox_base::{Report, Result};
use lbox_runtime::fs::{Owner, Root};
use lbox_runtime::ids::{BOX_IDS, stored_id};
use rustix::fs::{
    AtFlags, FileType, Gid, Mode, Stat, Timespec, Timestamps, Uid, XattrFlags, chmodat, chownat, fchmod,
    fchown, fgetxattr, flistxattr, flistxattr_query, fsetxattr, futimens, utimensat,
};

/// The image's root, as U0 sees it.
pub const IMAGE_ROOT: Owner = (stored_id(0), stored_id(0));

/// The stored ids for `user` or `user:group`, by the stage's own accounts.
pub fn find_owner(spec: &str, root: &Root) -> Result<Owner> {
    let (user, group) = spec.split_once(':').unwrap_or((spec, ""));
    let user = if user.is_empty() { "0" } else { user };
    // Unlike in `USER`, a bare number is also the group. And `scratch` has a root group too.
    let group = match group {
        "" if user.parse::<u32>().is_ok() => user,
        "root" => "0",
        group => group,
    };
    let account = root.account(&format!("{user}:{group}"), &[])?;
    if account.uid.max(account.gid) >= BOX_IDS {
        return Err(Report::new(format!("{spec:?} has an id that a box does not have"))
            .or_hint(format!("use ids below {BOX_IDS}")));
    }
    Ok((stored_id(account.uid), stored_id(account.gid)))
}

#[derive(Debug)]
pub struct Metadata {
    pub owner: Owner,
    pub mode: u32,
    /// `None` is now.
    pub modified: Option<Timespec>,
}

impl Metadata {
    /// The owner goes first, since changing it clears setuid bits.
    pub fn apply(&self, file: BorrowedFd<'_>) -> io::Result<()> {
        fchown(file, Some(Uid::from_raw(self.owner.0)), Some(Gid::from_raw(self.owner.1)))?;
        fchmod(file, Mode::from_raw_mode(self.mode))?;
        Ok(self.times().map_or(Ok(()), |times| futimens(file, &times))?)
    }

    /// For a symlink or FIFO that was just made, and cannot be opened.
    pub fn apply_at(&self, folder: BorrowedFd<'_>, name: &OsStr, kind: FileType) -> io::Result<()> {
        let (uid, gid) = (Uid::from_raw(self.owner.0), Gid::from_raw(self.owner.1));
        chownat(folder, name, Some(uid), Some(gid), AtFlags::SYMLINK_NOFOLLOW)?;
        if !kind.is_symlink() {
            chmodat(folder, name, Mode::from_raw_mode(self.mode), AtFlags::empty())?;
        }
        Ok(self.times().map_or(Ok(()), |times| utimensat(folder, name, &times, AtFlags::SYMLINK_NOFOLLOW))?)
    }

    fn times(&self) -> Option<Timestamps> {
        self.modified.map(|time| Timestamps { last_access: time, last_modification: time })
    }
}

pub fn modified(stat: &Stat) -> Timespec {
    Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec.try_into().unwrap_or(0) }
}

/// Copies those that a layer can hold. Call it after the owner is set, which clears capabilities.
pub fn copy_attributes(from: BorrowedFd<'_>, to: BorrowedFd<'_>) -> io::Result<()> {
    let mut names = vec![0; flistxattr_query(from).unwrap_or(0)];
    if names.is_empty() {
        return Ok(());
    }
    let length = flistxattr(from, &mut names[..])?;
    let mut value = vec![0; 1 << 16];
    for name in names[..length].split(|byte| *byte == 0) {
        if name == b"security.capability"
            || (name.starts_with(b"user.") && !name.starts_with(b"user.overlay."))
        {
            let length = fgetxattr(from, name, &mut value[..])?;
            fsetxattr(to, name, &value[..length], XattrFlags::empty())?;
        }
    }
    Ok(())
}
