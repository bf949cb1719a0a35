//! Why boxes were stopped for a lost mask, until the user has been told.

use std::fs;
use std::path::PathBuf;

use lbox_base::stored::Stored;
use lbox_base::{Context, Dirs, Result};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Stop {
    /// The box's.
    pub name: String,
    pub reason: String,
}

impl Stored for Stop {
    const VERSION: u32 = 1;
}

impl Stop {
    /// It does not wait for the disk, since the box runs until this is done.
    pub fn leave(&self, dirs: &Dirs, box_id: &str) -> Result<()> {
        Dirs::create_private(&folder(dirs))?;
        let note = serde_json::json!({ "version": Self::VERSION, "name": self.name, "reason": self.reason });
        fs::write(folder(dirs).join(format!("{box_id}.json")), note.to_string())
            .context("cannot leave a note")
    }

    /// Each is given once.
    pub fn take_all(dirs: &Dirs) -> Vec<Self> {
        let paths = fs::read_dir(folder(dirs)).into_iter().flatten().flatten().map(|entry| entry.path());
        let take = |path: PathBuf| Self::load(&path).ok()?.filter(|_| fs::remove_file(&path).is_ok());
        paths.filter(|path| path.extension().is_some_and(|it| it == "json")).filter_map(take).collect()
    }
}

fn folder(dirs: &Dirs) -> PathBuf {
    dirs.data.join("masks/stops")
}
