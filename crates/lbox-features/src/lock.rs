//! `devcontainer-lock.json`, in the form that the reference CLI reads and writes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use devcontainer_schema::decode;
use lbox_image::Digest;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::beneath::Beneath;
use crate::collation::Collated;
use crate::error::Error;
use crate::graph::Graph;
use crate::id::{Location, Remote};
use crate::package::Package;

/// What a build does with `devcontainer-lock.json`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LockMode {
    /// Installs what is locked, and locks the rest.
    #[default]
    Write,
    /// Installs what is locked, and leaves the file as it is.
    Read,
    /// Asks for every Feature again, and locks what it gets.
    Update,
    /// Fails unless the file says exactly what the configuration needs.
    Frozen,
    /// Neither reads nor writes it.
    Ignore,
}

type Entries = BTreeMap<String, Value>;

#[derive(Deserialize)]
struct Content {
    #[serde(default)]
    features: Entries,
}

pub(crate) struct Lock<'a> {
    project: &'a Beneath,
    folder: &'a Path,
    name: &'static str,
    mode: LockMode,
    /// `None` if there is no file.
    found: Option<Entries>,
}

impl<'a> Lock<'a> {
    /// `config_file` is relative to `project`.
    pub fn read(project: &'a Beneath, config_file: &'a Path, mode: LockMode) -> Result<Self, Error> {
        let is_hidden = config_file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let name = if is_hidden { ".devcontainer-lock.json" } else { "devcontainer-lock.json" };
        let folder = config_file.parent().unwrap_or(Path::new(""));
        let mut lock = Self { project, folder, name, mode, found: None };
        if mode != LockMode::Ignore {
            let text =
                project.read(&folder.join(name))?.map(|bytes| decode(lock.path(), &bytes)).transpose()?;
            lock.found = match text.as_deref().map(parse).transpose() {
                Ok(found) => found,
                // As after a merge conflict. None of it would be used.
                Err(_) if mode == LockMode::Update => None,
                Err(problem) => return Err(Error::DamagedLock { path: lock.path(), problem }),
            };
        }
        Ok(lock)
    }

    /// The digest that a Feature must have.
    pub fn pin(&self, id: &str) -> Option<Digest> {
        integrity(self.found.as_ref().filter(|_| self.mode != LockMode::Update)?.get(id)?)
    }

    /// Brings the file in line with `graph`. A file that cannot be written gives a notice.
    pub fn settle(&self, graph: &Graph) -> Result<Option<String>, Error> {
        let found = self.found.clone().unwrap_or_default();
        let mut wanted: Entries = graph
            .packages
            .iter()
            .filter_map(|(id, package)| Some((id.clone(), entry(id, package)?)))
            .collect();
        // Other tools do install these, so their entries stay.
        wanted.extend(graph.engines.iter().filter_map(|id| Some((id.clone(), found.get(id)?.clone()))));
        // An id that leads to the same installation as another needs no entry of its own.
        wanted.retain(|id, _| found.contains_key(id) || graph.nodes.iter().any(|node| node.id == *id));

        let differing = wanted.keys().chain(found.keys()).find(|id| wanted.get(*id) != found.get(*id));
        match (differing, self.mode) {
            (None, _) | (_, LockMode::Ignore | LockMode::Read) => Ok(None),
            (Some(id), LockMode::Frozen) => Err(self.stale(id)),
            (Some(_), LockMode::Write | LockMode::Update) => {
                let written = self.project.replace(self.folder, self.name, text(wanted).as_bytes());
                Ok(written.err().map(|error| format!("cannot write {}: {error}", self.path().display())))
            }
        }
    }

    fn stale(&self, id: &str) -> Error {
        match self.found {
            Some(_) => Error::StaleLock { path: self.path(), id: id.to_owned() },
            None => Error::NoLock(self.path()),
        }
    }

    fn path(&self) -> PathBuf {
        self.project.0.join(self.folder).join(self.name)
    }
}

fn parse(text: &str) -> Result<Entries, String> {
    // An empty file is how older tools are asked to start a lock.
    if text.trim().is_empty() {
        return Ok(Entries::new());
    }
    let Content { features } = serde_json::from_str(text).map_err(|error| error.to_string())?;
    match features.iter().find(|(_, entry)| integrity(entry).is_none()) {
        Some((id, _)) => Err(format!("the `integrity` of {id} is not a SHA-256 digest")),
        None => Ok(features),
    }
}

fn integrity(entry: &Value) -> Option<Digest> {
    Digest::parse(entry["integrity"].as_str()?)
}

/// The format has no place for a folder, or for the old form that names a GitHub release.
fn is_locked(id: &str, location: &Location) -> bool {
    match location {
        Location::Remote(Remote::Registry(_)) => true,
        Location::Remote(Remote::Tarball(url)) => url == id,
        Location::Folder(_) => false,
    }
}

fn entry(id: &str, package: &Package) -> Option<Value> {
    let digest = package.digest.as_ref().filter(|_| is_locked(id, &package.location))?;
    let resolved = match package.location.collection_and_name() {
        Some((collection, name)) => format!("{collection}/{name}@{digest}"),
        None => id.to_owned(),
    };
    let dependencies: Vec<_> = package.manifest.depends_on.iter().map(|feature| &feature.id).collect();
    let fields = [
        ("version", json!(package.manifest.version)),
        ("resolved", json!(resolved)),
        ("integrity", json!(digest)),
        ("dependsOn", json!((!dependencies.is_empty()).then_some(dependencies))),
    ];
    Some(fields.into_iter().filter(|(_, value)| !value.is_null()).collect())
}

fn text(entries: Entries) -> String {
    let mut entries: Vec<_> = entries.into_iter().collect();
    entries.sort_by_cached_key(|(id, _)| Collated::new(id));
    format!("{:#}\n", json!({ "features": Map::from_iter(entries) }))
}
