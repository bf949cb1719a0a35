//! The files that describe a Compose project, as they were when first read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::host_path::Resolved;

pub(crate) const MAX_FILE_SIZE: usize = 1 << 20;

/// Clones share their contents, so one command reads each file once: what it checks is what it starts,
/// whatever a running box writes meanwhile. Those that come from a box's record take no more files.
#[derive(Debug, Clone, Default)]
pub struct Copies(Arc<Mutex<Contents>>);

#[derive(Debug, Default)]
struct Contents {
    /// By the path as named.
    files: BTreeMap<PathBuf, FileCopy>,
    age: Age,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Age {
    /// `initializeCommand` may yet write the files.
    #[default]
    Early,
    Initialized,
    Recorded,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileCopy {
    /// Has no link in it.
    pub real: PathBuf,
    /// `None` if there was no such file.
    pub text: Option<String>,
}

impl Copies {
    /// Call this once `initializeCommand` has run, or was declined. True if it changed a file.
    pub fn initialized(&self) -> bool {
        let mut contents = self.contents();
        if contents.age == Age::Recorded {
            return false;
        }
        contents.age = Age::Initialized;
        let is_stale = contents.files.iter().any(|(named, copy)| copy.change(named).is_some());
        if is_stale {
            contents.files.clear();
        }
        is_stale
    }

    pub fn is_empty(&self) -> bool {
        self.contents().files.is_empty()
    }

    /// The real paths of the files that were there.
    pub(crate) fn found(&self) -> Vec<PathBuf> {
        self.contents()
            .files
            .values()
            .filter(|copy| copy.text.is_some())
            .map(|copy| copy.real.clone())
            .collect()
    }

    pub(crate) fn age(&self) -> Age {
        self.contents().age
    }

    pub(crate) fn len(&self) -> usize {
        self.contents().files.len()
    }

    pub(crate) fn get(&self, named: &Path) -> Option<FileCopy> {
        self.contents().files.get(named).cloned()
    }

    pub(crate) fn keep(&self, named: &Path, copy: FileCopy) {
        self.contents().files.insert(named.into(), copy);
    }

    /// What has become of each file that is no longer as copied.
    pub(crate) fn changes(&self, project: &Path) -> Vec<String> {
        let change = |(named, copy): (&PathBuf, &FileCopy)| {
            let shown = copy.real.strip_prefix(project).unwrap_or(&copy.real);
            Some(format!("{} {}", shown.display(), copy.change(named)?))
        };
        self.contents().files.iter().filter_map(change).collect()
    }

    pub(crate) fn moved(&self, moved: &lbox_base::Move) -> Self {
        let file = |(named, copy): (PathBuf, FileCopy)| {
            (moved.of(&named), FileCopy { real: moved.of(&copy.real), ..copy })
        };
        let files = self.files().into_iter().map(file).collect();
        Self(Arc::new(Mutex::new(Contents { files, age: self.age() })))
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn files(&self) -> BTreeMap<PathBuf, FileCopy> {
        self.contents().files.clone()
    }
}

impl FileCopy {
    /// A link that leads elsewhere now is not followed.
    fn change(&self, named: &Path) -> Option<&'static str> {
        let Some(now) = Resolved::new(named).ok().filter(|now| now.path == self.real) else {
            return Some("changed");
        };
        match (&self.text, now.path.is_file()) {
            (None, false) => None,
            (None, true) => Some("was added"),
            (Some(_), false) => Some("was removed"),
            (Some(text), true) => {
                (now.read_text(MAX_FILE_SIZE).ok().as_ref() != Some(text)).then_some("changed")
            }
        }
    }
}

impl PartialEq for Copies {
    fn eq(&self, other: &Self) -> bool {
        self.files() == other.files()
    }
}

impl Serialize for Copies {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.files().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Copies {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let files = BTreeMap::deserialize(deserializer)?;
        Ok(Self(Arc::new(Mutex::new(Contents { files, age: Age::Recorded }))))
    }
}
