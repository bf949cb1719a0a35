//! The paths in the remote user's home that survive a rebuild.
//!
//! They are copied, not mounted: a mounted file could not be replaced by rename, which is how most
//! programs save.

use std::ffi::{CString, OsString};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use lbox_base::text::short_hash;
use lbox_base::{Context, Result};
use lbox_plan::{EditorSettings, MountSource, Plan, VolumeScope};
use lbox_runtime::fs::{Kind, Root, copy_entry, copy_tree};
use lbox_runtime::ids::HOST_USER;
use rustix::fs::{OFlags, readlinkat};

use super::layout::Layout;

const MAX_LINKS: usize = 40;

/// Copies what the previous box wrote at the Plan's `keep_home` into the new one, and what desktop
/// editors installed.
pub(super) fn carry_over(
    plan: &Plan,
    previous: &Path,
    root: &Root,
    home: &str,
    notices: &mut Vec<String>,
) -> Result<()> {
    let Some(old) = Layout::of(previous)? else { return Ok(()) };
    let keeper = Keeper { previous, old_home: old.home.as_ref(), new: root, new_home: home.as_ref() };
    for folder in EditorSettings::SERVER_FOLDERS {
        let is_asked_for = plan.keep_home.iter().any(|path| path == folder);
        // The editor can fetch all of it again, so this must not hold up a rebuild.
        if !is_asked_for && let Err(error) = keeper.keep(keeper.old_home.join(folder)) {
            notices.push(format!("cannot keep ~/{folder}: {error}; delete it if the editor fails to attach"));
        }
    }
    for path in &plan.keep_home {
        let kept = keeper.old_home.join(path);
        let step = || format!("cannot keep ~/{path}");
        if let Some(lost) = keeper.keep(kept.clone()).with_context(step)? {
            notices.push(format!("~/{path} is kept only as a link: {} is not in the home", lost.display()));
        }
        // A new anonymous volume starts with what is copied to its place.
        for mount in &plan.mounts {
            let MountSource::Volume(volume) = &mount.source else { continue };
            let target = keeper.old_home.join(mount.target.strip_prefix("~/").unwrap_or(&mount.target));
            if volume.scope != VolumeScope::Anonymous {
                continue;
            }
            if !volume.seed && (target.starts_with(&kept) || kept.starts_with(&target)) {
                notices.push(format!(
                    "~/{path} is not kept in the volume at {}, which has volume-nocopy",
                    mount.target
                ));
            } else if target.starts_with(&kept) && target != kept {
                keeper.copy(&target, &target).with_context(step)?;
            }
        }
    }
    Ok(())
}

/// Its paths are absolute, as the previous box saw them.
struct Keeper<'a> {
    previous: &'a Path,
    old_home: &'a Path,
    new: &'a Root,
    new_home: &'a Path,
}

impl Keeper<'_> {
    /// Keeps a path and what it links to. Gives a target that is left behind: through a link out of the
    /// home, a box could carry anything into its successor.
    fn keep(&self, mut path: PathBuf) -> io::Result<Option<PathBuf>> {
        for _ in 0..MAX_LINKS {
            let source = self.through_links(&path);
            self.copy(&source, &path)?;
            let Some(target) = self.link_target(&source) else { break };
            if !target.starts_with(self.old_home) || target == self.old_home {
                return Ok(self.open_old(&target, OFlags::PATH).is_ok().then_some(target));
            }
            path = target;
        }
        Ok(None)
    }

    /// Follows the links among a path's parents.
    fn through_links(&self, path: &Path) -> PathBuf {
        let mut path = path.to_owned();
        for _ in 0..MAX_LINKS {
            let follow =
                |parent: &Path| Some(self.link_target(parent)?.join(path.strip_prefix(parent).ok()?));
            let Some(next) = path.ancestors().skip(1).filter_map(follow).last() else { break };
            path = next;
        }
        path
    }

    /// Where the previous box wrote nothing, the new image stands in for the old.
    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW;
        let link = self.open_old(path, flags).or_else(|_| self.new.open_at(self.in_new(path), flags)).ok()?;
        let target = OsString::from_vec(readlinkat(link, "", Vec::new()).ok()?.into_bytes());
        let mut plain = PathBuf::new();
        for part in path.parent()?.join(target).components() {
            match part {
                Component::ParentDir => _ = plain.pop(),
                part => plain.push(part),
            }
        }
        Some(plain)
    }

    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (to, owner) = (self.in_new(to), (HOST_USER, HOST_USER));
        let (Some(from_folder), Some(to_folder), Some(name)) = (from.parent(), to.parent(), from.file_name())
        else {
            return Err(ErrorKind::InvalidInput.into());
        };
        match self.open_old(from, OFlags::PATH | OFlags::NOFOLLOW) {
            // The previous box never wrote there.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(()),
            found if self.volume_at(from).is_some() => {
                copy_tree(found?, self.new.ensure(&to, Kind::Directory)?.0, &|_| Some(owner))
            }
            _ => {
                let folder = self.open_old(from_folder, OFlags::PATH | OFlags::DIRECTORY)?;
                let (destination, _) = self.new.ensure(to_folder, Kind::Directory)?;
                copy_entry(folder, destination, &CString::new(name.as_bytes())?, owner)
            }
        }
    }

    /// Opens a path among the previous box's changes, or in the anonymous volume that covered it.
    fn open_old(&self, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        let in_volume = |target: &Path| Some((self.volume_at(target)?, path.strip_prefix(target).ok()?));
        let (top, rest) =
            path.ancestors().find_map(in_volume).unwrap_or((self.previous.join("changes"), path));
        Root::open(&top)
            .map_err(|report| io::Error::other(report.message))?
            .open_at(Path::new("/").join(rest), flags)
    }

    /// An anonymous volume is named after its target, in either spelling.
    fn volume_at(&self, target: &Path) -> Option<PathBuf> {
        let with_tilde = target.strip_prefix(self.old_home).ok().map(|rest| Path::new("~").join(rest));
        let data = |target: PathBuf| {
            self.previous.join("volumes").join(short_hash(target.as_os_str().as_bytes(), 16)).join("data")
        };
        with_tilde.into_iter().chain([target.into()]).map(data).find(|data| data.is_dir())
    }

    fn in_new(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.old_home).map_or_else(|_| path.into(), |rest| self.new_home.join(rest))
    }
}
