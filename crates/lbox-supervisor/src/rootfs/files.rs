//! The box's own files: an overlay of its changes on its image, on which the remote user's files
//! belong to the host user.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use lbox_base::stored::Stored;
use lbox_base::{Context, Dirs, Result};
use lbox_runtime::fs::{Mount, Overlay, Root, SetId, Stage, Upper, change_owners};
use lbox_runtime::ids::{Account, RemoteIds, stored_id};
use serde::{Deserialize, Serialize};

use super::{host_image, kept, reown};
use crate::boxes::{BoxDir, remove_all};
use crate::{Launch, RootSource};

#[derive(Debug)]
pub(super) struct Files {
    pub root: Root,
    pub ids: RemoteIds,
    pub account: Account,
}

/// `files.json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Layout {
    ids: RemoteIds,
    owners: Owners,
    /// The remote user's, when the box was made.
    pub home: String,
}

/// How the remote user's files are stored among the changes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Owners {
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
}

impl Files {
    pub fn mount(launch: &Launch, dir: &BoxDir, stage: &Stage) -> Result<Self> {
        let files = dir.files(launch.record.generation);
        let on_record = dir.record()?.map(|record| record.generation);
        // Files that no record names are what a failed start left.
        let is_new = on_record != Some(launch.record.generation);
        let before = if is_new { None } else { Layout::of(&files)? };
        if is_new {
            remove_all(&files)?;
        }

        let (root, layout) = match &launch.root {
            RootSource::Host { user } => mount_host(&files, stage, user, before.as_ref())?,
            RootSource::Image { id, layers } => {
                mount_image(launch, &files, stage, (id, layers), before.as_ref())?
            }
        };
        if let Some(previous) = on_record.filter(|_| is_new) {
            kept::carry_over(&launch.plan.keep_home, &dir.files(previous), &root, &layout.home)?;
        }
        if before.as_ref() != Some(&layout) {
            layout.save(&files.join("files.json"))?;
        }
        Ok(Self { account: remote_user(launch, &root)?, root, ids: layout.ids })
    }
}

fn remote_user(launch: &Launch, root: &Root) -> Result<Account> {
    root.account(&launch.plan.remote_user, &[]).map_err(|report| report.during("cannot use remoteUser"))
}

fn mount_host(files: &Path, stage: &Stage, user: &str, before: Option<&Layout>) -> Result<(Root, Layout)> {
    let layout = Layout { ids: host_image::IDS, owners: Owners::Reowned, home: host_image::home(user) };
    let root = overlay(files, stage, &[], &layout)?;
    if before.is_none() {
        host_image::populate(&root, user)?;
    }
    Ok((root, layout))
}

fn mount_image(
    launch: &Launch,
    files: &Path,
    stage: &Stage,
    (id, layers): (&str, &[PathBuf]),
    before: Option<&Layout>,
) -> Result<(Root, Layout)> {
    let image = Overlay { layers, upper: None }.mount(stage, "image")?;
    let mut layout = match before {
        Some(layout) => layout.clone(),
        None => {
            let account = remote_user(launch, &image)?;
            Layout { ids: RemoteIds::of(&account)?, owners: Owners::Mapped, home: account.home }
        }
    };

    if layout.owners == Owners::Mapped {
        if let Some(maps) = id_mapping(&image, layout.ids)?.filter(|_| !launch.avoid_id_mapping) {
            let merged = overlay(files, stage, layers, &layout)?;
            let mapped = Mount::bind_open(&merged).and_then(|mount| mount.map_ids(&maps).map(|()| mount));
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
    let layers = [layers, &[reown::layer(&launch.dirs, id, &image, layout.ids)?]].concat();
    Ok((overlay(files, stage, &layers, &layout)?, layout))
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

fn overlay(files: &Path, stage: &Stage, layers: &[PathBuf], layout: &Layout) -> Result<Root> {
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
    Overlay { layers, upper: Some(Upper { changes: &changes, work: &work }) }.mount(stage, "merged")
}
