//! Personal settings: `<config>/config.toml`, globally and per project.

mod edit;
mod file;
mod limits;
#[cfg(test)]
mod tests;
mod witness;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use lbox_base::{Dirs, Result};
use serde::Deserialize;

pub use self::edit::{NetList, NetworkEditor};
pub(crate) use self::edit::{add_entry, rename_project};
use self::file::Layer;
pub(crate) use self::file::refuse_newer;
pub use self::limits::LimitSettings;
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
    /// Lines in gitignore syntax, as is `read_only`.
    pub hidden: Vec<String>,
    pub read_only: Vec<String>,
    pub desktop: Vec<crate::Desktop>,
    /// `gpu`, or as Docker's `--device` takes them.
    pub devices: Vec<String>,
    pub ssh_agent: Option<bool>,
    pub git_guard: Option<bool>,
    pub network: NetworkSettings,
    pub editor: EditorSettings,
    pub engine: EngineSettings,
    pub limits: LimitSettings,
    /// Unchecked: its type belongs to the image store.
    pub registries: toml::Table,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct NetworkSettings {
    pub mode: Option<NetMode>,
    pub allow: Vec<String>,
    /// Like `allow`, but these never open a private address.
    pub allow_public: Vec<String>,
    pub deny: Vec<String>,
    /// The names of the user's own profiles.
    pub profiles: Vec<String>,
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
    /// What `open` opens: `browser`, or one of [`Self::DESKTOP_EDITORS`].
    #[serde(deserialize_with = "file::default_editor")]
    pub default: Option<String>,
    /// The programs of desktop editors, by name. Absolute, once loaded.
    #[serde(deserialize_with = "file::editor_programs")]
    pub programs: BTreeMap<String, PathBuf>,
}

impl EditorSettings {
    pub const DESKTOP_EDITORS: [&str; 4] = ["code", "codium", "cursor", "zed"];
    /// Where desktop editors keep their servers and extensions, in the remote user's home.
    pub const SERVER_FOLDERS: [&str; 5] =
        [".vscode-server", ".vscode-server-insiders", ".vscodium-server", ".cursor-server", ".zed_server"];
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct EngineSettings {
    pub enabled: Option<bool>,
    /// Podman, or its prefix. Absolute, once loaded.
    #[serde(deserialize_with = "file::host_path")]
    pub path: Option<PathBuf>,
    pub image: Option<String>,
    /// The Docker client, or its prefix. Compose is looked for beside it.
    #[serde(deserialize_with = "file::host_path")]
    pub docker_path: Option<PathBuf>,
    pub docker_image: Option<String>,
    /// How long after its last client the engine stops, if no container runs.
    pub idle_seconds: Option<u32>,
}

/// A path and an image are two ways to say where a tool comes from, so either replaces both.
fn replace_origin(
    (path, image): (&mut Option<PathBuf>, &mut Option<String>),
    (new_path, new_image): (Option<PathBuf>, Option<String>),
    home: &Path,
) {
    if new_path.is_some() || new_image.is_some() {
        (*path, *image) = (new_path.map(|path| expand_home(&path, home)), new_image);
    }
}

pub(crate) fn file(dirs: &Dirs) -> PathBuf {
    dirs.config.join("config.toml")
}

impl Settings {
    /// Changes when the Features or their options do. `None` if there are none.
    pub fn features_digest(&self) -> Option<String> {
        let digest = || lbox_base::text::short_hash(serde_json::json!(self.features).to_string(), 32);
        (!self.features.is_empty()).then(digest)
    }

    /// The global settings, with those of a canonical project folder laid over them.
    pub fn load(dirs: &Dirs, home: &Path, project: Option<&Path>) -> Result<Self> {
        let mut global = witness::read(dirs)?.parse()?;
        witness::note(dirs, &global);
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
        append(&mut self.devices, layer.devices.into_iter().map(|device| device.0));
        self.desktop.extend(layer.desktop);
        self.hidden.extend(layer.hidden);
        self.read_only.extend(layer.read_only);
        self.env.extend(layer.env.into_iter().map(|(name, value)| (name.0, value)));
        self.features.extend(layer.features);
        if let Some(dotfiles) = layer.dotfiles {
            self.dotfiles = dotfiles.into_plan();
        }

        self.ssh_agent = layer.ssh_agent.or(self.ssh_agent);
        self.git_guard = layer.git_guard.or(self.git_guard);
        self.limits.add(layer.limits);
        self.network.mode = layer.network.mode.or(self.network.mode);
        append(&mut self.network.allow, layer.network.allow);
        append(&mut self.network.allow_public, layer.network.allow_public);
        append(&mut self.network.deny, layer.network.deny);
        append(&mut self.network.profiles, layer.network.profiles);
        self.network.hosts.extend(layer.network.hosts);

        let editor = &mut self.editor;
        replace_origin((&mut editor.path, &mut editor.image), (layer.editor.path, layer.editor.image), home);
        editor.browser = layer.editor.browser.or(editor.browser.take());
        editor.default = layer.editor.default.or(editor.default.take());
        let programs = layer.editor.programs.into_iter();
        editor.programs.extend(programs.map(|(name, path)| (name, expand_home(&path, home))));

        let (engine, new) = (&mut self.engine, layer.engine);
        replace_origin((&mut engine.path, &mut engine.image), (new.path, new.image), home);
        replace_origin(
            (&mut engine.docker_path, &mut engine.docker_image),
            (new.docker_path, new.docker_image),
            home,
        );
        engine.enabled = new.enabled.or(engine.enabled);
        engine.idle_seconds = new.idle_seconds.or(engine.idle_seconds);
    }
}

pub(crate) fn append(list: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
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
