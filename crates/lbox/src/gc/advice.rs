//! What may be of no more use, but is the user's to delete.

use lbox_base::{Dirs, Result};
use lbox_image::Reference;
use lbox_supervisor::boxes::BoxDir;
use serde::{Deserialize, Serialize};

use super::bin::size_of;

#[derive(Debug, Serialize, Deserialize)]
pub struct Advice {
    pub what: String,
    /// Bytes on disk, where they are its own.
    pub size: Option<u64>,
    /// What deletes it.
    pub command: String,
}

impl Advice {
    pub(super) fn of_named_build(name: &Reference) -> Self {
        let what = format!("the image {}, which you built and named", name.short());
        Self { what, size: None, command: "lbox gc --all".into() }
    }
}

pub(super) fn of_data(dirs: &Dirs) -> Result<Vec<Advice>> {
    let mut advice = Vec::new();
    for dir in BoxDir::all(dirs)?.iter().filter(|dir| !dir.is_run()) {
        let (what, command) = match dir.record() {
            Ok(Some(record)) if matches!(record.project.folder.try_exists(), Ok(false)) => {
                let (name, folder) = (&record.name, record.project.folder.display());
                let if_moved = format!("if you moved it, run `lbox adopt {name}` there");
                (
                    format!("the box {name}, whose folder {folder} is gone ({if_moved})"),
                    format!("lbox rm {name}"),
                )
            }
            Ok(None) if dir.has_reviewed_files() && !dir.is_busy() => {
                let place = dir.review().display().to_string();
                (format!("work that was not applied, in {place}"), format!("lbox rm --force {}", dir.id()))
            }
            _ => continue,
        };
        advice.push(Advice { what, size: Some(size_of(&dir.path())), command });
    }
    for dir in BoxDir::all_with_only_volumes(dirs)? {
        advice.push(Advice {
            what: format!("the volumes {} of a removed box", dir.volume_names()?.join(", ")),
            size: Some(size_of(&dir.project_volumes())),
            command: format!("lbox rm --volumes {}", dir.id()),
        });
    }
    Ok(advice)
}
