//! What a box is made from, as its record keeps it.

mod changes;
pub(crate) mod copies;
mod edit;
mod fingerprint;
mod moved;
mod starter;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use devcontainer_schema::{Config, Container, Document, LocalEnv, MAX_BYTES, Variables};
use lbox_base::text::short_hash;
use lbox_base::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::changes::changes;
pub use self::copies::Copies;
pub use self::fingerprint::Fingerprint;
pub use self::moved::move_decisions;
pub use self::starter::starter;
use crate::error::Error;
use crate::host_path::{Resolved, git_root};
use crate::{NetMode, Profiles};

/// The value of `--image` that stands for the host's own `/usr`.
pub const HOST_IMAGE: &str = "host";
const MAX_PROFILES: usize = 16;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Project {
    /// Canonical.
    pub folder: PathBuf,
    pub config: Option<ConfigFile>,
    /// `--name`, which tells this box from the others of the folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Set for the throw-away box of `lbox run`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<crate::Run>,
    /// `--image`.
    pub image: Option<String>,
    /// `--net`.
    pub net: Option<NetMode>,
    /// `--review`.
    #[serde(default)]
    pub review: bool,
    /// As found with the configuration. The box could move it, by removing a `.git`.
    pub git_root: Option<PathBuf>,
    /// The folder of another box that can write here, and so may have written the configuration.
    pub within: Option<PathBuf>,
    /// The host variables that env files named when the box was made. `None` until it is.
    pub env_file_names: Option<BTreeSet<String>>,
    /// The Dockerfile and the local Features, as they were when the box's image was built.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub built_from: Vec<Fingerprint>,
    /// [`crate::Settings::features_digest`] at that time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub personal_features: Option<String>,
    /// The Compose files, and the env files that they name. Planning fills this in.
    #[serde(default, skip_serializing_if = "Copies::is_empty")]
    pub compose_files: Copies,
    /// The text of each profile that the configuration names, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub profiles: BTreeMap<String, String>,
}

/// A `devcontainer.json` as it was when read. The box can edit the file, but not this copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConfigFile {
    /// Absolute.
    pub path: PathBuf,
    pub text: String,
}

impl ConfigFile {
    /// Reads the configuration of a canonical project folder. It is not parsed yet.
    pub fn read(path: &Path, folder: &Path) -> Result<Self> {
        let path = std::path::absolute(path).with_context(|| format!("cannot read {}", path.display()))?;
        let resolved = Resolved::new(&path)?;
        if let Some(link) = resolved.link_under(folder).filter(|_| !resolved.path.starts_with(folder)) {
            return Err(Error::LinkLeavesProject(link.clone()).into());
        }
        let text = devcontainer_schema::decode(&path, &resolved.read(MAX_BYTES)?).map_err(Error::from)?;
        Ok(Self { path, text })
    }

    pub(crate) fn properties(&self) -> Option<Map<String, Value>> {
        // The schema's limit on nesting protects the parser below.
        Document::parse(&self.path, &self.text).ok()?;
        jsonc_parser::parse_to_serde_value(self.text.trim_start_matches('\u{feff}'), &Default::default()).ok()
    }
}

/// A project's file, parsed, with what its variables stand for.
pub(crate) struct Parsed<'a> {
    pub document: Document,
    pub folder: &'a str,
    pub git_root: Option<&'a str>,
    id: String,
}

impl Project {
    /// A canonical folder with no configuration, which gets the host image.
    pub fn bare(folder: PathBuf) -> Self {
        let git_root = git_root(&folder).map(Into::into);
        Self {
            folder,
            config: None,
            label: None,
            run: None,
            image: None,
            net: None,
            review: false,
            git_root,
            within: None,
            env_file_names: None,
            built_from: Vec::new(),
            personal_features: None,
            compose_files: Copies::default(),
            profiles: BTreeMap::new(),
        }
    }

    /// Copies the profiles that the configuration names. A misshapen list is the planner's to report.
    pub fn with_profiles(mut self) -> Result<Self> {
        let properties = Value::from(self.config.as_ref().and_then(ConfigFile::properties));
        let names = properties.pointer("/customizations/lbox/network/profiles").and_then(Value::as_array);
        let profiles = Profiles::team(&self.folder);
        for name in names.into_iter().flatten().filter_map(Value::as_str) {
            if self.profiles.len() == MAX_PROFILES {
                return Err(Error::TooMany { what: "profiles", limit: MAX_PROFILES }.into());
            }
            let text = profiles.text(name)?;
            profiles.parse(name, &text)?;
            self.profiles.insert(name.into(), text);
        }
        Ok(self)
    }

    pub(crate) fn parse(&self) -> Result<Parsed<'_>, Error> {
        let folder = self.folder.to_str().ok_or_else(|| Error::PathNotText(self.folder.clone()))?;
        let (path, text) = match &self.config {
            Some(config) => (config.path.as_path(), config.text.as_str()),
            None => (Path::new(""), r#"{"image": "host"}"#),
        };
        let label = self.label.as_ref().map(|label| format!("\0{label}")).unwrap_or_default();
        Ok(Parsed {
            document: Document::parse(path, text)?,
            folder,
            git_root: self.git_root.as_deref().and_then(Path::to_str),
            id: short_hash(format!("{folder}\0{}{label}", path.display()), 32),
        })
    }

    /// Such a box needs no gateway, since nothing can open its network later.
    pub fn is_offline_run(&self) -> bool {
        self.run.is_some() && self.net == Some(NetMode::None)
    }

    pub(crate) fn uses_host_image(&self) -> bool {
        self.image.as_ref().map_or(self.config.is_none(), |image| image == HOST_IMAGE)
    }

    /// Whether Compose files describe the box. It reads none of them.
    pub fn is_composed(&self) -> bool {
        let properties =
            self.config.as_ref().filter(|_| self.image.is_none()).and_then(ConfigFile::properties);
        properties.is_some_and(|all| all.get("dockerComposeFile").is_some_and(|files| !files.is_null()))
    }

    pub(crate) fn uses_compose(&self, config: &Config) -> bool {
        self.image.is_none() && matches!(config.container, Container::Compose(_))
    }

    pub(crate) fn folder_name(&self) -> String {
        self.folder.file_name().map_or("root".into(), |name| name.to_string_lossy().into())
    }
}

impl Parsed<'_> {
    pub fn variables<'a>(&'a self, local_env: LocalEnv<'a>) -> Variables<'a> {
        Variables {
            local_workspace_folder: self.folder,
            git_root: self.git_root,
            devcontainer_id: &self.id,
            local_env,
        }
    }

    pub fn resolve(&self, local_env: LocalEnv<'_>) -> Result<devcontainer_schema::Resolved, Error> {
        Ok(self.document.resolve(&self.variables(local_env))?)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::testing::World;

    #[test]
    fn a_link_may_stay_in_the_project_but_not_leave_it() {
        let world = World::new();
        let outside = world.write("outside/devcontainer.json", "canary");
        world.write("home/project/shared/devcontainer.json", "ours");
        symlink("shared", world.folder.join("in")).unwrap();
        symlink(world.path("outside"), world.folder.join("out")).unwrap();
        let read =
            |path: &Path| ConfigFile::read(&world.folder.join(path), &world.folder).map(|file| file.text);

        assert_eq!(read(Path::new("in/devcontainer.json")).unwrap(), "ours");
        assert_eq!(read(&outside).unwrap(), "canary");
        let refusal = read(Path::new("out/devcontainer.json")).unwrap_err();
        assert!(refusal.message.ends_with("project/out leads out of the project"), "{refusal}");
    }
}
