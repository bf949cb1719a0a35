//! The configuration and manifest of a pushed image. No I/O.

use oci_spec::image::Arch;
use serde_json::{Value, json};

use crate::cache::{CachedStep, CachedSteps};
use crate::config::RunConfig;
use crate::digest::Digest;
use crate::store::KnownBlob;
use crate::{BuiltStep, Image};

pub const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG_TYPE: &str = "application/vnd.oci.image.config.v1+json";
const MAX_HISTORY_TEXT: usize = 2000;

/// `blobs` go with the image's layers.
pub fn config(image: &Image, steps: &[BuiltStep], blobs: &[KnownBlob]) -> Vec<u8> {
    let created = humantime::format_rfc3339_seconds(image.pulled).to_string();
    let step_of = |place: usize| {
        let layer = image.layers.get(place)?;
        steps.iter().find(|step| step.layer == *layer)
    };
    let history = (0..blobs.len()).map(|place| match step_of(place) {
        Some(step) => json!({"created": created, "created_by": format!("{:.MAX_HISTORY_TEXT$}", step.text)}),
        None => json!({"created": created, "comment": "from the base image"}),
    });
    let cached = blobs.iter().enumerate().filter_map(|(place, blob)| {
        Some(CachedStep { key: step_of(place)?.key.clone(), diff_id: blob.diff_id.clone() })
    });
    let mut config = json!({
        "created": created,
        "os": "linux",
        "architecture": Arch::default().to_string(),
        "config": RunConfig::from(image.config.clone()),
        "rootfs": {"type": "layers", "diff_ids": blobs.iter().map(|blob| &blob.diff_id).collect::<Vec<_>>()},
        "history": history.collect::<Vec<_>>(),
        (CachedSteps::FIELD): CachedSteps(cached.collect()),
    });
    if let Some(author) = &image.config.author {
        config["author"] = json!(author);
    }
    config.to_string().into_bytes()
}

pub fn manifest(config: &[u8], blobs: &[KnownBlob]) -> Vec<u8> {
    let layer =
        |blob: &KnownBlob| json!({"mediaType": blob.media_type, "digest": blob.digest, "size": blob.size});
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": {"mediaType": CONFIG_TYPE, "digest": Digest::of(config), "size": config.len()},
        "layers": blobs.iter().map(layer).collect::<Vec<Value>>(),
    });
    manifest.to_string().into_bytes()
}
