//! Keeps a box from choosing the host's programs and files that lbox brings into it.
//!
//! An activated virtual environment or `node_modules/.bin` puts a workspace on the user's `PATH`.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use lbox_base::{Dirs, Report, Result};
use lbox_supervisor::boxes::BoxDir;

/// The places on the host where some box can write.
#[derive(Debug)]
pub struct Reach(pub Vec<PathBuf>);

impl Reach {
    /// That of all boxes, as far as it is known.
    pub fn of_boxes(dirs: &Dirs) -> Self {
        Self::survey(dirs).0
    }

    /// With why a box's places are missing from it, if any are: its record is damaged, or a newer lbox's.
    pub fn survey(dirs: &Dirs) -> (Self, Option<Report>) {
        let (mut known, mut gap) = (Vec::new(), None);
        for places in BoxDir::all_places(dirs).unwrap_or_else(|report| vec![Err(report)]) {
            match places {
                Ok(places) => known.extend(places),
                Err(report) => gap = Some(report),
            }
        }
        (Self(known), gap)
    }

    /// Whether the path, or a link on the way to it, lies in one of the places.
    pub fn includes(&self, path: &Path) -> bool {
        !path.is_absolute() || lbox_plan::passes_through(path, &self.0)
    }

    /// `PATH`, without the folders in which a box could decide what one of `programs` is.
    pub fn search_path(&self, programs: &[&str]) -> OsString {
        let is_safe = |folder: &PathBuf| {
            !self.includes(folder) && !programs.iter().any(|name| self.includes(&folder.join(name)))
        };
        let path = env::var_os("PATH").unwrap_or_default();
        env::join_paths(env::split_paths(&path).filter(is_safe)).unwrap_or_default()
    }

    /// Checks a path from the settings.
    pub fn refuse(&self, configured: Option<&Path>) -> Result<()> {
        match configured.filter(|path| self.includes(path)) {
            Some(path) => Err(Report::new(format!("a box can write to {}", path.display()))
                .or_hint("install it outside your projects, and name that place in config.toml")),
            None => Ok(()),
        }
    }
}
