//! The file operations that take more than one call.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, lchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::wire::Attributes;

pub fn open(path: &Path, asked: u32, attributes: &Attributes) -> io::Result<File> {
    let access = [OFlags::RDONLY, OFlags::RDONLY, OFlags::WRONLY, OFlags::RDWR][asked as usize & 3];
    let others = [(4, OFlags::APPEND), (8, OFlags::CREATE), (16, OFlags::TRUNC), (32, OFlags::EXCL)];
    let others: OFlags =
        others.into_iter().filter(|(bit, _)| asked & bit != 0).map(|(_, flag)| flag).collect();
    let mode = Mode::from_raw_mode(attributes.mode.unwrap_or(0o666));
    Ok(rustix::fs::open(path, access | others | OFlags::CLOEXEC | OFlags::NOCTTY, mode)?.into())
}

/// The owner goes before the mode, since a change of owner clears the set-id bits.
pub fn change(path: &Path, wanted: &Attributes, follow: bool) -> io::Result<()> {
    let is_link = !follow && path.is_symlink();
    if is_link && (wanted.size.is_some() || wanted.mode.is_some()) {
        return Err(ErrorKind::Unsupported.into());
    }
    if let Some(size) = wanted.size {
        File::options().write(true).open(path)?.set_len(size)?;
    }
    if let Some((uid, gid)) = wanted.owner {
        if is_link { lchown(path, Some(uid), Some(gid)) } else { chown(path, Some(uid), Some(gid)) }?;
    }
    if let Some(mode) = wanted.mode {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    let flags = if is_link { AtFlags::SYMLINK_NOFOLLOW } else { AtFlags::empty() };
    Ok(times(wanted).map_or(Ok(()), |times| rustix::fs::utimensat(CWD, path, &times, flags))?)
}

pub fn change_open(file: &File, wanted: &Attributes) -> io::Result<()> {
    wanted.size.map_or(Ok(()), |size| file.set_len(size))?;
    wanted.owner.map_or(Ok(()), |(uid, gid)| std::os::unix::fs::fchown(file, Some(uid), Some(gid)))?;
    wanted.mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))?;
    Ok(times(wanted).map_or(Ok(()), |times| rustix::fs::futimens(file, &times))?)
}

fn times(wanted: &Attributes) -> Option<Timestamps> {
    let at = |seconds: u32| Timespec { tv_sec: seconds.into(), tv_nsec: 0 };
    wanted.times.map(|(access, change)| Timestamps { last_access: at(access), last_modification: at(change) })
}

/// The protocol's own rename, which replaces nothing.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // Some filesystems lack the flag.
        Err(Errno::INVAL) if to.symlink_metadata().is_err() => fs::rename(from, to),
        renamed => Ok(renamed?),
    }
}

/// The last component need not exist: `scp -r` asks for the folder that it is about to make.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let path = Path::new(".").join(path);
    path.canonicalize().or_else(|error| match (error.kind(), path.parent(), path.file_name()) {
        (ErrorKind::NotFound, Some(parent), Some(name)) => Ok(parent.canonicalize()?.join(name)),
        _ => Err(error),
    })
}

pub fn expand_home(path: &Path) -> PathBuf {
    let home = std::env::var_os("HOME").map(PathBuf::from);
    path.strip_prefix("~").ok().zip(home).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// A line of `ls -ln`, which clients show as it is.
pub fn long_name(name: &Path, file: &Metadata) -> Vec<u8> {
    let kind = match FileType::from_raw_mode(file.mode()) {
        FileType::Directory => 'd',
        FileType::Symlink => 'l',
        FileType::Fifo => 'p',
        FileType::Socket => 's',
        FileType::CharacterDevice => 'c',
        FileType::BlockDevice => 'b',
        _ => '-',
    };
    let letter = |(index, letter)| if file.mode() & (0o400_u32 >> index) == 0 { '-' } else { letter };
    let access: String = "rwxrwxrwx".char_indices().map(letter).collect();
    let changed = UNIX_EPOCH + Duration::from_secs(super::wire::saturated(file.mtime().max(0)).into());
    let changed = humantime::format_rfc3339_seconds(changed).to_string().replace('T', " ");
    let (links, uid, gid, size) = (file.nlink(), file.uid(), file.gid(), file.size());
    let start = format!("{kind}{access} {links:4} {uid:<8} {gid:<8} {size:8} {changed:.16} ");
    [start.as_bytes(), name.as_os_str().as_bytes()].concat()
}
