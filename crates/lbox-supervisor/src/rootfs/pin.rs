//! Keeps a read-only mount at its place inside a writable one.
//!
//! A mount moves with its parent folder, and a box could then put other files under the old name. The
//! kernel refuses to rename a mount point, so each folder on the way becomes one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lbox_base::{Context, Result};
use lbox_runtime::fs::{Kind, Mount, Root};

#[derive(Debug, Default)]
pub(super) struct Pins {
    /// The writable mounts so far, and the folders that are pinned in them.
    writable: BTreeSet<PathBuf>,
}

impl Pins {
    pub fn note_writable(&mut self, target: &str) {
        self.writable.insert(target.into());
    }

    /// Call it before mounting on `target`.
    pub fn pin_parents(&mut self, root: &Root, target: &str) -> Result<()> {
        let parents: Vec<_> = Path::new(target).ancestors().skip(1).collect();
        let loose = parents.iter().position(|parent| self.writable.contains(*parent)).unwrap_or(0);
        for folder in parents[..loose].iter().rev() {
            let itself =
                root.ensure(folder, Kind::Directory).and_then(|(folder, _)| Mount::bind_open(folder));
            let itself = itself.with_context(|| format!("cannot mount on {target} in the box"))?;
            root.mount(&folder.to_string_lossy(), &itself)?;
            self.writable.insert(folder.into());
        }
        Ok(())
    }
}
