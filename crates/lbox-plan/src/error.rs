//! What can be wrong with a configuration, and what to do about it.

use std::io;
use std::path::PathBuf;

use lbox_base::Hinted;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{} is not a regular file", .0.display())]
    NotAFile(PathBuf),
    #[error("{} is larger than the limit of {}", path.display(), lbox_base::text::size(*limit as u64))]
    TooLarge { path: PathBuf, limit: usize },
    #[error("{} is not UTF-8 text", .0.display())]
    NotText(PathBuf),
    #[error("the path {} is not valid UTF-8", .0.display())]
    PathNotText(PathBuf),
    #[error("the symbolic link {} leads out of the project", .0.display())]
    LinkLeavesProject(PathBuf),
    #[error("{} goes through the symbolic link {}, which the box could have made", path.display(), link.display())]
    WritableLink { path: PathBuf, link: PathBuf },
    #[error("the symbolic link {}, which a box could have made, leads out of that box to {}", link.display(), target.display())]
    PlantedFolder { link: PathBuf, target: PathBuf },
    #[error("{} lies where the box of {} can write, and a box there is not approved", folder.display(), outer.display())]
    NestingNotGranted { folder: PathBuf, outer: PathBuf },
    #[error("{}, which {asker} mounts at {target}, does not exist", path.display())]
    MissingSource { path: PathBuf, target: String, asker: &'static str },
    #[error("the env file {} does not exist", .0.display())]
    MissingEnvFile(PathBuf),
    #[error("{}:{line}: {problem}", path.display())]
    EnvFile { path: PathBuf, line: usize, problem: &'static str },
    #[error("invalid {what} `{value}`")]
    Invalid { what: &'static str, value: String, expected: &'static str },
    #[error(transparent)]
    Value(#[from] devcontainer_schema::InvalidValue),
    #[error(transparent)]
    Document(#[from] devcontainer_schema::Error),
    #[error(transparent)]
    Expansion(#[from] devcontainer_schema::Problem),
    #[error("more than {limit} {what}")]
    TooMany { what: &'static str, limit: usize },
    #[error("the Compose file {} is outside the project, and reading it is not approved", .0.display())]
    ComposeFileNotGranted(PathBuf),
    #[error("the image's name needs the host variable {0}, which was declined")]
    ImageVariableDeclined(String),
    #[error("the image's name needs a host variable, and that is not approved")]
    ImageNotGranted,
    #[error("the {role} {} is outside the project, and reading it is not approved", path.display())]
    BuildPathNotGranted { role: &'static str, path: PathBuf },
    #[error("the {role} {} does not exist", path.display())]
    MissingBuildPath { role: &'static str, path: PathBuf },
    #[error("the {role} {} is not a folder", path.display())]
    NotAFolder { role: &'static str, path: PathBuf },
    #[error("opening {} would give the box {exposed}, and that is not approved", folder.display())]
    FolderNotGranted { folder: PathBuf, exposed: String },
    #[error("{}:{line}:{column}: {message}\n{snippet}", path.display())]
    Settings { path: PathBuf, line: usize, column: usize, message: String, snippet: String },
    #[error("{} has format version {found}; this lbox reads up to {known}", path.display())]
    NewerSettings { path: PathBuf, found: u32, known: u32 },
    #[error("{} is missing, and with it any limits that it put on the network", .0.display())]
    LostSettings(PathBuf),
    #[error("the profile {} does not exist", .0.display())]
    MissingProfile(PathBuf),
    #[error("{}:{line}: {message}", path.display())]
    Profile { path: PathBuf, line: usize, message: String },
}

impl Error {
    /// A value that does not have the form its place needs.
    pub fn invalid(what: &'static str, value: &str, expected: &'static str) -> Self {
        Self::Invalid { what, value: value.chars().take(300).collect(), expected }
    }
}

impl Hinted for Error {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Read { .. } => "check the path and its permissions",
            Self::NotAFile(_) | Self::TooLarge { .. } => "check that this is the file you meant",
            Self::NotText(_) => "save it as UTF-8",
            Self::PathNotText(_) => "rename the folder",
            Self::LinkLeavesProject(_) => "if you trust the file it points to, name that with --config",
            Self::WritableLink { .. } => {
                "look at where the link points; then remove it, or name the real path"
            }
            Self::PlantedFolder { .. } => "if you mean that folder, go there or name it by its real path",
            Self::MissingSource { .. } => "create it, or start without that mount",
            Self::MissingEnvFile(_) => "create it; many projects keep an example to copy beside it",
            Self::EnvFile { .. } => "write each line as NAME=value, or as NAME alone for the host's value",
            Self::Invalid { expected, .. } => return Some(format!("write {expected}")),
            Self::Value(error) => return error.hint(),
            Self::Document(error) => return error.hint(),
            Self::Expansion(problem) => return problem.hint(),
            Self::TooMany { .. } => "remove those that the project does not need",
            Self::ComposeFileNotGranted(_) => {
                "approve it with --trust; a box made without it needs `lbox rebuild`"
            }
            Self::BuildPathNotGranted { .. } => {
                "approve it with --trust, or name a prebuilt image with --image REF"
            }
            Self::MissingBuildPath { .. } | Self::NotAFolder { .. } => {
                "paths are relative to devcontainer.json, but those in build.options to the project"
            }
            Self::ImageVariableDeclined(_) | Self::ImageNotGranted => {
                "pass --image REF, or change your answer with `lbox trust`"
            }
            Self::FolderNotGranted { .. } | Self::NestingNotGranted { .. } => {
                "open a project's own folder, or approve this one; `lbox trust` shows your answers"
            }
            Self::Settings { .. } => "correct that line; docs/settings.md lists every setting",
            Self::NewerSettings { .. } => "upgrade lbox",
            Self::LostSettings(_) => "restore it, or put an empty file there to do without",
            Self::MissingProfile(_) => "create it, or take its name out of `network.profiles`",
            Self::Profile { .. } => {
                "a profile has `version = 1`, and lists `allow`, `allow_public` and `deny`"
            }
        };
        Some(hint.into())
    }
}
