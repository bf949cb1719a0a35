//! Which keys a project sees. Only [`Keyring::attach_all`] ever widens that to all of them.

use std::collections::BTreeMap;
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
    projects: BTreeMap<PathBuf, Vec<Attached>>,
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
        Ok(self.list(upstream)?.into_iter().filter(|key| visibility.includes(key)).collect())
    }

    pub fn visibility(&self, project: &Path) -> Result<Visibility> {
        let mut all = Attachments::load(&self.attachments_path())?.unwrap_or_default();
        Ok(all.projects.remove(&all.name_of(project)).map_or(Visibility::All, Visibility::Only))
    }

    /// Attaches the key with this name, fingerprint or comment. The project then sees only attached keys.
    pub fn attach(&self, project: &Path, selector: &str, upstream: Option<&Path>) -> Result<Key> {
        let key = self.find(selector, upstream)?;
        self.change(&self.attachments_path(), |all: &mut Attachments| {
            let attached = all.projects.entry(all.name_of(project)).or_default();
            attached.retain(|attached| attached.fingerprint != key.fingerprint);
            attached.push(Attached { fingerprint: key.fingerprint.clone(), label: key.label().to_owned() });
            Ok(key)
        })
    }

    /// Detaches a key, even one that is gone. After the last, the project sees none.
    pub fn detach(&self, project: &Path, selector: &str, upstream: Option<&Path>) -> Result<Attached> {
        let present = self.find(selector, upstream).ok().map(|key| key.fingerprint);
        let is_meant = |attached: &Attached| {
            [&attached.fingerprint, &attached.label].iter().any(|text| *text == selector)
                || present.as_ref() == Some(&attached.fingerprint)
        };
        self.change(&self.attachments_path(), |all: &mut Attachments| {
            let attached = all.projects.get_mut(&all.name_of(project)).ok_or(Error::NoAttachments)?;
            require_one(selector, attached.iter().filter(|key| is_meant(key)).map(|key| &key.fingerprint))?;
            let index = attached.iter().position(is_meant);
            Ok(attached.remove(index.ok_or_else(|| Error::NotAttached(selector.to_owned()))?))
        })
    }

    /// Lets the project see every key again, present and future.
    pub fn attach_all(&self, project: &Path) -> Result<()> {
        self.change(&self.attachments_path(), |all: &mut Attachments| {
            all.projects.remove(&all.name_of(project));
            Ok(())
        })
    }

    /// Lets the project see no key.
    pub fn detach_all(&self, project: &Path) -> Result<()> {
        self.change(&self.attachments_path(), |all: &mut Attachments| {
            all.projects.insert(all.name_of(project), Vec::new());
            Ok(())
        })
    }

    fn attachments_path(&self) -> PathBuf {
        self.folder.join("attachments.json")
    }
}
