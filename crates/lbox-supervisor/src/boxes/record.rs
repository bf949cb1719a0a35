//! What a box was made from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use lbox_base::stored::Stored;
use lbox_plan::Project;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// Unique among the user's boxes, and valid as a host name.
    pub name: String,
    /// The configuration as it was when the box was made. Edits to the file count after a rebuild.
    pub project: Project,
    /// The image as the user named it, or `host`.
    pub image: String,
    /// `None` for the host image.
    pub image_id: Option<String>,
    /// For each service of a Compose project that runs beside the dev container.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub service_images: BTreeMap<String, PinnedImage>,
    /// Every place of the host that was ever mounted writable. What the box left there outlasts the mount.
    pub writable: BTreeSet<PathBuf>,
    pub generation: u64,
    /// In RFC 3339.
    pub created: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PinnedImage {
    /// As the project named it, which may lead to another image by now.
    pub name: String,
    pub id: String,
}

impl Record {
    /// Where the box may have made files and links.
    pub fn places(&self) -> impl Iterator<Item = &PathBuf> {
        self.writable.iter().chain([&self.project.folder])
    }
}

impl Stored for Record {
    const VERSION: u32 = 1;
}
