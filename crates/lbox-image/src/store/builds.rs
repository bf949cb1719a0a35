//! Built layers, and the cache that leads from a step to its layer.
//!
//! A built layer has a random name in a folder of its own, so it cannot pose as a pulled one.
//! A step is a symlink to that name. It is first listed under the id of this boot, which keeps it
//! through a `kill -9` but not through a power cut, and moves once its layer is on disk.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use lbox_base::stored::{Stored, paths_in};
use lbox_base::{Context, Dirs, Result};
use serde_json::json;

use super::draft::{Draft, random_id};
use super::{LAYER_RECORD, LayerRecord, Store, TREE};
use crate::digest::Digest;

const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

/// All of its state is on disk, so it works across a fork and beside other builds.
#[derive(Debug, Clone)]
pub struct Builds {
    store: Store,
    synced: PathBuf,
    unsynced: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BuiltLayer {
    /// Random: it differs each time that a step runs, and between stores.
    pub id: String,
    /// A lower directory for overlayfs.
    pub path: PathBuf,
}

impl Store {
    pub fn builds(&self) -> Builds {
        let boot = fs::read(BOOT_ID).map_or_else(|_| random_id(), |id| Digest::of(&id));
        let steps = self.path("steps");
        Builds { store: self.clone(), synced: steps.join("synced"), unsynced: steps.join(boot.short()) }
    }
}

impl Builds {
    /// Works on the host too.
    pub fn find(&self, scope: &str, key: &str) -> Option<BuiltLayer> {
        let name = step_name(scope, key);
        let id = [&self.unsynced, &self.synced].into_iter().find_map(|steps| target(&steps.join(&name)))?;
        Some(self.layer(&id)).filter(|layer| layer.path.is_dir())
    }

    /// The layer that an image from `cacheFrom` has for this step, right above `parent`. That is `None`
    /// for the first step on a base image.
    pub fn find_imported(&self, scope: &str, key: &str, parent: Option<&Path>) -> Option<BuiltLayer> {
        self.find(scope, &imported_key(key, parent))
    }

    /// Lists an image's steps, lowest first, for [`Self::find_imported`].
    pub(crate) fn chain_imported<'a>(
        &self,
        scope: &str,
        steps: impl Iterator<Item = (&'a str, BuiltLayer)>,
    ) -> Result<()> {
        let mut parent = None;
        for (key, layer) in steps {
            let key = imported_key(key, parent.as_deref());
            let is_new = self.find(scope, &key).as_ref() != Some(&layer);
            if let Some(id) = Digest::from_hex(&layer.id).filter(|_| is_new) {
                Dirs::create_private(&self.unsynced)?;
                link(&id, &self.unsynced.join(step_name(scope, &key))).context("cannot keep a step")?;
            }
            parent = Some(layer.path);
        }
        Ok(())
    }

    /// An empty layer to fill, in U0.
    pub fn draft(&self) -> Result<Draft> {
        let drafts = self.store.path("drafts");
        for folder in [&drafts, &self.store.path("built"), &self.synced, &self.unsynced] {
            Dirs::create_private(folder)?;
        }
        Draft::create(&drafts).with_context(|| format!("cannot start a layer in {}", drafts.display()))
    }

    /// Makes the draft, which must no longer be mounted, the layer of this step. In U0.
    /// What is left of it is only to be dropped.
    pub fn commit(&self, draft: &Draft, scope: &str, key: &str) -> Result<BuiltLayer> {
        let place = self.store.built_path(&draft.id);
        let keep = || -> io::Result<()> {
            // Not `save`, which would wait for the disk at every step.
            let mut record = json!(LayerRecord { size: size_of(&draft.changes), ..LayerRecord::default() });
            record["version"] = LayerRecord::VERSION.into();
            fs::create_dir(&place)?;
            fs::write(place.join(LAYER_RECORD), record.to_string())?;
            fs::rename(&draft.changes, place.join(TREE))?;
            link(&draft.id, &self.unsynced.join(step_name(scope, key)))
        };
        keep().with_context(|| format!("cannot keep a layer in {}", place.display()))?;
        Ok(self.layer(&draft.id))
    }

    /// Makes a built layer that of one more step. In U0.
    pub fn assign(&self, layer: &Path, scope: &str, key: &str) -> Result<()> {
        let id = layer.parent().and_then(|folder| Digest::from_hex(folder.file_name()?.to_str()?));
        let id = id.ok_or(io::Error::from(io::ErrorKind::InvalidInput));
        id.and_then(|id| link(&id, &self.unsynced.join(step_name(scope, key)))).context("cannot keep a step")
    }

    /// Puts all that was committed on disk with one sync, and clears what killed builds left.
    pub fn flush(&self) -> Result<()> {
        Draft::sweep(&self.store.path("drafts"));
        self.sync().with_context(|| format!("cannot write to {}", self.synced.display()))
    }

    /// The steps that lead to none but these folders of layers, and all that earlier boots did not sync.
    pub(super) fn dead_steps(&self, going: &HashSet<&Path>) -> Result<Vec<PathBuf>> {
        let is_alive = |step: &Path| {
            let layer = target(step).map(|id| self.store.built_path(&id));
            layer.is_some_and(|layer| layer.is_dir() && !going.contains(layer.as_path()))
        };
        let mut dead = Vec::new();
        for folder in paths_in(&self.store.path("steps"))? {
            if folder == self.synced || folder == self.unsynced {
                dead.extend(paths_in(&folder)?.into_iter().filter(|step| !is_alive(step)));
            } else {
                dead.push(folder);
            }
        }
        Ok(dead)
    }

    fn sync(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.unsynced).into_iter().flatten().flatten();
        let named = entries.filter(|entry| entry.path().extension().is_none());
        let steps: Vec<_> = named.filter_map(|entry| Some((target(&entry.path())?, entry))).collect();
        if !steps.is_empty() {
            rustix::fs::syncfs(File::open(&self.synced)?)?;
        }
        for (id, entry) in steps {
            link(&id, &self.synced.join(entry.file_name()))?;
            if target(&entry.path()) == Some(id) {
                // Another build may be doing the same.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }

    fn layer(&self, id: &Digest) -> BuiltLayer {
        BuiltLayer { id: id.hex().to_owned(), path: self.store.built_path(id).join(TREE) }
    }
}

/// An image chooses `key`, so it must not be able to name a step that was built here.
fn imported_key(key: &str, parent: Option<&Path>) -> String {
    let id = parent.and_then(Path::parent).and_then(Path::file_name);
    format!("imported on {}: {key}", id.unwrap_or_default().display())
}

fn step_name(scope: &str, key: &str) -> String {
    Digest::of(json!([scope, key]).to_string().as_bytes()).hex().to_owned()
}

fn target(step: &Path) -> Option<Digest> {
    Digest::from_hex(fs::read_link(step).ok()?.to_str()?)
}

fn link(id: &Digest, step: &Path) -> io::Result<()> {
    let fresh = step.with_extension(random_id().short());
    symlink(id.hex(), &fresh)?;
    fs::rename(fresh, step)
}

/// Only for show, so what cannot be read counts as empty.
fn size_of(tree: &Path) -> u64 {
    let (mut size, mut folders) = (0u64, vec![tree.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(status) if status.is_dir() => folders.push(entry.path()),
                Ok(status) if status.is_file() => size = size.saturating_add(status.len()),
                _ => {}
            }
        }
    }
    size
}
