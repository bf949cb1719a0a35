//! Which subordinate ids a data folder's files are stored under.
//!
//! With other ids, as after a home has moved to a new machine, every image and box would seem to
//! work and have the wrong owners.

use std::path::Path;

use lbox_base::stored::Stored;
use lbox_base::{Dirs, Report, Result};
use serde::{Deserialize, Serialize};

use super::map::{Extent, HOST_USER, IdMaps};

/// The folders that hold files of subordinate ids.
const OWNED: [&str; 5] = ["boxes", "build-caches-v1", "images", "reowned-v1", "volumes"];

/// `ids.json`. A range is its first id and its length.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Claim {
    uids: Vec<[u32; 2]>,
    gids: Vec<[u32; 2]>,
}

impl Stored for Claim {
    const VERSION: u32 = 1;
}

/// A start that failed may have left lbox's own notes, but files of subordinate ids lie in folders
/// further down. A folder that cannot be listed counts as full.
fn has_folders(folder: &Path, depth: u8) -> bool {
    let Ok(entries) = folder.read_dir() else { return folder.exists() };
    let mut folders = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_dir());
    folders.any(|inner| depth == 1 || has_folders(&inner, depth - 1))
}

/// Records the ids at first use, and refuses any others once there are files.
pub(super) fn check(data: &Path, maps: &IdMaps) -> Result<()> {
    let subordinate = |extents: &[Extent]| {
        let is_subordinate =
            |[inside, outside, count]: &&Extent| *outside != 0 && (*inside, *count) != (HOST_USER, 1);
        extents.iter().filter(is_subordinate).map(|[_, start, count]| [*start, *count]).collect()
    };
    let (now, path) =
        (Claim { uids: subordinate(&maps.uids), gids: subordinate(&maps.gids) }, data.join("ids.json"));
    match Claim::load(&path)? {
        Some(before) if before == now => Ok(()),
        Some(Claim { uids, gids }) if OWNED.iter().any(|name| has_folders(&data.join(name), 2)) => {
            let words = |ranges: Vec<[u32; 2]>| {
                ranges.iter().map(|[start, count]| format!("{start}:{count}")).collect::<Vec<_>>().join(", ")
            };
            Err(Report::new(format!(
                "your subordinate ids have changed since the files in {} were stored",
                data.display()
            ))
            .or_hint(format!(
                "put back {} in /etc/subuid and {} in /etc/subgid, or start afresh by deleting {} there with sudo",
                words(uids),
                words(gids),
                OWNED.join(", ")
            )))
        }
        _ => Dirs::create_private(data).and_then(|()| now.save(&path)),
    }
}
