//! Indexes, manifests and image configurations. Only parsing: no I/O.

use std::collections::BTreeMap;

use oci_spec::image::{Arch, Descriptor, Os, Platform};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::config::{Config, RunConfig};
use crate::digest::Digest;
use crate::error::{Error, Result};

pub const MEDIA_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json";
const CONFIG_TYPES: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];
pub const GZIP_LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
/// The most lower directories that overlayfs stacks.
const MAX_LAYERS: usize = 500;
/// In bytes, whether packed or inflated.
pub const MAX_LAYER: u64 = 64 << 30;

#[derive(Debug, Clone)]
pub struct Blob {
    pub digest: Digest,
    pub size: u64,
}

#[derive(Debug)]
pub struct Layer {
    pub blob: Blob,
    /// The digest of the inflated archive.
    pub diff_id: Digest,
    /// As OCI spells it.
    pub media_type: &'static str,
}

#[derive(Debug)]
pub struct Manifest {
    pub config: Blob,
    layers: Vec<(Blob, &'static str)>,
}

/// What a registry keeps under a tag or a digest.
#[derive(Debug)]
pub enum Document {
    /// An index, reduced to its entry for this machine.
    Index(Digest),
    Image(Manifest),
}

impl Document {
    pub fn parse(json: &[u8]) -> Result<Self> {
        // Told apart by their fields, since `mediaType` is optional.
        #[derive(Deserialize)]
        struct Fields {
            manifests: Option<Vec<Descriptor>>,
            config: Option<Descriptor>,
            layers: Option<Vec<Descriptor>>,
        }
        match from_json("manifest", json)? {
            Fields { manifests: Some(entries), config: None, .. } => choose(&entries).map(Self::Index),
            Fields { manifests: None, config: Some(config), layers } => {
                Manifest::new(&config, &layers.unwrap_or_default()).map(Self::Image)
            }
            _ => Err(Error::Unsupported("its manifest is neither an index nor an image".into())),
        }
    }
}

impl Manifest {
    fn new(config: &Descriptor, layers: &[Descriptor]) -> Result<Self> {
        let kind = config.media_type().to_string();
        if !CONFIG_TYPES.contains(&kind.as_str()) {
            return Err(Error::Unsupported(format!("it is an artifact of type {kind:.100}")));
        }
        if !(1..=MAX_LAYERS).contains(&layers.len()) {
            return Err(Error::Unsupported(format!("it has {} layers, not 1 to {MAX_LAYERS}", layers.len())));
        }
        if layers.iter().any(|layer| layer.size() > MAX_LAYER) {
            return Err(Error::TooLarge { what: "layer", limit: MAX_LAYER });
        }
        let layers = layers.iter().map(|layer| Ok((blob(layer)?, layer_type(layer))));
        Ok(Self { config: blob(config)?, layers: layers.collect::<Result<_>>()? })
    }

    pub fn layer_count(&self) -> usize {
        self.layers.len()
    }

    /// Joins the manifest with its configuration. The layers come lowest first, and one that repeats
    /// keeps only its highest place, because overlayfs refuses duplicates.
    pub fn with_config(self, json: &[u8]) -> Result<(Config, Vec<Layer>)> {
        let file: ConfigFile = from_json("image configuration", json)?;
        let offered = format!("{}/{}", file.os, file.architecture);
        if offered != this_platform() {
            return Err(Error::Platform { wanted: this_platform(), offered: format!("{offered:.100}") });
        }
        let ids = file.rootfs.diff_ids;
        if ids.len() != self.layers.len() {
            let cause = format!("it lists {} layers, and the manifest {}", ids.len(), self.layers.len());
            return Err(Error::Malformed { what: "image configuration", cause });
        }
        let places = self.layers.into_iter().enumerate();
        let highest = places.filter(|(place, _)| !ids[place + 1..].contains(&ids[*place]));
        let layers = highest
            .map(|(place, (blob, media_type))| Layer { blob, diff_id: ids[place].clone(), media_type })
            .collect();
        Ok((file.config.unwrap_or_default().into_config(file.author), layers))
    }
}

/// The manifest of something that is not an image.
#[derive(Debug)]
pub struct ArtifactManifest {
    pub kind: String,
    pub annotations: BTreeMap<String, String>,
    pub layer: Blob,
}

impl ArtifactManifest {
    pub fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Fields {
            config: Descriptor,
            layers: Vec<Descriptor>,
            annotations: Option<BTreeMap<String, String>>,
        }
        let Fields { config, layers, annotations } = from_json("manifest", json)?;
        let empty = || Error::Malformed { what: "manifest", cause: "it has no layer".into() };
        let layer = blob(layers.first().ok_or_else(empty)?)?;
        Ok(Self {
            kind: config.media_type().to_string(),
            annotations: annotations.unwrap_or_default(),
            layer,
        })
    }
}

fn this_platform() -> String {
    format!("linux/{}", Arch::default())
}

/// Prefers the baseline variant, which every processor of the architecture runs.
fn choose(entries: &[Descriptor]) -> Result<Digest> {
    let rank = |platform: Option<&Platform>| match platform {
        Some(platform) if *platform.os() != Os::Linux || *platform.architecture() != Arch::default() => None,
        Some(platform) if matches!(platform.variant().as_deref(), None | Some("" | "v1" | "v8")) => Some(0),
        Some(_) => Some(1),
        None => Some(2),
    };
    let ranked = entries.iter().filter_map(|entry| Some((rank(entry.platform().as_ref())?, entry)));
    if let Some((_, entry)) = ranked.min_by_key(|(rank, _)| *rank) {
        return Ok(blob(entry)?.digest);
    }
    let platforms = entries.iter().filter_map(|entry| entry.platform().as_ref());
    let names = platforms.map(|platform| format!("{}/{}", platform.os(), platform.architecture()));
    // Build attestations pose as images of an unknown platform.
    let offered = names.filter(|name| name != "unknown/unknown").collect::<Vec<_>>().join(", ");
    let offered = if offered.is_empty() { "no platform".into() } else { format!("{offered:.300}") };
    Err(Error::Platform { wanted: this_platform(), offered })
}

fn blob(descriptor: &Descriptor) -> Result<Blob> {
    let digest = descriptor.digest().to_string().try_into().map_err(Error::Unsupported)?;
    Ok(Blob { digest, size: descriptor.size() })
}

fn layer_type(layer: &Descriptor) -> &'static str {
    match layer.media_type().to_string() {
        kind if kind.ends_with("zstd") => "application/vnd.oci.image.layer.v1.tar+zstd",
        kind if kind.ends_with("tar") => "application/vnd.oci.image.layer.v1.tar",
        _ => GZIP_LAYER,
    }
}

fn from_json<T: DeserializeOwned>(what: &'static str, json: &[u8]) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| Error::Malformed { what, cause: format!("{:.300}", error.to_string()) })
}

#[derive(Deserialize)]
struct ConfigFile {
    os: String,
    architecture: String,
    author: Option<String>,
    config: Option<RunConfig>,
    rootfs: RootFs,
}

#[derive(Deserialize)]
struct RootFs {
    diff_ids: Vec<Digest>,
}
