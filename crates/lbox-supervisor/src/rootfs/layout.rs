//! A container's own files: an overlay of its changes on its image, on which the files with the remote
//! user's ids belong to the host user.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use lbox_base::stored::Stored;
use lbox_base::{Context, Dirs, Result};
use lbox_runtime::fs::{Mount, Overlay, Root, SetId, Stage, Upper, change_owners};
use lbox_runtime::ids::{RemoteIds, stored_id};
use serde::{Deserialize, Serialize};

use super::{host_image, reown};

/// The namespace for id-mapped mounts, or none if they cannot be made. One trial serves a whole box.
#[derive(Debug)]
pub(super) struct Mapping(Option<Option<OwnedFd>>);

/// `files.json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Layout {
    pub ids: RemoteIds,
    pub owners: Owners,
    /// The remote user's, when the box was made. Empty for a sibling.
    pub home: String,
}

/// How the remote user's files are stored among the changes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Owners {
    /// As in an image. An id-mapped mount shows them as the host user's.
    Mapped,
    /// As the host user's, above a layer that does the same for the image's files.
    Reowned,
}

impl Stored for Layout {
    const VERSION: u32 = 1;
}

impl Layout {
    pub fn of(files: &Path) -> Result<Option<Self>> {
        Self::load(&files.join("files.json"))
    }

    pub fn save_if_changed(&self, before: Option<&Self>, files: &Path) -> Result<()> {
        if before == Some(self) { Ok(()) } else { self.save(&files.join("files.json")) }
    }
}

#[derive(Debug)]
pub(super) struct Image<'a> {
    pub dirs: &'a Dirs,
    pub id: &'a str,
    pub layers: &'a [PathBuf],
}

impl Image<'_> {
    /// For new files, `identify` gives the remote user's ids and home, from what the image holds.
    pub fn mount(
        &self,
        files: &Path,
        stage: &Stage,
        before: Option<&Layout>,
        mapping: &mut Mapping,
        identify: impl FnOnce(&Root) -> Result<(RemoteIds, String)>,
    ) -> Result<(Root, Layout)> {
        let Self { dirs, id, layers } = *self;
        let content = Overlay { layers, upper: None }.mount(stage, "image")?;
        let mut layout = match before {
            Some(layout) => layout.clone(),
            None => identify(&content).map(|(ids, home)| Layout { ids, owners: Owners::Mapped, home })?,
        };

        if layout.owners == Owners::Mapped {
            if let Some(maps) = mapping.find(&content, layout.ids)? {
                let merged = overlay(files, stage, layers, &layout)?;
                let mapped = Mount::bind_open(&merged).and_then(|mount| mount.map_ids(maps).map(|()| mount));
                let place = stage.dir("mapped")?;
                mapped.context("cannot map the box's ids")?.attach_at(&place)?;
                return Ok((Root::open(&place)?, layout));
            }
            layout.owners = Owners::Reowned;
            if before.is_some() {
                // The box was made under a kernel that could map ids.
                let convert = || {
                    change_owners(File::open(files.join("changes"))?, SetId::Keep, &|owner| {
                        layout.ids.to_host_user(owner)
                    })
                };
                convert().context("cannot adapt the box's files to this kernel")?;
            }
        }
        let layers = [layers, &[reown::layer(dirs, id, (&content, layers), layout.ids)?]].concat();
        Ok((overlay(files, stage, &layers, &layout)?, layout))
    }
}

impl Mapping {
    pub fn new(is_avoided: bool) -> Self {
        Self(is_avoided.then_some(None))
    }

    fn find(&mut self, overlay: &Root, ids: RemoteIds) -> Result<Option<&OwnedFd>> {
        let found = self.0.take().map_or_else(|| id_mapping(overlay, ids), Ok)?;
        Ok(self.0.insert(found).as_ref())
    }
}

/// The namespace for an id-mapped mount, if this kernel can make one of an overlay.
fn id_mapping(overlay: &Root, ids: RemoteIds) -> Result<Option<OwnedFd>> {
    let maps = ids.mount_maps().namespace()?;
    Ok(Mount::bind_open(overlay).and_then(|trial| trial.map_ids(&maps)).is_ok().then_some(maps))
}

/// Mounts an overlay in `scratch` as a box would, and tells whether its ids can be mapped.
pub fn can_map_ids(scratch: &Path, stage: &Stage) -> Result<bool> {
    let layout = Layout { ids: host_image::IDS, owners: Owners::Mapped, home: String::new() };
    Ok(id_mapping(&overlay(scratch, stage, &[], &layout)?, layout.ids)?.is_some())
}

pub(super) fn overlay(files: &Path, stage: &Stage, layers: &[PathBuf], layout: &Layout) -> Result<Root> {
    let (changes, work) = (files.join("changes"), files.join("work"));
    Dirs::create_private(&work)?;
    if !changes.exists() {
        // This folder is the box's `/`.
        let (uid, gid) = match layout.owners {
            Owners::Mapped => (stored_id(0), stored_id(0)),
            Owners::Reowned => layout.ids.in_outer(0, 0),
        };
        fs::create_dir(&changes)
            .and_then(|()| std::os::unix::fs::chown(&changes, Some(uid), Some(gid)))
            .with_context(|| format!("cannot create {}", changes.display()))?;
    }
    lbox_base::in_use::hold(layers);
    Overlay { layers, upper: Some(Upper { changes: &changes, work: &work }) }.mount(stage, "merged")
}
