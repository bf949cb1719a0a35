//! Missing settings are the defaults, whose network is open. So a mark among lbox's data tells
//! settings that were lost from settings that never were.

use std::fs;
use std::path::PathBuf;

use lbox_base::Dirs;

use super::file::{Layer, SettingsFile};
use crate::NetMode;
use crate::error::Error;

fn mark(dirs: &Dirs) -> PathBuf {
    dirs.data.join("settings-limit-network")
}

/// The settings file, unless it has gone missing with limits in it, or is a link to nothing.
pub(super) fn read(dirs: &Dirs) -> Result<SettingsFile, Error> {
    let file = SettingsFile::read(super::file(dirs))?;
    if !file.path.exists() && (file.path.is_symlink() || mark(dirs).exists()) {
        return Err(Error::LostSettings(file.path));
    }
    Ok(file)
}

/// Failing to keep the mark is no reason to refuse settings that are there.
pub(super) fn note(dirs: &Dirs, settings: &Layer) {
    let (mark, limits) = (mark(dirs), limits_network(settings));
    if !limits {
        _ = fs::remove_file(mark);
    } else if !mark.exists() && Dirs::create_private(&dirs.data).is_ok() {
        _ = fs::write(mark, "");
    }
}

fn limits_network(Layer { network, projects, .. }: &Layer) -> bool {
    network.mode.is_some_and(|mode| mode != NetMode::Open)
        || !network.deny.is_empty()
        || !network.profiles.is_empty()
        || projects.values().any(limits_network)
}
