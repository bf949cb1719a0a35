//! The desktop editors: what each is called, and how it is told to open a folder in a box.

use std::env;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use lbox_base::{Report, Result};
use lbox_plan::EditorSettings;
use percent_encoding::utf8_percent_encode;
use rustix::fs::{Access, access};
use serde_json::json;

use crate::context::reach::Reach;
use crate::editor::IN_FOLDER;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum App {
    Code,
    Codium,
    Cursor,
    Zed,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Route {
    /// The editor's remote SSH support
    Ssh,
    /// The Dev Containers extension, through lbox-docker
    DevContainers,
}

impl App {
    pub const ALL: [Self; 4] = [Self::Code, Self::Codium, Self::Cursor, Self::Zed];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|app| app.name() == name)
    }

    /// As `--editor` and the settings take it.
    pub fn name(self) -> &'static str {
        EditorSettings::DESKTOP_EDITORS[self as usize]
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Code => "VS Code",
            Self::Codium => "VSCodium",
            Self::Cursor => "Cursor",
            Self::Zed => "Zed",
        }
    }

    /// What packages call its command and its process.
    pub(super) fn commands(self) -> &'static [&'static str] {
        match self {
            Self::Code => &["code", "code-insiders"],
            Self::Codium => &["codium", "vscodium"],
            Self::Cursor => &["cursor"],
            Self::Zed => &["zed", "zeditor", "zedit", "zed-editor"],
        }
    }

    /// Where its server lives in the remote user's home, if that takes VS Code's settings and extensions.
    pub(super) fn server_folder(self, program: Option<&Path>) -> Option<&'static str> {
        let [code, insiders, codium, cursor, _] = EditorSettings::SERVER_FOLDERS;
        match self {
            Self::Code if program.is_some_and(|path| path.ends_with("code-insiders")) => Some(insiders),
            Self::Code => Some(code),
            Self::Codium => Some(codium),
            Self::Cursor => Some(cursor),
            Self::Zed => None,
        }
    }

    pub(super) fn has_dev_containers(self) -> bool {
        matches!(self, Self::Code | Self::Cursor)
    }

    /// From the settings, else `PATH`, and never from where a box can write.
    pub fn find(self, settings: &EditorSettings, reach: &Reach) -> Result<PathBuf> {
        let (name, title) = (self.name(), self.title());
        let can_run = |path: &PathBuf| path.is_file() && access(path, Access::EXEC_OK).is_ok();
        if let Some(path) = settings.programs.get(name) {
            reach.refuse(Some(path))?;
            return Some(path.clone()).filter(can_run).ok_or_else(|| {
                Report::new(format!("{} is not a program", path.display()))
                    .or_hint(format!("mend editor.programs.{name} in config.toml"))
            });
        }
        // The `zed` in sbin is ZFS's event daemon.
        let folders: Vec<_> = env::split_paths(&reach.search_path(self.commands()))
            .filter(|folder| folder.is_absolute())
            .collect();
        let is_zfs = |path: &PathBuf| path.canonicalize().is_ok_and(|real| real.ends_with("sbin/zed"));
        let mut candidates =
            self.commands().iter().flat_map(|command| folders.iter().map(move |folder| folder.join(command)));
        candidates.find(|path| can_run(path) && !is_zfs(path)).ok_or_else(|| {
            Report::new(format!(
                "cannot find {title}: no `{name}` is on PATH, outside the folders that boxes can write"
            ))
            .or_hint(format!(
                "install it, or set editor.programs.{name} in config.toml; `--editor browser` needs neither"
            ))
        })
    }

    /// `target` is the SSH host or the container's name, as the route needs.
    pub(super) fn url(self, route: Route, target: &str, folder: &str) -> String {
        let folder = utf8_percent_encode(folder, IN_FOLDER);
        match (self, route) {
            (Self::Zed, _) => format!("ssh://{target}{folder}"),
            (_, Route::Ssh) => format!("vscode-remote://ssh-remote+{target}{folder}"),
            (_, Route::DevContainers) => {
                let container = json!({ "containerName": format!("/{target}") }).to_string();
                let hex: String = container.bytes().map(|byte| format!("{byte:02x}")).collect();
                format!("vscode-remote://attached-container+{hex}{folder}")
            }
        }
    }

    pub(super) fn arguments(self, route: Route, url: &str) -> Vec<String> {
        // They would offer to reopen the folder in a container, inside the box.
        let unwanted: &[_] = match (self, route) {
            (Self::Zed, _) => return vec![url.into()],
            (_, Route::DevContainers) => &[],
            (Self::Cursor, _) => &["ms-vscode-remote.remote-containers", "anysphere.remote-containers"],
            _ => &["ms-vscode-remote.remote-containers"],
        };
        let disabled = unwanted.iter().map(|id| format!("--disable-extension={id}"));
        disabled.chain([format!("--folder-uri={url}")]).collect()
    }
}
