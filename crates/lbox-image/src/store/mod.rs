//! The content-addressed store. Reading takes no lock, as everything is published by a rename.
//!
//! ```text
//! DIR/                        mode 0700: layers hold setuid files
//!   v1/
//!     lock                    shared by pulls; whatever deletes takes it exclusively
//!     references.json         name -> image id
//!     images/ID.json          an image's configuration and layers
//!     layers/DIFF_ID/fs/      an overlayfs lower directory
//!     layers/DIFF_ID/layer.json
//!     scratch/DIFF_ID/        a layer being unpacked by whoever holds locks/DIFF_ID
//!     locks/
//!     built/ID/               like a folder of `layers`, but made by a build
//!     steps/                  a step of a build -> ID
//!     drafts/ID/              a step under way
//! ```

mod builds;
mod built;
mod draft;
mod known_blob;
mod unused;
mod writer;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{fs, io};

pub use builds::{Builds, BuiltLayer};
pub use built::BuiltStep;
use built::StepRecord;
pub use draft::Draft;
pub(crate) use known_blob::KnownBlob;
use lbox_base::stored::{Stored, refuse_newer_beside};
use lbox_base::{Context, Result};
use serde::{Deserialize, Serialize};
pub use unused::{Unused, Wanted};
pub(crate) use writer::Writer;

use crate::digest::Digest;
use crate::{Config, Reference};

const FORMAT: &str = "v1";
const TREE: &str = "fs";
const LAYER_RECORD: &str = "layer.json";

#[derive(Debug, Clone)]
pub struct Store {
    dir: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// 64 hexadecimal digits. For a pulled image, the digest of its configuration.
    pub id: String,
    /// The names that lead here now. Empty once they have all moved to newer images.
    pub references: Vec<Reference>,
    /// Lower directories for overlayfs with `userxattr`, lowest first, without duplicates.
    /// An image's uid or gid N is stored as N + 1 of the namespace that pulled it.
    pub layers: Vec<PathBuf>,
    pub config: Config,
    /// Bytes in the unpacked files.
    pub size: u64,
    /// When it was pulled or built.
    pub pulled: SystemTime,
}

#[derive(Serialize, Deserialize)]
struct ImageRecord {
    layers: Vec<LayerName>,
    config: Config,
    size: u64,
    /// Seconds since the epoch.
    pulled: u64,
    /// Only a built image has them.
    steps: Option<Vec<StepRecord>>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum LayerName {
    Pulled(Digest),
    Built { built: Digest },
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct LayerRecord {
    pub size: u64,
    /// Files whose owner or group did not fit the subordinate range.
    pub remapped: u64,
    /// The layer's root is opaque. overlayfs ignores that mark on a root.
    pub hides_lower: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct References {
    images: BTreeMap<String, Digest>,
}

impl Stored for ImageRecord {
    const VERSION: u32 = 1;
}

impl Stored for LayerRecord {
    const VERSION: u32 = 1;
}

impl Stored for References {
    const VERSION: u32 = 1;
}

impl Store {
    /// Does no I/O: the first pull creates the folder.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// The image that was last pulled under this name.
    pub fn find(&self, reference: &Reference) -> Result<Option<Image>> {
        let references = self.references()?;
        references.images.get(&reference.to_string()).map_or(Ok(None), |id| self.load(id, &references))
    }

    /// The image with this [`Image::id`], whether or not a name still leads to it.
    pub fn get(&self, id: &str) -> Result<Option<Image>> {
        Digest::from_hex(id).map_or(Ok(None), |id| self.load(&id, &self.references()?))
    }

    /// Every image, the last pulled first.
    pub fn list(&self) -> Result<Vec<Image>> {
        let (references, dir) = (self.references()?, self.path("images"));
        let reading = || format!("cannot read {}", dir.display());
        let entries = match fs::read_dir(&dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(reading)?,
        };
        let mut images = Vec::new();
        for entry in entries {
            let name = entry.with_context(reading)?.file_name();
            if let Some(id) = name.to_str().and_then(|name| Digest::from_hex(name.strip_suffix(".json")?)) {
                images.extend(self.load(&id, &references)?);
            }
        }
        images.sort_by(|one, other| (other.pulled, &one.id).cmp(&(one.pulled, &other.id)));
        Ok(images)
    }

    /// An image that has lost a layer counts as absent, so that the next pull mends it.
    fn load(&self, id: &Digest, references: &References) -> Result<Option<Image>> {
        let record = ImageRecord::load(&self.image_path(id))?;
        let image = record.map(|record| self.image(id, record, references));
        Ok(image.filter(|image| image.layers.iter().all(|layer| layer.is_dir())))
    }

    fn image(&self, id: &Digest, record: ImageRecord, references: &References) -> Image {
        let names = references.images.iter().filter(|(_, image)| *image == id);
        let pulled = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(record.pulled));
        Image {
            id: id.hex().to_owned(),
            references: names.filter_map(|(name, _)| name.parse().ok()).collect(),
            layers: record.layers.iter().map(|layer| self.folder_of(layer).join(TREE)).collect(),
            config: record.config,
            size: record.size,
            pulled: pulled.unwrap_or(SystemTime::UNIX_EPOCH),
        }
    }

    fn references(&self) -> Result<References> {
        self.refuse_newer()?;
        Ok(References::load(&self.references_path())?.unwrap_or_default())
    }

    fn refuse_newer(&self) -> Result<()> {
        refuse_newer_beside(&self.dir.join(FORMAT))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.join(FORMAT).join(name)
    }

    fn references_path(&self) -> PathBuf {
        self.path("references.json")
    }

    fn image_path(&self, id: &Digest) -> PathBuf {
        self.path("images").join(format!("{}.json", id.hex()))
    }

    fn layer_path(&self, diff_id: &Digest) -> PathBuf {
        self.path("layers").join(diff_id.hex())
    }

    fn built_path(&self, id: &Digest) -> PathBuf {
        self.path("built").join(id.hex())
    }

    fn folder_of(&self, layer: &LayerName) -> PathBuf {
        match layer {
            LayerName::Pulled(diff_id) => self.layer_path(diff_id),
            LayerName::Built { built } => self.built_path(built),
        }
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
