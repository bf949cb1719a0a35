//! Deletes and counts, in a way that may be killed at any moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lbox_base::{Context as _, Report, Result};
use lbox_runtime::fs::disk_usage;
use serde::{Deserialize, Serialize};

/// How the name of a folder starts that is being deleted. Nothing uses one, so the next run takes it up.
const ASIDE: &str = ".gone-";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Images,
    Layers,
    BuiltLayers,
    CachedSteps,
    ReownedLayers,
    CacheMounts,
    Features,
    ContextHashes,
    Tools,
    Unfinished,
    BoxFolders,
    Traces,
    Sockets,
    SshEntries,
}

impl Kind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Images => "images",
            Self::Layers => "pulled layers",
            Self::BuiltLayers => "built layers",
            Self::CachedSteps => "cached steps",
            Self::ReownedLayers => "re-owned layers",
            Self::CacheMounts => "cache mounts",
            Self::Features => "fetched Features",
            Self::ContextHashes => "hashes of contexts",
            Self::Tools => "copies of tools",
            Self::Unfinished => "unfinished work",
            Self::BoxFolders => "leftovers of boxes",
            Self::Traces => "traces of boxes",
            Self::Sockets => "stale sockets",
            Self::SshEntries => "stale SSH entries",
        }
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    pub count: usize,
    /// Bytes on disk.
    pub size: u64,
}

/// It has no kind of which nothing went.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Freed(pub BTreeMap<Kind, Amount>);

impl Freed {
    pub fn add(&mut self, kind: Kind, count: usize, size: u64) {
        if count > 0 {
            let amount = self.0.entry(kind).or_default();
            (amount.count, amount.size) = (amount.count + count, amount.size + size);
        }
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.0.contains_key(&kind)
    }

    pub fn size(&self) -> u64 {
        self.0.values().map(|amount| amount.size).sum()
    }
}

#[derive(Debug, Default)]
pub struct Bin {
    pub is_dry: bool,
    pub freed: Freed,
    pub failures: Vec<Report>,
    aside: Vec<(Kind, PathBuf)>,
}

impl Bin {
    pub fn new(is_dry: bool) -> Self {
        Self { is_dry, ..Self::default() }
    }

    /// Takes each from its place in one quick step, so that nobody finds half of it. Those that were
    /// named before are gone first, even after a power cut.
    pub fn set_aside(&mut self, kind: Kind, paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let stamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        let mut changed = BTreeSet::new();
        for path in paths {
            if self.is_dry {
                self.aside.push((kind, path));
                continue;
            }
            let aside = path.with_file_name(format!("{ASIDE}{stamp:x}-{}", self.aside.len()));
            let moved = match path.symlink_metadata() {
                Ok(file) if file.is_dir() => {
                    fs::rename(&path, &aside).map(|()| self.aside.push((kind, aside)))
                }
                _ => self.delete_one(kind, &path),
            };
            moved.or_else(unless_gone).with_context(|| format!("cannot delete {}", path.display()))?;
            changed.extend(path.parent().map(Path::to_owned));
        }
        changed.iter().try_for_each(|folder| {
            let synced = File::open(folder).and_then(|folder| folder.sync_all());
            synced.with_context(|| format!("cannot write to {}", folder.display()))
        })
    }

    /// Deletes what was set aside, which is the slow part.
    pub fn empty(&mut self) {
        for (kind, path) in std::mem::take(&mut self.aside) {
            self.delete(kind, [path]);
        }
    }

    /// For what is of no use to anyone, whole or in part. One failure does not stop the rest.
    pub fn delete(&mut self, kind: Kind, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            let deleted = self.delete_one(kind, &path).or_else(unless_gone);
            self.failures.extend(deleted.with_context(|| format!("cannot delete {}", path.display())).err());
        }
    }

    fn delete_one(&mut self, kind: Kind, path: &Path) -> io::Result<()> {
        let (is_folder, size) = (path.symlink_metadata()?.is_dir(), size_of(path));
        match (self.is_dry, is_folder) {
            (true, _) => {}
            (false, true) => fs::remove_dir_all(path)?,
            (false, false) => fs::remove_file(path)?,
        }
        self.freed.add(kind, 1, size);
        Ok(())
    }
}

/// Bytes on disk. It is only for show, so what cannot be read counts as empty.
pub fn size_of(path: &Path) -> u64 {
    let Ok(file) = path.symlink_metadata() else { return 0 };
    let below = if file.is_dir() { File::open(path).and_then(disk_usage).unwrap_or(0) } else { 0 };
    file.blocks() * 512 + below
}

fn unless_gone(error: io::Error) -> io::Result<()> {
    if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

#[cfg(test)]
mod tests {
    use lbox_base::stored::paths_in;

    use super::*;

    #[test]
    fn a_folder_leaves_its_name_whole_and_no_link_is_followed() {
        let top = tempfile::tempdir().unwrap();
        let [layer, link, other] = ["layer", "link", "other"].map(|name| top.path().join(name));
        for folder in [&layer, &other] {
            fs::create_dir(folder).unwrap();
            fs::write(folder.join("file"), [1; 8192]).unwrap();
        }
        for place in [&link, &layer.join("link")] {
            std::os::unix::fs::symlink(&other, place).unwrap();
        }
        let run = |is_dry| {
            let mut bin = Bin::new(is_dry);
            bin.set_aside(Kind::Layers, [layer.clone(), link.clone(), top.path().join("absent")]).unwrap();
            let whole = paths_in(top.path()).unwrap().iter().filter(|it| it.join("link").exists()).count();
            assert_eq!((layer.exists(), whole), (is_dry, 1));
            bin.empty();
            assert_eq!(bin.failures, []);
            bin.freed
        };
        let foreseen = run(true);
        assert_eq!(foreseen.0[&Kind::Layers].count, 2);
        assert_eq!(run(false), foreseen);
        assert_eq!(paths_in(&other).unwrap(), [other.join("file")]);
        assert_eq!(paths_in(top.path()).unwrap(), [other]);
    }
}
