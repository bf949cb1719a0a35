//! Where lbox keeps things, by the XDG variables.

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Context, Result};

/// lbox's own folders. Nothing is created until it is needed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dirs {
    /// Personal settings.
    pub config: PathBuf,
    /// Boxes, images, volumes and approvals.
    pub data: PathBuf,
    /// What can be made again.
    pub cache: PathBuf,
}

impl Dirs {
    pub fn new(home: &Path, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        // The XDG specification says to ignore relative paths.
        let base = |name, default| {
            let set = variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
            set.unwrap_or_else(|| home.join(default)).join("lbox")
        };
        Self {
            config: base("XDG_CONFIG_HOME", ".config"),
            data: base("XDG_DATA_HOME", ".local/share"),
            cache: base("XDG_CACHE_HOME", ".cache"),
        }
    }

    /// Creates a folder, and any missing above it, that only its owner can enter.
    pub fn create_private(path: &Path) -> Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
        created.with_context(|| format!("cannot create {}", path.display()))
    }
}
