//! Every key that the user has, from all three sources.

use std::collections::HashSet;
use std::fs::File;
use std::path::{self, Path, PathBuf};

use lbox_base::host_path::real;
use lbox_base::stored::Stored;
use lbox_base::{Context, Dirs, Report, Result};
use serde::{Deserialize, Serialize};

use crate::files::is_beyond;
use crate::signing::Unlocked;
use crate::ssh_config::SshConfig;
use crate::{Error, Key, Source, key_file, upstream};

/// Reads its sources afresh at each call, so changes by other processes count at once.
#[derive(Debug)]
pub struct Keyring {
    pub(crate) folder: PathBuf,
    pub(crate) unlocked: Unlocked,
    home: PathBuf,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// The agent's, then lbox's own, then those in files.
    pub keys: Vec<Key>,
    /// Why an agent or a file gave no usable key.
    pub problems: Vec<Report>,
}

#[derive(Default, Serialize, Deserialize)]
struct Registered {
    files: Vec<PathBuf>,
}

impl Stored for Registered {
    const VERSION: u32 = 1;
}

impl Keyring {
    pub fn new(dirs: &Dirs, home: &Path) -> Self {
        Self { folder: dirs.data.join("keys"), unlocked: Unlocked::default(), home: home.to_owned() }
    }

    /// Every key once. It never asks for a passphrase, and a broken source costs only its own keys.
    pub fn list(&self, upstream: Option<&Path>) -> Result<Vec<Key>> {
        Ok(self.survey(upstream)?.keys)
    }

    /// Like [`Self::list`], with what was wrong.
    pub fn survey(&self, upstream: Option<&Path>) -> Result<Listing> {
        self.survey_for(None, upstream)
    }

    /// Leaves out the key files that the project's box could have written or chosen.
    pub(crate) fn survey_for(&self, project: Option<&Path>, upstream: Option<&Path>) -> Result<Listing> {
        let mut listing = Listing::default();
        match upstream.map_or(Ok(Vec::new()), upstream::list) {
            Ok(keys) => listing.keys = keys,
            Err(error) => listing.problems.push(error.into()),
        }
        listing.problems.extend(lbox_base::stored::refuse_newer_beside(&self.own_folder()).err());
        for own in self.own_keys() {
            match own {
                Ok(key) => listing.add(key),
                Err(error) => listing.problems.push(error.into()),
            }
        }
        for path in self.key_files(project)? {
            let (keys, problem) = key_file::find(&path);
            let is_covered = keys.first().is_some_and(|key| listing.agent_holds(key));
            listing.problems.extend(problem.filter(|_| !is_covered).map(Report::from));
            keys.into_iter().for_each(|key| listing.add(key));
        }
        Ok(listing)
    }

    /// The real paths of the user's private key files that lie in this folder.
    pub fn private_files_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let (folder, files) = (real(folder), self.key_files(None)?);
        let inside = files.iter().map(|path| real(path)).filter(|path| path.starts_with(&folder));
        Ok(inside.filter(|path| key_file::is_private(path)).collect())
    }

    /// The key with this name, fingerprint or comment. A key is preferred to its certificate.
    pub fn find(&self, selector: &str, upstream: Option<&Path>) -> Result<Key> {
        let mut keys = self.list(upstream)?;
        let is_named = |key: &Key| key.name.as_deref() == Some(selector) || key.fingerprint == selector;
        if keys.iter().any(is_named) {
            keys.retain(is_named);
        } else {
            keys.retain(|key| key.comment == selector && !selector.is_empty());
        }
        require_one(selector, keys.iter().map(|key| &key.fingerprint))?;
        let key = keys.into_iter().min_by_key(Key::is_certificate);
        Ok(key.ok_or_else(|| Error::NoSuchKey(selector.to_owned()))?)
    }

    /// Adds a key file, or the private key beside a `.pub` file, to every later listing. It is cheap to
    /// repeat. The path must come from the user, never from a repository or a box.
    pub fn register_file(&self, path: &Path) -> Result<()> {
        let path = self.resolve(path)?;
        if !self.registered()?.files.contains(&path) {
            self.change(&self.registered_path(), |registered: &mut Registered| {
                registered.files.retain(|known| *known != path);
                registered.files.push(path);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Undoes [`Self::register_file`].
    pub fn forget_file(&self, path: &Path) -> Result<()> {
        let path = self.resolve(path)?;
        self.change(&self.registered_path(), |registered: &mut Registered| {
            let index = registered.files.iter().position(|known| *known == path);
            registered.files.remove(index.ok_or(Error::NotRegistered(path))?);
            Ok(())
        })
    }

    fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let path = path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home.join(rest));
        path::absolute(key_file::private_path(&path))
            .with_context(|| format!("cannot find {}", path.display()))
    }

    fn registered_path(&self) -> PathBuf {
        self.folder.join("files.json")
    }

    fn registered(&self) -> Result<Registered> {
        Ok(Registered::load(&self.registered_path())?.unwrap_or_default())
    }

    fn key_files(&self, project: Option<&Path>) -> Result<Vec<PathBuf>> {
        let defaults = key_file::DEFAULT_NAMES.map(|name| self.home.join(".ssh").join(name));
        let configured = SshConfig::load(&self.home, project).identity_files;
        let all = defaults.into_iter().chain(configured).chain(self.registered()?.files);
        let mut seen = HashSet::new();
        let private = all.map(|path| key_file::private_path(&path));
        Ok(private.filter(|path| is_beyond(project, path) && seen.insert(path.clone())).collect())
    }

    /// Keeps other writers out until the result is dropped. Readers need no lock.
    pub(crate) fn lock(&self) -> Result<File> {
        Dirs::create_private(&self.folder)?;
        let path = self.folder.join("lock");
        let locked = File::create(&path).and_then(|file| file.lock().map(|()| file));
        locked.with_context(|| format!("cannot lock {}", path.display()))
    }

    pub(crate) fn change<S: Stored + Default, T>(
        &self,
        path: &Path,
        edit: impl FnOnce(&mut S) -> Result<T, Error>,
    ) -> Result<T> {
        let _lock = self.lock()?;
        let mut stored = S::load(path)?.unwrap_or_default();
        let outcome = edit(&mut stored)?;
        stored.save(path)?;
        Ok(outcome)
    }
}

impl Listing {
    fn add(&mut self, mut key: Key) {
        if let Some(listed) = self.keys.iter_mut().find(|listed| listed.blob == key.blob) {
            listed.name = listed.name.take().or(key.name);
            return;
        }
        if self.agent_holds(&key) {
            key.source = Source::Agent;
        }
        self.keys.push(key);
    }

    /// Whether the agent has this key, or the key in this certificate.
    fn agent_holds(&self, key: &Key) -> bool {
        let mut held = self.keys.iter().filter(|held| held.source == Source::Agent && !held.is_certificate());
        held.any(|held| held.fingerprint == key.fingerprint)
    }
}

/// Fails if a selector matched several different keys.
pub(crate) fn require_one<'a>(
    selector: &str,
    matched: impl Iterator<Item = &'a String>,
) -> Result<(), Error> {
    let mut fingerprints: Vec<_> = matched.cloned().collect();
    fingerprints.sort();
    fingerprints.dedup();
    if fingerprints.len() > 1 {
        return Err(Error::Ambiguous { selector: selector.to_owned(), fingerprints });
    }
    Ok(())
}
