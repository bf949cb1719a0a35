//! Records the images that builds make.

use std::path::{Path, PathBuf};

use lbox_base::stored::Stored;
use lbox_base::{Report, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Image, ImageRecord, LAYER_RECORD, LayerName, LayerRecord, Store, TREE, Writer, now};
use crate::digest::Digest;
use crate::{Config, Reference};

/// The step that made one of an image's layers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BuiltStep {
    /// What [`Builds::find`](super::Builds::find) is asked for, in any store.
    pub key: String,
    pub layer: PathBuf,
    /// The instruction, for the history of a pushed image.
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StepRecord {
    key: String,
    layer: LayerName,
    text: String,
}

impl Store {
    /// Records an image of layers in this store, lowest first. It works on the host. The same input
    /// gives the same id, and writes nothing.
    ///
    /// `name` then leads to this image for every project, so it must not come from a repository.
    pub fn add_built(
        &self,
        layers: &[PathBuf],
        config: &Config,
        steps: &[BuiltStep],
        name: Option<&Reference>,
    ) -> Result<Image> {
        if let Some(pinned) = name.filter(|name| name.digest().is_some()) {
            return Err(Report::new(format!("a built image cannot be named {}", pinned.short()))
                .or_hint("use a tag: a digest names only what a registry has"));
        }
        let highest = layers.iter().enumerate().filter(|(place, layer)| !layers[place + 1..].contains(layer));
        let layers: Vec<_> = highest.map(|(_, layer)| self.name_of(layer)).collect::<Result<_>>()?;
        let record = |step: &BuiltStep| {
            Ok(StepRecord {
                key: step.key.clone(),
                layer: self.name_of(&step.layer)?,
                text: step.text.clone(),
            })
        };
        let steps: Vec<_> = steps.iter().map(record).collect::<Result<_>>()?;
        // A pulled image's id is the digest of JSON, which this is not.
        let id = Digest::of(format!("built {}", json!([layers, config, steps])).as_bytes());
        let known = self.get(id.hex())?;
        if let Some(image) = known.filter(|image| name.is_none_or(|name| image.references.contains(name))) {
            return Ok(image);
        }
        self.builds().flush()?;
        let mut size = 0u64;
        for layer in &layers {
            let record = LayerRecord::load(&self.folder_of(layer).join(LAYER_RECORD))?;
            size = size.saturating_add(record.unwrap_or_default().size);
        }
        let record = ImageRecord { layers, config: config.clone(), size, pulled: now(), steps: Some(steps) };
        Ok(Writer::open(self)?.record(name, &id, record)?)
    }

    /// Whether a build on this machine made it.
    pub fn is_built(&self, image: &Image) -> Result<bool> {
        Ok(self.step_records(image)?.is_some())
    }

    /// None for a pulled image.
    pub(crate) fn steps_of(&self, image: &Image) -> Result<Vec<BuiltStep>> {
        let steps = self.step_records(image)?;
        let step = |StepRecord { key, layer, text }| BuiltStep {
            key,
            layer: self.folder_of(&layer).join(TREE),
            text,
        };
        Ok(steps.into_iter().flatten().map(step).collect())
    }

    fn step_records(&self, image: &Image) -> Result<Option<Vec<StepRecord>>> {
        let Some(id) = Digest::from_hex(&image.id) else { return Ok(None) };
        Ok(ImageRecord::load(&self.image_path(&id))?.and_then(|record| record.steps))
    }

    fn name_of(&self, tree: &Path) -> Result<LayerName> {
        let id = tree.parent().and_then(|folder| Digest::from_hex(folder.file_name()?.to_str()?));
        let mut names =
            id.into_iter().flat_map(|id| [LayerName::Pulled(id.clone()), LayerName::Built { built: id }]);
        let name = names.find(|name| self.folder_of(name).join(TREE) == tree);
        name.ok_or_else(|| Report::new(format!("{} is not a layer of the store", tree.display())))
    }
}
