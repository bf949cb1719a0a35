//! Giving a box to the folder that its project was moved to. Each step can be done twice.

use std::fs;
use std::path::Path;

use lbox_base::{Context, Move, Result};
use lbox_plan::{Volume, VolumeScope};
use lbox_workspace::review::Review;

use super::{BoxDir, Record, names_in};

impl BoxDir {
    /// For a volume whose name is made from the project's folder. The box must be stopped.
    pub fn rename_volume(&self, generation: u64, old: &Volume, new: &Volume) -> Result<()> {
        let folder = match old.scope {
            VolumeScope::Anonymous => self.anonymous_volumes(generation),
            VolumeScope::Sibling => self.sibling_volumes(),
            VolumeScope::Project => self.project_volumes(),
            VolumeScope::Home | VolumeScope::Shared => return Ok(()),
        };
        rename(&folder.join(&old.name), &folder.join(&new.name))
    }

    /// Moves the named volumes of all the project's boxes, removed ones included.
    pub fn move_volumes(&self, to: &Self) -> Result<()> {
        for id in names_in(&self.data.join("volumes"))? {
            let old = Self { data: self.data.clone(), id };
            if old.project_id() == self.project_id() {
                rename(&old.project_volumes(), &to.labelled(old.label()).project_volumes())?;
            }
        }
        Ok(())
    }

    /// `record` names the new folder. Until the last step, the box is still found under its old id.
    /// Hold both boxes' locks.
    pub fn move_to(&self, to: &Self, record: &Record, moved: &Move) -> Result<()> {
        for (old, new) in moved.folders() {
            rename(&self.git_store(&old.join(".git")), &self.git_store(&new.join(".git")))?;
        }
        Review::open(&self.review())?.map_or(Ok(()), |review| review.follow(moved))?;
        self.save(record)?;
        // A start that failed may have left a folder there.
        to.sweep()?;
        fs::rename(self.path(), to.path()).with_context(|| format!("cannot move {}", self.path().display()))
    }
}

/// Does nothing if there is nothing to move, or no free name.
fn rename(old: &Path, new: &Path) -> Result<()> {
    if !old.exists() || new.exists() {
        return Ok(());
    }
    fs::rename(old, new).with_context(|| format!("cannot move {} to {}", old.display(), new.display()))
}
