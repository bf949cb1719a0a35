//! Changing the owners of a tree in place.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{
    AtFlags, FileType, Gid, Mode, OFlags, Uid, XattrFlags, chmod, chownat, fstat, openat, setxattr,
};
use rustix::io::Errno;

use super::walk::Folder;
use super::{capability, fd_path};

/// A uid and a gid in U0.
pub type Owner = (u32, u32);

/// What happens to setuid and setgid bits, and to capabilities, when a file changes hands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SetId {
    Keep,
    Clear,
}

/// Gives each entry the owner that `new_owner` makes of its present one, and counts the changes.
pub fn change_owners(top: impl AsFd, set_id: SetId, new_owner: &dyn Fn(Owner) -> Owner) -> io::Result<u64> {
    let top = Folder::top(top)?;
    Ok(change(top.fd.as_fd(), set_id, new_owner)? + change_below(&top, set_id, new_owner)?)
}

fn change_below(folder: &Folder, set_id: SetId, new_owner: &dyn Fn(Owner) -> Owner) -> io::Result<u64> {
    let mut changed = 0;
    for name in folder.names()? {
        let entry =
            match openat(&folder.fd, &name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
            {
                Err(Errno::NOENT) => continue,
                entry => entry?,
            };
        changed += change(entry.as_fd(), set_id, new_owner)?;
        match folder.child(&name) {
            Ok(child) => changed += change_below(&child, set_id, new_owner)?,
            // It is no folder, has just gone, or belongs to some other user of the host.
            Err(error)
                if matches!(
                    Errno::from_io_error(&error),
                    Some(Errno::NOTDIR | Errno::LOOP | Errno::NOENT | Errno::ACCESS)
                ) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(changed)
}

fn change(entry: BorrowedFd<'_>, set_id: SetId, new_owner: &dyn Fn(Owner) -> Owner) -> io::Result<u64> {
    let stat = fstat(entry)?;
    let (uid, gid) = new_owner((stat.st_uid, stat.st_gid));
    let keeps = set_id == SetId::Keep && FileType::from_raw_mode(stat.st_mode).is_file();
    let old_capability = keeps.then(|| capability::read(&fd_path(entry))).flatten();
    let new_capability = old_capability.as_ref().map(|value| capability::follow_root(value, new_owner));
    if (uid, gid) == (stat.st_uid, stat.st_gid) && new_capability == old_capability {
        return Ok(0);
    }
    match chownat(entry, "", Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)), AtFlags::EMPTY_PATH) {
        // An owner that U0 does not have reads as 65534, like one that it does. Such a file is not ours.
        Err(Errno::PERM) => return Ok(0),
        changed => changed?,
    }
    let mode = Mode::from_raw_mode(stat.st_mode);
    if keeps && mode.intersects(Mode::SUID | Mode::SGID) {
        chmod(fd_path(entry), mode)?;
    }
    if let Some(value) = new_capability {
        setxattr(fd_path(entry), capability::ATTRIBUTE, &value, XattrFlags::empty())?;
    }
    Ok(1)
}
