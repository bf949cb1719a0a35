//! The files that were masked at a project's last start. One that has been moved since is known again
//! by its inode, so that no rename lifts a mask.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use lbox_base::stored::Stored;
use lbox_base::{Dirs, Result};
use serde::{Deserialize, Serialize};

use super::stored;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileId {
    pub inode: u64,
    /// Tells a file from a later one with its number, where the filesystem knows it.
    born: Option<Duration>,
}

impl FileId {
    pub fn of(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            born: file.created().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok()),
        }
    }

    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::of)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MaskedFile {
    /// The path under which a pattern matched it.
    pub name: String,
    pub is_folder: bool,
    pub id: FileId,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MaskedFiles {
    pub files: Vec<MaskedFile>,
}

impl Stored for MaskedFiles {
    const VERSION: u32 = 1;
}

impl MaskedFiles {
    pub fn of(dirs: &Dirs, project: &Path) -> Result<Self> {
        Ok(Self::load(&stored(dirs, project, "files"))?.unwrap_or_default())
    }

    pub fn keep(&self, dirs: &Dirs, project: &Path) -> Result<()> {
        let path = stored(dirs, project, "files");
        path.parent().map_or(Ok(()), Dirs::create_private)?;
        self.save(&path)
    }
}
