//! What the store holds that nobody wants.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use lbox_base::in_use::is_held;
use lbox_base::stored::{Stored, paths_in};
use lbox_base::{Context, Result};

use super::{Image, ImageRecord, LAYER_RECORD, LayerRecord, Store, TREE, Writer};
use crate::Reference;
use crate::digest::Digest;

/// The images to keep, beside those whose layers a process holds.
#[derive(Debug, Default)]
pub struct Wanted {
    pub ids: BTreeSet<String>,
    pub names: Vec<Reference>,
    /// Also those that were built here and have a name, which no pull would bring back.
    pub named_builds: bool,
}

/// Pulls wait while this lives. The store stays sound at every moment if the paths go in this order, and
/// each folder is renamed before it is emptied.
#[derive(Debug, Default)]
pub struct Unused {
    /// Each with its record.
    pub images: Vec<(Image, PathBuf)>,
    pub steps: Vec<PathBuf>,
    pub built: Vec<PathBuf>,
    pub layers: Vec<PathBuf>,
    /// What killed pulls, builds and deletions left.
    pub unfinished: Vec<PathBuf>,
    /// What stays only for [`Wanted::named_builds`].
    pub spared: Vec<Reference>,
    _lock: Option<File>,
}

struct Entry {
    image: Image,
    file: PathBuf,
    is_built: bool,
}

impl Store {
    /// Fails if any image's record cannot be read, since its layers would look unused. No build may run.
    pub fn unused(&self, wanted: &Wanted) -> Result<Unused> {
        let lock = File::open(self.path("lock")).ok();
        lock.iter().try_for_each(File::lock).context("cannot lock the images")?;
        let mut unused = Unused { _lock: lock, ..Unused::default() };
        let mut rest = self.entries(&mut unused.unfinished)?;

        let is_named = |image: &Image| image.references.iter().any(|name| wanted.names.contains(name));
        let mut kept: Vec<_> =
            rest.extract_if(.., |it| wanted.ids.contains(&it.image.id) || is_named(&it.image)).collect();
        // A throw-away box may have no record.
        let known = layers_of(kept.iter());
        kept.extend(rest.extract_if(.., |it| {
            let mut own = it.image.layers.iter().filter(|layer| !known.contains(*layer)).peekable();
            own.peek().is_some() && own.all(|layer| is_held(layer))
        }));
        if wanted.named_builds {
            for entry in rest.extract_if(.., |it| it.is_built && !it.image.references.is_empty()) {
                unused.spared.extend(entry.image.references.iter().cloned());
                kept.push(entry);
            }
        }
        // The base of a built image costs nothing more, and a rebuild would have to pull it again.
        let of_builds = layers_of(kept.iter().filter(|it| it.is_built));
        rest.retain(|it| it.is_built || !it.image.layers.iter().all(|layer| of_builds.contains(layer)));
        unused.images = rest.into_iter().map(|it| (it.image, it.file)).collect();

        let mut trees = layers_of(kept.iter());
        for entry in &kept {
            trees.extend(self.steps_of(&entry.image)?.into_iter().map(|step| step.layer));
        }
        let stays = |folder: &Path| {
            let tree = folder.join(TREE);
            trees.contains(&tree) || is_held(&tree) || LayerRecord::is_newer(&folder.join(LAYER_RECORD))
        };
        for (name, list) in [("layers", &mut unused.layers), ("built", &mut unused.built)] {
            for folder in paths_in(&self.path(name))? {
                match id_of(&folder, "") {
                    Some(_) if stays(&folder) => {}
                    Some(_) => list.push(folder),
                    None => unused.unfinished.push(folder),
                }
            }
        }
        unused.steps = self.builds().dead_steps(&unused.built.iter().map(PathBuf::as_path).collect())?;
        for name in ["scratch", "drafts"] {
            unused.unfinished.extend(paths_in(&self.path(name))?);
        }
        Ok(unused)
    }

    /// Drops the names of deleted images and the locks of deleted layers. Neither does harm meanwhile, so this
    /// can wait until a full disk has room again.
    pub fn forget_deleted(&self) -> Result<()> {
        let Ok(lock) = File::open(self.path("lock")) else { return Ok(()) };
        if lock.try_lock().is_ok() {
            for path in paths_in(&self.path("locks"))? {
                if id_of(&path, "").is_none_or(|id| !self.layer_path(&id).exists()) {
                    let _ = fs::remove_file(path);
                }
            }
        }
        drop(lock);
        Ok(Writer::open(self)?.forget_lost_names()?)
    }

    /// Unlike [`Self::list`], it has the images that have lost a layer too.
    fn entries(&self, strays: &mut Vec<PathBuf>) -> Result<Vec<Entry>> {
        let (references, mut entries) = (self.references()?, Vec::new());
        for file in paths_in(&self.path("images"))? {
            let Some(id) = id_of(&file, ".json") else {
                strays.push(file);
                continue;
            };
            if let Some(record) = ImageRecord::load(&file)? {
                let is_built = record.steps.is_some();
                entries.push(Entry { image: self.image(&id, record, &references), file, is_built });
            }
        }
        Ok(entries)
    }
}

fn layers_of<'a>(entries: impl Iterator<Item = &'a Entry>) -> BTreeSet<PathBuf> {
    entries.flat_map(|entry| entry.image.layers.iter().cloned()).collect()
}

fn id_of(path: &Path, ending: &str) -> Option<Digest> {
    Digest::from_hex(path.file_name()?.to_str()?.strip_suffix(ending)?)
}
