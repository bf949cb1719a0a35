//! What can be wrong with a Feature, and what to do about it.

use std::io;
use std::path::PathBuf;

use lbox_base::Hinted;
use lbox_image::Digest;

use crate::MAX_FEATURES;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("it is not the id of a Feature")]
    UnknownId,
    #[error("a tarball is fetched over https only")]
    NotHttps,
    #[error("{} leads out of the project", .0.display())]
    LeavesProject(PathBuf),
    #[error("{} does not exist", .0.display())]
    Missing(PathBuf),
    #[error("{} is not a regular file", .0.display())]
    NotAFile(PathBuf),
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("it is of the type `{0:.100}`, which is not a Feature")]
    NotAFeature(String),
    #[error("it has no {0}")]
    Incomplete(&'static str),
    #[error("its devcontainer-feature.json is empty")]
    EmptyManifest,
    #[error("its install.sh has Windows line endings, so it cannot run")]
    WindowsScript,
    #[error("Features wait for each other in a cycle: {}", .0.join(" -> "))]
    Cycle(Vec<String>),
    #[error("with their dependencies, there are more than {MAX_FEATURES} Features")]
    TooMany,
    #[error("the variables grow too large for any program to start")]
    EnvTooLarge,
    #[error("its content has the digest {found}, but it is locked to {expected}")]
    Integrity { expected: Digest, found: Digest },
    #[error("{} is damaged: {problem}", path.display())]
    DamagedLock { path: PathBuf, problem: String },
    #[error("the lock is frozen, but {} does not exist", .0.display())]
    NoLock(PathBuf),
    #[error("the lock is frozen, but {} does not match the configuration at {id}", path.display())]
    StaleLock { path: PathBuf, id: String },
    #[error(transparent)]
    Document(#[from] devcontainer_schema::Error),
}

impl Hinted for Error {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::UnknownId => {
                "write `REGISTRY/PATH:VERSION`, an https URL or `./FOLDER`; containers.dev/features lists Features"
            }
            Self::NotHttps => "use an https URL",
            Self::LeavesProject(_) => "copy it into .devcontainer, and name it by a relative path",
            Self::Missing(_) => "a local Feature's path starts at the folder of devcontainer.json",
            Self::NotAFile(_) => "replace it with a regular file",
            Self::Read { .. } => "check its owner and permissions",
            Self::NotAFeature(_) => "an image goes in `image`, not in `features`",
            Self::Incomplete(_) => "a Feature has devcontainer-feature.json and install.sh at its top",
            Self::EmptyManifest => r#"start with `{ "id": "NAME", "version": "1.0.0" }`"#,
            Self::WindowsScript => "save it with LF endings; `*.sh text eol=lf` in .gitattributes keeps them",
            Self::Cycle(_) => {
                "remove one of them, or the `dependsOn` or `installsAfter` that closes the cycle"
            }
            Self::EnvTooLarge => "keep large values in files",
            Self::TooMany => "look for a Feature whose `dependsOn` has no end",
            Self::Integrity { .. } => "if you trust the change, build with --update-lockfile",
            Self::DamagedLock { .. } => {
                "restore it from version control, or have it written anew with --update-lockfile"
            }
            Self::NoLock(_) | Self::StaleLock { .. } => {
                "build once without --frozen-lockfile, and commit the file"
            }
            Self::Document(error) => return error.hint(),
        };
        Some(hint.to_owned())
    }
}
