//! Named files of network rules, which a person or a team keeps.

use std::path::{Path, PathBuf};
use std::{fs, io};

use lbox_base::{Context, Dirs, Result};
use serde::{Deserialize, Serialize};
use toml_edit::{Array, DocumentMut};

use crate::error::Error;
use crate::host_path::Resolved;
use crate::settings::{NetList, add_entry, refuse_newer};

const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    version: u32,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub allow: Vec<String>,
    /// These open public addresses only.
    #[serde(default)]
    pub allow_public: Vec<String>,
    #[serde(default)]
    pub deny: Vec<String>,
}

impl Profile {
    fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        refuse_newer(path, text, VERSION)?;
        toml::from_str(text).map_err(|error| {
            let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
            let message = lbox_base::text::one_line(&error.message().replace(" field ", " key "));
            Error::Profile { path: path.into(), line: before.matches('\n').count() + 1, message }
        })
    }
}

/// A folder of profiles.
#[derive(Debug, Clone)]
pub struct Profiles {
    folder: PathBuf,
    /// For a team's: the project, in which a box can make links.
    project: Option<PathBuf>,
}

impl Profiles {
    pub const MAX_SIZE: usize = 64 << 10;

    pub fn personal(dirs: &Dirs) -> Self {
        Self { folder: dirs.config.join("profiles"), project: None }
    }

    /// Those of a canonical project folder.
    pub fn team(project: &Path) -> Self {
        Self { folder: project.join(".devcontainer/profiles"), project: Some(project.into()) }
    }

    pub fn path(&self, name: &str) -> Result<PathBuf> {
        if !is_name(name) {
            return Err(Error::invalid("profile name", name, "up to 64 letters, digits, `-` and `_`").into());
        }
        Ok(self.folder.join(format!("{name}.toml")))
    }

    /// In order.
    pub fn names(&self) -> Result<Vec<String>> {
        let entries = match fs::read_dir(self.resolve(&self.folder)?.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot read {}", self.folder.display()))?,
        };
        let name = |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".toml")?.to_owned());
        let mut names: Vec<_> = entries.flatten().filter_map(name).filter(|name| is_name(name)).collect();
        names.sort();
        Ok(names)
    }

    pub fn read(&self, name: &str) -> Result<Profile> {
        self.parse(name, &self.text(name)?)
    }

    /// The profile's text with these entries added and its comments kept. One that is not there starts empty.
    pub fn extended(&self, name: &str, entries: &[(NetList, String)]) -> Result<String> {
        let path = self.path(name)?;
        let exists = self.resolve(&path)?.exists()?;
        let text = if exists { self.text(name)? } else { format!("version = {VERSION}\n") };
        self.parse(name, &text)?;
        let mut document: DocumentMut =
            text.parse().with_context(|| format!("cannot read {}", path.display()))?;
        for (list, entry) in entries {
            let item = document.entry(list.key()).or_insert(toml_edit::value(Array::new()));
            if let Some(known) = item.as_array_mut() {
                add_entry(known, entry);
            }
        }
        Ok(document.to_string())
    }

    pub fn parse(&self, name: &str, text: &str) -> Result<Profile> {
        Ok(Profile::parse(&self.path(name)?, text)?)
    }

    pub(crate) fn text(&self, name: &str) -> Result<String> {
        let path = self.path(name)?;
        let resolved = self.resolve(&path)?;
        if !resolved.exists()? {
            return Err(Error::MissingProfile(path).into());
        }
        Ok(resolved.read_text(Self::MAX_SIZE)?)
    }

    fn resolve(&self, path: &Path) -> Result<Resolved, Error> {
        let resolved = Resolved::new(path)?;
        let left = self.project.as_ref().filter(|project| !resolved.path.starts_with(project));
        match left.and_then(|project| resolved.link_under(project)) {
            Some(link) => Err(Error::WritableLink { path: path.into(), link: link.clone() }),
            None => Ok(resolved),
        }
    }
}

fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}
