//! Where a box could write that is gone, while its project and grants are not. Its links are still there.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use lbox_base::stored::{Stored, paths_in};
use lbox_base::{Context, Dirs, Result};
use serde::{Deserialize, Serialize};

use super::{BoxDir, Record};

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

    /// The places of each box and of each project's traces, or why they cannot be read.
    pub fn all_places(dirs: &Dirs) -> Result<Vec<Result<Vec<PathBuf>>>> {
        let of_box = |dir: &Self| Ok(dir.record()?.iter().flat_map(Record::places).cloned().collect());
        let of_file = |file: PathBuf| Ok(Vec::from_iter(Traces::load(&file)?.unwrap_or_default().places));
        let mut files = paths_in(&dirs.data.join(FOLDER))?;
        // Any other is a draft, which may be half written.
        files.retain(|file| file.extension().is_some_and(|it| it == "json"));
        Ok(Self::all(dirs)?.iter().map(of_box).chain(files.into_iter().map(of_file)).collect())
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
