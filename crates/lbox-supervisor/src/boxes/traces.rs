//! Where a box could write that is gone, while its project and grants are not. Its links are still there.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use lbox_base::stored::{Stored, paths_in};
use lbox_base::{Context, Dirs, Result};
use serde::{Deserialize, Serialize};

use super::{BoxDir, Record, names_in};

const FOLDER: &str = "traces";

#[derive(Default, Serialize, Deserialize)]
struct Traces {
    places: BTreeSet<PathBuf>,
}

impl Stored for Traces {
    const VERSION: u32 = 1;
}

impl BoxDir {
    /// Like [`Self::remove`], but the box's places stay known.
    pub fn remove_leaving_traces(&self, record: &Record) -> Result<()> {
        Dirs::create_private(&self.data.join(FOLDER))?;
        Traces { places: record.places().cloned().chain(self.traces()?).collect() }
            .save(&self.traces_path())?;
        self.remove()
    }

    /// The places of this project's failed boxes, which its next record takes over.
    pub fn traces(&self) -> Result<BTreeSet<PathBuf>> {
        Ok(Traces::load(&self.traces_path())?.unwrap_or_default().places)
    }

    /// Those of every project.
    pub fn all_traces(dirs: &Dirs) -> Vec<PathBuf> {
        let folder = dirs.data.join(FOLDER);
        let names = names_in(&folder).into_iter().flatten();
        names.filter_map(|name| Traces::load(&folder.join(name)).ok()?).flat_map(|it| it.places).collect()
    }

    /// The files of those whose places are all gone, and any links with them.
    pub fn dead_traces(dirs: &Dirs) -> Result<Vec<PathBuf>> {
        let is_gone =
            |place: &PathBuf| place.symlink_metadata().is_err_and(|it| it.kind() == ErrorKind::NotFound);
        let mut files = paths_in(&dirs.data.join(FOLDER))?;
        files.retain(
            |file| matches!(Traces::load(file), Ok(Some(traces)) if traces.places.iter().all(is_gone)),
        );
        Ok(files)
    }

    pub fn forget_traces(&self) -> Result<()> {
        let path = self.traces_path();
        if !path.exists() {
            return Ok(());
        }
        fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))
    }

    fn traces_path(&self) -> PathBuf {
        self.data.join(FOLDER).join(format!("{}.json", self.project_id()))
    }
}
