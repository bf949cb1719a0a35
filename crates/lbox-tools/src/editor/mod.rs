//! The browser editor's server: code-server or openvscode-server.

mod commands;
mod locate;
mod runtime;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::root::{Root, search_path};

/// code-server's official image, for hosts that have no editor.
pub const EDITOR_IMAGE: &str = "docker.io/codercom/code-server:latest";
/// Where a box sees [`Editor::app_dir`].
pub const EDITOR_MOUNT: &str = "/.lbox/tools/editor";
/// Where a box sees [`Editor::runtime`].
pub const EDITOR_RUNTIME_MOUNT: &str = "/.lbox/tools/editor-runtime";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flavor {
    CodeServer,
    OpenVsCodeServer,
}

impl Flavor {
    /// In order of preference.
    const ALL: [Self; 2] = [Self::CodeServer, Self::OpenVsCodeServer];

    pub fn name(self) -> &'static str {
        match self {
            Self::CodeServer => "code-server",
            Self::OpenVsCodeServer => "openvscode-server",
        }
    }

    /// The script that node runs, in the editor's folder.
    fn entry(self) -> &'static str {
        match self {
            Self::CodeServer => "out/node/entry.js",
            Self::OpenVsCodeServer => "out/server-main.js",
        }
    }

    /// Where VS Code itself is, in the editor's folder.
    fn vscode(self) -> &'static str {
        match self {
            Self::CodeServer => "lib/vscode",
            Self::OpenVsCodeServer => "",
        }
    }
}

/// An installed editor. It runs in any image that has `/bin/sh`, given two read-only mounts.
#[derive(Debug, Clone)]
pub struct Editor {
    root: Root,
    flavor: Flavor,
    app: PathBuf,
    node: PathBuf,
    /// Set if the editor has no ripgrep of its own.
    ripgrep: Option<PathBuf>,
}

impl Editor {
    /// Finds the host's editor: at `configured` (a command, a wrapper script or a folder), else on `PATH`.
    ///
    /// A configured path must lead to an editor. A command on `PATH` that does not is passed over.
    pub fn locate(configured: Option<&Path>, path_var: Option<&OsStr>) -> Result<Option<Self>> {
        let root = Root::host();
        let search_path = search_path(path_var);
        if let Some(configured) = configured {
            let path = configured.canonicalize().map_err(|error| match error.kind() {
                std::io::ErrorKind::NotFound => Error::NoSuchEditor(configured.to_owned()),
                _ => Error::reading(configured)(error),
            })?;
            let editor = locate::editor_at(&root, &path, &search_path)?;
            return editor.ok_or_else(|| Error::NotAnEditor(configured.to_owned())).map(Some);
        }
        let commands =
            search_path.iter().flat_map(|folder| Flavor::ALL.map(|flavor| folder.join(flavor.name())));
        let mut editors =
            commands.filter_map(|path| locate::editor_at(&root, &path, &search_path).transpose());
        editors.next().transpose()
    }

    /// Finds the editor in a mounted image, which is untrusted: nothing outside `root` is read.
    pub fn in_root(root: &Path) -> Result<Self> {
        let root = Root::at(root);
        let search_path = ["/usr/local/bin", "/usr/bin"].map(PathBuf::from);
        let mut places = locate::IN_IMAGES.into_iter().map(Path::new);
        let editor = places.find_map(|place| locate::editor_at(&root, place, &search_path).transpose());
        editor.unwrap_or(Err(Error::NoEditorInImage))
    }

    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// The editor's own folder, free of symlinks, to mount at [`EDITOR_MOUNT`].
    pub fn app_dir(&self) -> PathBuf {
        self.root.outside(&self.app)
    }
}
