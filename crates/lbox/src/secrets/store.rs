//! The secrets on disk, in files that only the user can read.
//!
//! ```text
//! <data>/secrets/lock          held while any file changes
//! <data>/secrets/global.json
//! <data>/secrets/ID.json       one project's, named like its box
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use lbox_base::stored::Stored;
use lbox_base::{Context, Dirs, Result};
use lbox_net::Rule;
use lbox_supervisor::boxes::BoxDir;
use serde::{Deserialize, Serialize};

use super::Value;

pub(super) const PLACEHOLDER_PREFIX: &str = "lbox_secret_";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub placeholder: String,
    pub hosts: Vec<Rule>,
    pub source: Source,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Value(Value),
    /// A program and its arguments, which print the value.
    Command(Vec<String>),
}

pub type Entries = BTreeMap<String, Entry>;

#[derive(Serialize, Deserialize)]
struct SecretsFile {
    folder: Option<PathBuf>,
    secrets: Entries,
}

impl Stored for SecretsFile {
    const VERSION: u32 = 1;
}

/// The secrets of one project, or those that all projects share.
#[derive(Debug)]
pub struct Store {
    dir: PathBuf,
    file: PathBuf,
    project: Option<PathBuf>,
}

impl Store {
    pub fn new(dirs: &Dirs, project: Option<&Path>) -> Self {
        let dir = dirs.data.join("secrets");
        let name = project.map_or("global".into(), |folder| BoxDir::of(dirs, folder).id().to_owned());
        Self { file: dir.join(format!("{name}.json")), dir, project: project.map(Into::into) }
    }

    /// What a project's box gets. Its own hide global ones of the same name.
    pub fn in_force(dirs: &Dirs, project: &Path) -> Result<Entries> {
        let mut entries = Self::new(dirs, None).entries()?;
        entries.extend(Self::new(dirs, Some(project)).entries()?);
        Ok(entries)
    }

    pub fn entries(&self) -> Result<Entries> {
        let file = SecretsFile::load(&self.file).map_err(|mut report| {
            // The parser's words may quote a value.
            if let Some((start, _)) = report.message.split_once(" is damaged:") {
                report.message = format!("{start} is damaged");
            }
            report
        })?;
        Ok(file.map(|file| file.secrets).unwrap_or_default())
    }

    /// A secret that is replaced keeps its placeholder, so that programs which hold it go on working.
    pub fn add(&self, name: &str, hosts: Vec<Rule>, source: Source) -> Result<()> {
        let fresh = new_placeholder()?;
        self.change(|entries| {
            let placeholder = entries.remove(name).map_or(fresh, |old| old.placeholder);
            entries.insert(name.into(), Entry { placeholder, hosts, source });
        })
    }

    /// Takes the secrets of the same project in its former folder.
    pub fn take_over(&self, former: &Self) -> Result<()> {
        let secrets = former.entries()?;
        if secrets.is_empty() {
            return Ok(());
        }
        self.change(|entries| *entries = secrets.into_iter().chain(std::mem::take(entries)).collect())?;
        former.change(Entries::clear)
    }

    /// Tells whether it was there.
    pub fn remove(&self, name: &str) -> Result<bool> {
        self.change(|entries| entries.remove(name).is_some())
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Entries) -> T) -> Result<T> {
        Dirs::create_private(&self.dir)?;
        let _lock = File::create(self.dir.join("lock"))
            .and_then(|lock| lock.lock().map(|()| lock))
            .with_context(|| format!("cannot lock {}", self.dir.display()))?;
        let mut secrets = self.entries()?;
        let outcome = edit(&mut secrets);
        if !secrets.is_empty() {
            SecretsFile { folder: self.project.clone(), secrets }.save(&self.file)?;
        } else if self.file.exists() {
            fs::remove_file(&self.file).with_context(|| format!("cannot delete {}", self.file.display()))?;
        }
        Ok(outcome)
    }
}

/// Made of characters that need no quoting in a shell, a URL or a header.
fn new_placeholder() -> Result<String> {
    let mut bytes = [0; 16];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())
        .context("cannot get random numbers")?;
    Ok(format!("{PLACEHOLDER_PREFIX}{:032x}", u128::from_ne_bytes(bytes)))
}
