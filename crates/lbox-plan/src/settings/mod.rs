//! Personal settings: `<config>/config.toml`, globally and per project.

mod edit;
mod file;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use lbox_base::{Dirs, Result};
use serde::Deserialize;

use self::file::{Layer, SettingsFile};
use crate::host_path::{Resolved, expand_home};
use crate::{Dotfiles, Env, NetMode};

/// The settings that hold for one project. They are the user's own, and need no grant.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings {
    /// As Docker's `--mount` or `-v` takes them.
    pub mounts: Vec<String>,
    pub env: Env,
    pub extensions: Vec<String>,
    /// Each Feature's options, by its id.
    pub features: BTreeMap<String, toml::Table>,
    pub dotfiles: Option<Dotfiles>,
    /// Relative to the remote user's home.
    pub keep_home: Vec<String>,
    pub ssh_agent: Option<bool>,
    pub network: NetworkSettings,
    pub editor: EditorSettings,
    /// Unchecked: its type belongs to the image store.
    pub registries: toml::Table,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct NetworkSettings {
    pub mode: Option<NetMode>,
    pub allow: Vec<String>,
    #[serde(deserialize_with = "file::hosts")]
    pub hosts: BTreeMap<String, IpAddr>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct EditorSettings {
    /// An installation of the editor server. Absolute, once loaded.
    #[serde(deserialize_with = "file::host_path")]
    pub path: Option<PathBuf>,
    pub image: Option<String>,
    /// The command that opens a URL.
    pub browser: Option<String>,
}

pub(crate) fn file(dirs: &Dirs) -> PathBuf {
    dirs.config.join("config.toml")
}

impl Settings {
    /// The global settings, with those of a canonical project folder laid over them.
    pub fn load(dirs: &Dirs, home: &Path, project: Option<&Path>) -> Result<Self> {
        let mut global = SettingsFile::read(file(dirs))?.parse()?;
        let projects = std::mem::take(&mut global.projects);
        let registries = global.registries.take().map(toml::Spanned::into_inner).unwrap_or_default();
        let mut settings = Self { registries, ..Self::default() };
        settings.add(global, home);
        for (key, layer) in projects {
            if project.is_some_and(|folder| names_folder(key.get_ref(), home, folder)) {
                settings.add(layer, home);
            }
        }
        Ok(settings)
    }

    /// Lists grow, tables merge by key, and single values are replaced.
    fn add(&mut self, layer: Layer, home: &Path) {
        append(&mut self.mounts, layer.mounts.into_iter().map(|mount| mount.0));
        append(&mut self.extensions, layer.extensions);
        append(&mut self.keep_home, layer.keep_home.into_iter().map(|path| path.0));
        self.env.extend(layer.env.into_iter().map(|(name, value)| (name.0, value)));
        self.features.extend(layer.features);
        if let Some(dotfiles) = layer.dotfiles {
            self.dotfiles = dotfiles.into_plan();
        }

        self.ssh_agent = layer.ssh_agent.or(self.ssh_agent);
        self.network.mode = layer.network.mode.or(self.network.mode);
        append(&mut self.network.allow, layer.network.allow);
        self.network.hosts.extend(layer.network.hosts);

        let editor = &mut self.editor;
        // These are two ways to say where the editor comes from, so either replaces both.
        if layer.editor.path.is_some() || layer.editor.image.is_some() {
            editor.path = layer.editor.path.map(|path| expand_home(&path, home));
            editor.image = layer.editor.image;
        }
        editor.browser = layer.editor.browser.or(editor.browser.take());
    }
}

fn append(list: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

/// A link inside the folder does not count: the box could make one to take another's settings.
fn names_folder(key: &str, home: &Path, folder: &Path) -> bool {
    let resolved = Resolved::new(&expand_home(Path::new(key), home));
    resolved.is_ok_and(|key| key.path == folder && key.link_under(folder).is_none())
}
