//! Paths inside a root filesystem that may be hostile. None of them resolves to anything outside it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use lbox_base::{Context, Report, Result};
use lbox_sys::{MountChange, change_mount};
use rustix::fs::{
    AtFlags, FileType, Gid, Mode, OFlags, ResolveFlags, Uid, chownat, fstat, mkdirat, mknodat, open, openat,
    openat2, readlinkat, statat, unlinkat,
};
use rustix::io::Errno;

use super::Mount;
use crate::ids::{Account, Accounts};

const MAX_TEXT: u64 = 4 << 20;
const MAX_LINKS: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Directory,
    File,
}

#[derive(Debug)]
pub struct Root {
    dir: OwnedFd,
    path: PathBuf,
}

impl Root {
    pub fn open(path: &Path) -> Result<Self> {
        let dir = open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        Ok(Self { dir: dir.with_context(|| format!("cannot open {}", path.display()))?, path: path.into() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Opens a path as a process whose root this is would.
    pub fn open_at(&self, path: impl AsRef<Path>, flags: OFlags) -> io::Result<OwnedFd> {
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        let attempt = || openat2(&self.dir, path.as_ref(), flags | OFlags::CLOEXEC, Mode::empty(), resolve);
        // The kernel asks for another try when a rename or a mount anywhere raced with a `..`.
        let settled = (0..64).map(|_| attempt()).find(|result| !matches!(result, Err(Errno::AGAIN)));
        Ok(settled.unwrap_or(Err(Errno::AGAIN))?)
    }

    /// Finds a user in this filesystem's `/etc/passwd`.
    pub fn account(&self, spec: &str, extra_groups: &[String]) -> Result<Account> {
        let read = |path| self.read_text(path).unwrap_or_default();
        Accounts::parse(&read("/etc/passwd"), &read("/etc/group")).resolve(spec, extra_groups)
    }

    fn read_text(&self, path: &str) -> io::Result<String> {
        let file = File::from(self.open_at(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?);
        let mut bytes = Vec::new();
        if file.metadata()?.is_file() {
            file.take(MAX_TEXT).read_to_end(&mut bytes)?;
        }
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Opens a path, making whatever is missing, and tells where its symlinks led.
    ///
    /// New entries belong to the owner of the folder they are in, so that a mount under the home
    /// leaves no folder there that its user cannot write.
    pub fn ensure(&self, path: &Path, kind: Kind) -> io::Result<(OwnedFd, PathBuf)> {
        let mut trail: Vec<(OsString, OwnedFd)> = Vec::new();
        let mut ahead = Vec::new();
        push_steps(&mut ahead, path);
        let mut links = 0;
        while let Some(name) = ahead.pop() {
            if name == ".." {
                trail.pop();
                continue;
            }
            let parent = trail.last().map_or(self.dir.as_fd(), |(_, dir)| dir.as_fd());
            let entry = open_or_make(parent, &name, if ahead.is_empty() { kind } else { Kind::Directory })?;
            if !FileType::from_raw_mode(fstat(&entry)?.st_mode).is_symlink() {
                trail.push((name, entry));
                continue;
            }
            links += 1;
            if links > MAX_LINKS {
                return Err(Errno::LOOP.into());
            }
            let target = PathBuf::from(OsString::from_vec(readlinkat(&entry, "", Vec::new())?.into_bytes()));
            if target.is_absolute() {
                trail.clear();
            }
            push_steps(&mut ahead, &target);
        }
        let resolved = Path::new("/").join(trail.iter().map(|(name, _)| name).collect::<PathBuf>());
        Ok((trail.pop().map_or_else(|| self.dir.try_clone(), |(_, entry)| Ok(entry))?, resolved))
    }

    /// Like [`Self::ensure`], but first removes a symlink, or any other wrong file, at the last step.
    pub fn ensure_plain(&self, path: &str, kind: Kind) -> Result<OwnedFd> {
        let replace = || {
            let path = Path::new(path);
            let (parent, _) = self.ensure(path.parent().unwrap_or(path), Kind::Directory)?;
            let name = path.file_name().unwrap_or_default();
            if let Ok(found) = statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW) {
                let found = FileType::from_raw_mode(found.st_mode);
                if !found.is_dir() && (kind == Kind::Directory || !found.is_file()) {
                    unlinkat(&parent, name, AtFlags::empty())?;
                }
            }
            open_or_make(parent.as_fd(), name, kind)
        };
        replace().with_context(|| format!("cannot create {path} in the box"))
    }

    /// Writes a file in a filesystem that lbox itself made.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>, mode: u32) -> Result<()> {
        self.ensure_plain(path, Kind::File)?;
        let write = || {
            let mut file = File::from(self.open_at(path, OFlags::WRONLY | OFlags::NOFOLLOW)?);
            file.write_all(content.as_ref())?;
            Ok::<_, io::Error>(rustix::fs::fchmod(&file, Mode::from_raw_mode(mode))?)
        };
        write().with_context(|| format!("cannot write {path} in the box"))
    }

    /// Mounts on a path of lbox's own, whatever the image has put there.
    pub fn mount_over(&self, target: &str, mount: &Mount) -> Result<()> {
        let step = || format!("cannot mount on {target} in the box");
        let place = self.ensure_plain(target, mount.kind().with_context(step)?)?;
        mount.attach(place).with_context(step)
    }

    /// Mounts on a path that the configuration chose, following the image's symlinks, and tells where.
    pub fn mount(&self, target: &str, mount: &Mount) -> Result<PathBuf> {
        let step = || format!("cannot mount on {target} in the box");
        let (place, resolved) =
            self.ensure(target.as_ref(), mount.kind().with_context(step)?).with_context(step)?;
        let reserved = ["/", "/dev"].iter().any(|path| resolved == Path::new(path))
            || ["/proc", "/sys", "/dev/pts", crate::init::OWN_DIR]
                .iter()
                .any(|path| resolved.starts_with(path));
        if reserved {
            let cause = format!("that is {}, which lbox provides", resolved.display());
            return Err(Report::new(cause).during(step()).or_hint("choose another target"));
        }
        mount.attach(place).with_context(step).map_err(|report| {
            report.or_hint("a folder can only be mounted on a folder, and a file on a file")
        })?;
        Ok(resolved)
    }

    /// Makes the root filesystem read-only, and leaves the mounts on it as they are.
    pub fn make_read_only(&self) -> Result<()> {
        change_mount(self.dir.as_fd(), MountChange::ReadOnly).context("cannot make the root read-only")
    }
}

impl AsFd for Root {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.dir.as_fd()
    }
}

/// Puts the steps of `path` on a stack, so that the first comes off first.
fn push_steps(stack: &mut Vec<OsString>, path: &Path) {
    let steps = path.components().filter(|step| matches!(step, Component::Normal(_) | Component::ParentDir));
    stack.extend(steps.rev().map(|step| step.as_os_str().to_owned()));
}

fn open_or_make(parent: BorrowedFd<'_>, name: &OsStr, kind: Kind) -> io::Result<OwnedFd> {
    let open = || openat(parent, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
    match open() {
        Err(Errno::NOENT) => {}
        found => return Ok(found?),
    }
    match kind {
        Kind::Directory => mkdirat(parent, name, Mode::from_raw_mode(0o755))?,
        Kind::File => mknodat(parent, name, FileType::RegularFile, Mode::from_raw_mode(0o644), 0)?,
    }
    let like = fstat(parent)?;
    let (uid, gid) = (Uid::from_raw(like.st_uid), Gid::from_raw(like.st_gid));
    // In a host folder of a group that U0 does not have, the entry simply stays the host user's.
    let _ = chownat(parent, name, Some(uid), Some(gid), AtFlags::SYMLINK_NOFOLLOW);
    Ok(open()?)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn symlinks_never_lead_out() {
        let outer = tempfile::tempdir().unwrap();
        let inner = outer.path().join("root");
        fs::create_dir(&inner).unwrap();
        symlink("../../up", inner.join("relative")).unwrap();
        symlink("/relative/../top", inner.join("absolute")).unwrap();
        symlink("circle", inner.join("circle")).unwrap();
        let root = Root::open(&inner).unwrap();

        for (path, resolved) in [("/relative/a", "/up/a"), ("absolute/b", "/top/b"), ("/../c", "/c")] {
            assert_eq!(root.ensure(path.as_ref(), Kind::File).unwrap().1, Path::new(resolved));
            assert!(inner.join(&resolved[1..]).is_file());
        }
        assert!(root.ensure("circle/x".as_ref(), Kind::File).is_err());
        assert_eq!(fs::read_dir(outer.path()).unwrap().count(), 1);
    }
}
