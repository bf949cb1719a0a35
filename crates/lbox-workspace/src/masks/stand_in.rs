//! What a box sees in the place of a hidden path.
//!
//! That is an empty file or folder, unless git tracks it. Then it has the size and time that the index
//! names, and cannot be read: git finds it unchanged, or fails to add it, and so commits no loss.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::index::{self, Tracked};

const MAX_FILES_IN_FOLDER: usize = 5000;

#[derive(Debug)]
pub struct StandIns(BTreeMap<PathBuf, Tracked>);

impl StandIns {
    pub fn new(workspace: &Path) -> Self {
        Self(index::tracked(workspace))
    }

    /// Makes it at its own path below `top`, which nobody else can write to.
    pub(super) fn make(&self, hidden: &Path, is_folder: bool, top: &Path) -> io::Result<()> {
        if !is_folder {
            return make_file(&top.join(hidden), self.0.get(hidden));
        }
        fs::create_dir_all(top.join(hidden))?;
        let inside = self.0.range(hidden.to_owned()..).take_while(|(it, _)| it.starts_with(hidden));
        for (path, tracked) in inside.take(MAX_FILES_IN_FOLDER) {
            if path.components().all(|part| matches!(part, Component::Normal(_))) {
                // An index that contradicts itself must not keep the box from starting.
                let _ = make_file(&top.join(path), Some(tracked));
            }
        }
        Ok(())
    }
}

fn make_file(path: &Path, tracked: Option<&Tracked>) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = File::create_new(path)?;
    let Some(tracked) = tracked else { return file.set_permissions(Permissions::from_mode(0o444)) };
    file.set_len(tracked.size.into())?;
    file.set_modified(UNIX_EPOCH + tracked.modified)?;
    file.set_permissions(Permissions::from_mode(if tracked.is_executable { 0o100 } else { 0 }))
}
