//! Takes changes out of the box's layer, so that it sees the host's files again. The box must be stopped.

use std::ffi::OsStr;
use std::path::{Component, Path};
use std::{fs, io};

use lbox_base::{Context, Report, Result};
use lbox_runtime::fs::fd_path;
use rustix::fs::{
    AtFlags, FileType, Mode, RenameFlags, XattrFlags, fchmod, fremovexattr, fsetxattr, fstat, mknodat,
    renameat_with, unlinkat,
};
use rustix::io::Errno;

use super::tree::{Folder, OPAQUE};
use super::{MAIN_REPOSITORY, Review};

/// In the review's folder, for what is on its way into or out of the layer.
const SCRATCH: &str = "scratch";

impl Review {
    /// Drops the changes to exactly these files. Doing it twice does no harm.
    pub fn forget(&self, paths: &[impl AsRef<Path>]) -> Result<()> {
        self.drop_each(paths, false)?;
        self.accept_host(paths)
    }

    /// Drops all that the box did at or below these paths.
    pub fn discard(&self, paths: &[impl AsRef<Path>]) -> Result<()> {
        self.drop_each(paths, true)
    }

    /// Drops everything, the box's `.git` included.
    pub fn discard_all(&self) -> Result<()> {
        let empty = || {
            self.clear_scratch()?;
            fs::create_dir(self.folder.join(SCRATCH))?;
            let folder = Folder::open(&self.folder)?;
            renameat_with(&folder.0, SCRATCH, rustix::fs::CWD, self.upper(), RenameFlags::EXCHANGE)?;
            self.clear_scratch()?;
            if folder.entry(MAIN_REPOSITORY.as_ref())?.is_some() {
                fs::rename(self.folder.join(MAIN_REPOSITORY), self.folder.join(SCRATCH))?;
            }
            self.clear_scratch()
        };
        empty().context("cannot drop the box's changes")
    }

    /// Takes the host's present files for those that the box started from.
    pub fn accept_host(&self, paths: &[impl AsRef<Path>]) -> Result<()> {
        let ((_, host), mut manifest) = (self.sides()?, self.manifest()?);
        for path in paths.iter().map(AsRef::as_ref) {
            let entry = host.entry_at(path).with_context(|| format!("cannot look at {}", path.display()))?;
            manifest.accept(path, entry.filter(|entry| entry.kind() != FileType::Directory).as_ref());
        }
        manifest.write(&self.folder)
    }

    fn drop_each(&self, paths: &[impl AsRef<Path>], whole: bool) -> Result<()> {
        let (upper, host) = self.sides()?;
        // Children first: a folder that took a file's place goes with its last file.
        let mut paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
        paths.sort_by(|one, other| other.cmp(one));
        for path in paths {
            if !path.components().all(|step| matches!(step, Component::Normal(_))) {
                return Err(Report::new(format!("{} is not a path in the workspace", path.display())));
            }
            self.drop_below(&upper, Some(&host), &path.iter().collect::<Vec<_>>(), whole)
                .with_context(|| format!("cannot drop the change to {}", path.display()))?;
        }
        Ok(())
    }

    fn drop_below(
        &self,
        upper: &Folder,
        host: Option<&Folder>,
        steps: &[&OsStr],
        whole: bool,
    ) -> io::Result<()> {
        let Some((&name, rest)) = steps.split_first() else { return Ok(()) };
        let Some(entry) = upper.entry(name)? else { return Ok(()) };
        let is_folder = entry.kind() == FileType::Directory;
        let host = host.map_or(Ok(None), |host| host.folder(name))?;
        match (&host, is_folder) {
            (_, true) if rest.is_empty() && whole => return fs::remove_dir_all(fd_path(&upper.0).join(name)),
            (_, true) => {}
            (_, false) if rest.is_empty() => return Ok(unlinkat(&upper.0, name, AtFlags::empty())?),
            (Some(host), false) if entry.is_whiteout() => self.unfold_deletion(upper, name, host)?,
            (None, false) if entry.is_whiteout() => return Ok(unlinkat(&upper.0, name, AtFlags::empty())?),
            (_, false) => return Ok(()),
        }
        let inner = upper.folder(name)?.ok_or(Errno::NOENT)?;
        if inner.is_opaque() {
            host.iter().try_for_each(|host| hide_one_by_one(&inner, host))?;
            fremovexattr(&inner.0, OPAQUE)?;
        }
        self.drop_below(&inner, host.as_ref(), rest, whole)?;
        match unlinkat(&upper.0, name, AtFlags::REMOVEDIR) {
            Err(Errno::NOTEMPTY | Errno::EXIST) => Ok(()),
            removed => Ok(removed?),
        }
    }

    /// Turns a deleted folder into one whose files are each deleted, in one step.
    fn unfold_deletion(&self, upper: &Folder, name: &OsStr, host: &Folder) -> io::Result<()> {
        self.clear_scratch()?;
        let path = self.folder.join(SCRATCH);
        fs::create_dir(&path)?;
        let scratch = Folder::open(&path)?;
        hide_one_by_one(&scratch, host)?;
        fchmod(&scratch.0, Mode::from_raw_mode(fstat(&host.0)?.st_mode))?;
        renameat_with(rustix::fs::CWD, &path, &upper.0, name, RenameFlags::EXCHANGE)?;
        self.clear_scratch()
    }

    fn clear_scratch(&self) -> io::Result<()> {
        let path = self.folder.join(SCRATCH);
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => fs::remove_dir_all(path),
            Ok(_) => fs::remove_file(path),
            Err(_) => Ok(()),
        }
    }
}

/// Has `upper` hide each of the host's names without being opaque.
fn hide_one_by_one(upper: &Folder, host: &Folder) -> io::Result<()> {
    for name in host.names()? {
        if upper.entry(&name)?.is_none() {
            mknodat(&upper.0, &name, FileType::CharacterDevice, Mode::empty(), 0)?;
        } else if let Some(inner) = upper.folder(&name)? {
            fsetxattr(&inner.0, OPAQUE, b"y", XattrFlags::empty())?;
        }
    }
    Ok(())
}
