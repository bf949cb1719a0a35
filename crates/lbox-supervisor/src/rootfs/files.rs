//! The box's own files: an overlay of its changes on its image, on which the remote user's files
//! belong to the host user.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use lbox_base::stored::Stored;
use lbox_base::{Context, Dirs, Result};
use lbox_plan::Plan;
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
    /// Changes the Plan's users, if the box has deleted them.
    pub fn mount(
        launch: &mut Launch,
        dir: &BoxDir,
        stage: &Stage,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let files = dir.files(launch.record.generation);
        let on_record = dir.record()?.map(|record| record.generation);
        // Files that no record names are what a failed start left.
        let is_new = on_record != Some(launch.record.generation);
        let before = if is_new { None } else { Layout::of(&files)? };
        if is_new {
            remove_all(&files)?;
        }

        let (root, layout) = match &launch.root {
            RootSource::Host { user } => mount_host(launch, &files, stage, user, before.as_ref())?,
            RootSource::Image { id, layers } => {
                mount_image(launch, &files, stage, (id, layers), before.as_ref())?
            }
        };
        if let Some(previous) = on_record.filter(|_| is_new) {
            kept::carry_over(&launch.plan, &dir.files(previous), &root, &layout.home, notices)?;
        }
        if before.as_ref() != Some(&layout) {
            layout.save(&files.join("files.json"))?;
        }
        if before.is_some() {
            replace_lost_users(&mut launch.plan, &root, layout.ids, notices);
        }
        let mut account = remote_user(launch, &root)?;
        if account.name.is_none() {
            account.home = layout.home;
        }
        Ok(Self { account, root, ids: layout.ids })
    }
}

/// A box that has renamed or deleted an account must still start, or nobody could mend it.
fn replace_lost_users(plan: &mut Plan, root: &Root, ids: RemoteIds, notices: &mut Vec<String>) {
    let recorded = format!("{}:{}", ids.uid, ids.gid);
    for user in [&mut plan.remote_user, &mut plan.container_user] {
        if root.account(user, &[]).is_err() {
            let notice = format!(
                "the box no longer has the user {user}, so {recorded} takes its place; `lbox rebuild` restores it"
            );
            if !notices.contains(&notice) {
                notices.push(notice);
            }
            user.clone_from(&recorded);
        }
    }
    plan.extra_groups.retain(|group| {
        let exists = root.account(&recorded, std::slice::from_ref(group)).is_ok();
        notices.extend((!exists).then(|| format!("the box no longer has the group {group}")));
        exists
    });
}

fn remote_user(launch: &Launch, root: &Root) -> Result<Account> {
    root.account(&launch.plan.remote_user, &[]).map_err(|report| report.during("cannot use remoteUser"))
}

fn mount_host(
    launch: &Launch,
    files: &Path,
    stage: &Stage,
    user: &str,
    before: Option<&Layout>,
) -> Result<(Root, Layout)> {
    let layout = match before {
        Some(layout) => layout.clone(),
        None => {
            let account = host_image::account(user, &launch.plan.remote_user)
                .map_err(|report| report.during("cannot use remoteUser"))?;
            Layout { ids: RemoteIds::of(&account)?, owners: Owners::Reowned, home: account.home }
        }
    };
    let root = overlay(files, stage, &[], &layout)?;
    if before.is_none() {
        host_image::populate(&root, user, layout.ids)?;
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
