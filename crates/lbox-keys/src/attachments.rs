//! Which keys a project sees. Only [`Keyring::attach_all`] ever widens that to all of them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use lbox_base::Result;
use lbox_base::stored::Stored;
use serde::{Deserialize, Serialize};

use crate::keyring::require_one;
use crate::{Error, Key, Keyring};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Visibility {
    All,
    /// Perhaps none, and perhaps keys that are now gone.
    Only(Vec<Attached>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attached {
    /// What counts. It covers the key's certificates too, so they can be renewed.
    pub fingerprint: String,
    /// What the key was called when it was attached.
    pub label: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Attachments {
    /// `None` is every key, for a folder below one that sees fewer.
    projects: BTreeMap<PathBuf, Option<Vec<Attached>>>,
}

impl Stored for Attachments {
    const VERSION: u32 = 1;
}

impl Attachments {
    /// A folder is stored by its real path, and keeps its entry if it later becomes a link.
    fn name_of(&self, project: &Path) -> PathBuf {
        let real = project.canonicalize().ok().filter(|_| !self.projects.contains_key(project));
        real.unwrap_or_else(|| project.to_owned())
    }

    /// The folder's own keys, or else those of the nearest folder above that has an entry. The path as
    /// given comes first, so that turning a subfolder into a link is no way out.
    fn of(&self, project: &Path) -> Option<Vec<Attached>> {
        let name = self.name_of(project);
        project.ancestors().chain(name.ancestors()).find_map(|folder| self.projects.get(folder))?.clone()
    }

    fn set(&mut self, project: &Path, attached: Option<Vec<Attached>>) {
        self.projects.insert(self.name_of(project), attached);
    }
}

impl From<&Key> for Attached {
    fn from(key: &Key) -> Self {
        Self { fingerprint: key.fingerprint.clone(), label: key.label().to_owned() }
    }
}

impl Visibility {
    pub fn includes(&self, key: &Key) -> bool {
        match self {
            Self::All => true,
            Self::Only(attached) => attached.iter().any(|attached| attached.fingerprint == key.fingerprint),
        }
    }
}

impl Keyring {
    /// The keys that a project's boxes may use; without a project, all. Unreadable attachments are an error.
    pub fn visible_to(&self, project: Option<&Path>, upstream: Option<&Path>) -> Result<Vec<Key>> {
        let visibility = project.map_or(Ok(Visibility::All), |project| self.visibility(project))?;
        Ok(self
            .survey_for(project, upstream)?
            .keys
            .into_iter()
            .filter(|key| visibility.includes(key))
            .collect())
    }

    pub fn visibility(&self, project: &Path) -> Result<Visibility> {
        let all = Attachments::load(&self.attachments_path())?.unwrap_or_default();
        Ok(all.of(project).map_or(Visibility::All, Visibility::Only))
    }

    /// Attaches the key with this name, fingerprint or comment. The project then sees only attached keys.
    pub fn attach(&self, project: &Path, selector: &str, upstream: Option<&Path>) -> Result<Key> {
        let key = self.find(selector, upstream)?;
        self.change(&self.attachments_path(), |all: &mut Attachments| {
            let mut attached = all.of(project).unwrap_or_default();
            attached.retain(|attached| attached.fingerprint != key.fingerprint);
            attached.push(Attached::from(&key));
            all.set(project, Some(attached));
            Ok(key)
        })
    }

    /// Detaches a key, even one that is gone. After the last, the project sees none.
    /// A project that saw every key is left with the others that are present.
    pub fn detach(&self, project: &Path, selector: &str, upstream: Option<&Path>) -> Result<Attached> {
        let present = self.find(selector, upstream).ok().map(|key| key.fingerprint);
        let mut every_key: Vec<_> = self.list(upstream)?.iter().map(Attached::from).collect();
        // A certificate has its key's fingerprint.
        let mut seen = HashSet::new();
        every_key.retain(|key| seen.insert(key.fingerprint.clone()));
        let is_meant = |attached: &Attached| {
            [&attached.fingerprint, &attached.label].iter().any(|text| *text == selector)
                || present.as_ref() == Some(&attached.fingerprint)
        };
        self.change(&self.attachments_path(), |all: &mut Attachments| {
            let mut attached = all.of(project).unwrap_or(every_key);
            require_one(selector, attached.iter().filter(|key| is_meant(key)).map(|key| &key.fingerprint))?;
            let index = attached.iter().position(is_meant);
            let detached = attached.remove(index.ok_or_else(|| Error::NotAttached(selector.to_owned()))?);
            all.set(project, Some(attached));
            Ok(detached)
        })
    }

    /// Lets the project see every key again, present and future.
    pub fn attach_all(&self, project: &Path) -> Result<()> {
        self.change(&self.attachments_path(), |all: &mut Attachments| {
            all.projects.remove(&all.name_of(project));
            if all.of(project).is_some() {
                all.set(project, None);
            }
            Ok(())
        })
    }

    /// Lets the project see no key.
    pub fn detach_all(&self, project: &Path) -> Result<()> {
        self.change(&self.attachments_path(), |all: &mut Attachments| {
            all.set(project, Some(Vec::new()));
            Ok(())
        })
    }

    /// A project that was moved goes on seeing only the keys that it saw.
    pub fn follow_project(&self, from: &Path, to: &Path) -> Result<()> {
        let Visibility::Only(attached) = self.visibility(from)? else { return Ok(()) };
        self.change(&self.attachments_path(), |all: &mut Attachments| {
            all.set(to, Some(attached));
            Ok(())
        })
    }

    fn attachments_path(&self) -> PathBuf {
        self.folder.join("attachments.json")
    }
}
