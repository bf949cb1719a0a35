//! Two trees that hide paths when an overlay has them above the workspace. Unlike a mount, they go by
//! name, so they hold whatever the host or the box does to the file.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, mknodat};

use super::StandIns;

/// Empty folders that nobody else can write to. Paths are relative to the workspace.
#[derive(Debug)]
pub struct Layers {
    pub whiteouts: PathBuf,
    /// Above the whiteouts, which keep its folders from merging with the real ones.
    pub stand_ins: PathBuf,
}

impl Layers {
    pub fn hide(
        &self,
        workspace: &Path,
        path: &Path,
        is_folder: bool,
        stand_ins: &StandIns,
    ) -> io::Result<()> {
        self.white_out(workspace, path)?;
        copy_parents(workspace, path, &self.stand_ins)?;
        stand_ins.make(path, is_folder, &self.stand_ins)
    }

    pub fn white_out(&self, workspace: &Path, path: &Path) -> io::Result<()> {
        copy_parents(workspace, path, &self.whiteouts)?;
        Ok(mknodat(CWD, self.whiteouts.join(path), FileType::CharacterDevice, Mode::empty(), 0)?)
    }
}

/// Has `layer` show this text in the place of one of the workspace's files.
pub fn cover_file(workspace: &Path, path: &Path, layer: &Path, text: &str) -> io::Result<()> {
    copy_parents(workspace, path, layer)?;
    fs::write(layer.join(path), text)
}

/// An overlay shows the mode and owner of the topmost folder.
fn copy_parents(workspace: &Path, path: &Path, layer: &Path) -> io::Result<()> {
    let parents: Vec<_> = path.ancestors().skip(1).collect();
    for parent in parents.into_iter().rev().filter(|parent| !layer.join(parent).exists()) {
        let (real, copy) = (workspace.join(parent).symlink_metadata()?, layer.join(parent));
        fs::create_dir(&copy)?;
        fs::set_permissions(&copy, real.permissions())?;
        // Another user's id has no number here.
        let _ = chown(&copy, Some(real.uid()), Some(real.gid()));
    }
    Ok(())
}
