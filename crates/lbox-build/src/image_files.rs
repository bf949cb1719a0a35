//! An image, or a stage as far as it is built.

use std::path::{Path, PathBuf};

use lbox_image::{BuiltStep, Image};
use lbox_recipe::Origin;

use crate::cache::Layer;
use crate::key;

/// The default is `scratch`.
#[derive(Debug, Clone, Default)]
pub struct ImageFiles {
    /// Lowest first.
    pub layers: Vec<PathBuf>,
    pub steps: Vec<BuiltStep>,
    /// The portable key of the last step, or a hash of an image's layers.
    pub name: String,
    /// It has a layer that only this project may use.
    pub is_private: bool,
}

impl ImageFiles {
    pub fn of_image(image: &Image) -> Self {
        Self { layers: image.layers.clone(), name: key::hash(&layer_names(&image.layers)), ..Self::default() }
    }

    /// The top layer, unless it is the base image's.
    pub fn last_step(&self) -> Option<&Path> {
        self.steps.last().map(|step| step.layer.as_path())
    }

    pub fn add(&mut self, Layer { path, is_shared }: Layer, portable_key: &str, origin: &Origin) {
        self.steps.push(BuiltStep {
            key: portable_key.into(),
            layer: path.clone(),
            text: origin.text.clone(),
        });
        // Layers from a registry may be alike, and overlayfs takes no folder twice.
        self.layers.retain(|layer| *layer != path);
        self.layers.push(path);
        self.name = portable_key.into();
        self.is_private |= !is_shared;
    }
}

/// A layer's folder is named by its digest if it was pulled, and at random if it was built.
pub fn layer_names(layers: &[PathBuf]) -> Vec<String> {
    let name =
        |layer: &PathBuf| layer.parent().and_then(Path::file_name).unwrap_or_default().display().to_string();
    layers.iter().map(name).collect()
}
