//! Why a tool cannot be brought into a box.

use std::io;
use std::path::{Path, PathBuf};

use lbox_base::Hinted;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the editor's path {} does not exist", .0.display())]
    NoSuchEditor(PathBuf),
    #[error("{} is not an installation of code-server or openvscode-server", .0.display())]
    NotAnEditor(PathBuf),
    #[error("the editor's image holds neither code-server nor openvscode-server")]
    NoEditorInImage,
    #[error("the editor in {} has no node to run it", .0.display())]
    NoNode(PathBuf),
    #[error("the setting {} leads to no program", .0.display())]
    NoSuchProgram(PathBuf),
    #[error("{} has no {helper}, which it needs in a box", .podman.display())]
    NoHelper { podman: PathBuf, helper: &'static str },
    #[error("{} is not a Linux program", .0.display())]
    NotAProgram(PathBuf),
    #[error("{} needs {library}, which is missing", .object.display())]
    MissingLibrary { object: PathBuf, library: String },
    #[error("{} and its libraries are too many or too large", .0.display())]
    TooLarge(PathBuf),
    #[error("cannot read {}", .path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {}", .path.display())]
    Write { path: PathBuf, source: io::Error },
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Read { path: path.to_owned(), source }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Write { path: path.to_owned(), source }
    }
}

impl Hinted for Error {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoSuchEditor(_) | Self::NotAnEditor(_) => {
                "in lbox's config.toml, set `path` under [editor] to the editor's command or folder, or remove it"
            }
            Self::NoEditorInImage => {
                "in lbox's config.toml, set `image` under [editor] to an image of either editor, or remove it"
            }
            Self::NoSuchProgram(_) => "mend or remove that path under [engine] in lbox's config.toml",
            Self::NoHelper { helper, .. } => {
                return Some(format!("on the host, install the package {helper}"));
            }
            Self::NoNode(_) => "put the Node.js that the editor was installed with on PATH",
            Self::NotAProgram(_) | Self::MissingLibrary { .. } | Self::TooLarge(_) | Self::Read { .. } => {
                "install the tool again, or name another copy in lbox's config.toml"
            }
            Self::Write { .. } => "check the free space and the permissions of lbox's cache folder",
        };
        Some(hint.into())
    }
}
