//! What a box was made from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use lbox_base::stored::Stored;
use lbox_base::{Report, Result};
use lbox_plan::{FileId, Project};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// Unique among the user's boxes, and valid as a host name.
    pub name: String,
    /// The configuration as it was when the box was made. Edits to the file count after a rebuild.
    pub project: Project,
    /// The project's folder at the last start, by which it is known again after a move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder_id: Option<FileId>,
    /// The image as the user named it, or `host`.
    pub image: String,
    /// `None` for the host image.
    pub image_id: Option<String>,
    /// Which service of a Compose project the dev container is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    /// For each service that runs beside it.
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
    /// Each service with the name of its image, the dev container first.
    pub fn services(&self) -> impl Iterator<Item = (&String, &String)> {
        let siblings = self.service_images.iter().map(|(service, image)| (service, &image.name));
        self.service.iter().map(|own| (own, &self.image)).chain(siblings)
    }

    /// Checks a service's name that the user gave. The dev container is no sibling.
    pub fn sibling<'a>(&self, service: Option<&'a str>) -> Result<Option<&'a str>> {
        let Some(name) = service.filter(|_| service != self.service.as_deref()) else { return Ok(None) };
        if self.service_images.contains_key(name) {
            return Ok(Some(name));
        }
        let known: Vec<_> = self.services().map(|(service, _)| service.as_str()).collect();
        let report = Report::new(format!("the box {} has no service called {name:?}", self.name));
        Err(report.or_hint(if known.is_empty() {
            "it is no Compose project; leave --service out".into()
        } else {
            format!("its services are {}", known.join(", "))
        }))
    }

    /// Where the box may have made files and links.
    pub fn places(&self) -> impl Iterator<Item = &PathBuf> {
        self.writable.iter().chain([&self.project.folder])
    }
}

impl Stored for Record {
    const VERSION: u32 = 1;
}
