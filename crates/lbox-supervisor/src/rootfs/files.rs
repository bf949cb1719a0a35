//! The dev container's own files, and the remote user whom they name.

use std::path::Path;

use lbox_base::Result;
use lbox_plan::Plan;
use lbox_runtime::fs::{Mount, Root, Stage};
use lbox_runtime::ids::{Account, RemoteIds};

use super::layout::{Image, Layout, Mapping, Owners, overlay};
use super::{host_image, kept};
use crate::boxes::{BoxDir, remove_all};
use crate::{Launch, RootSource};

#[derive(Debug)]
pub(super) struct Files {
    pub root: Root,
    pub ids: RemoteIds,
    pub account: Account,
    pub mapping: Mapping,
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

        let mut mapping = Mapping::new(launch.avoid_id_mapping);
        let (root, layout) = match &launch.root {
            RootSource::Host { user } => mount_host(launch, &files, stage, user, before.as_ref())?,
            RootSource::Image { id, layers } => {
                let image = Image { dirs: &launch.dirs, id, layers };
                image.mount(&files, stage, before.as_ref(), &mut mapping, |content| {
                    let account = remote_user(launch, content)?;
                    Ok((RemoteIds::of(&account)?, account.home))
                })?
            }
        };
        if let Some(previous) = on_record.filter(|_| is_new) {
            kept::carry_over(&launch.plan, &dir.files(previous), &root, &layout.home, notices)?;
        }
        if launch.record.project.run.is_none() {
            layout.save_if_changed(before.as_ref(), &files)?;
        }
        if before.is_some() {
            replace_lost_users(&mut launch.plan, &root, layout.ids, notices);
        }
        let mut account = remote_user(launch, &root)?;
        if account.name.is_none() {
            account.home = layout.home;
        }
        Ok(Self { account, root, ids: layout.ids, mapping })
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

/// The host image has no layers, so files that need not last need no overlay.
fn in_memory(stage: &Stage, ids: RemoteIds) -> Result<Root> {
    let place = stage.dir("merged")?;
    Mount::tmpfs(ids.in_outer(0, 0), 0o755, None, true)?.attach_at(&place)?;
    Root::open(&place)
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
    let root = match launch.record.project.run {
        Some(_) => in_memory(stage, layout.ids)?,
        None => overlay(files, stage, &[], &layout)?,
    };
    if before.is_none() {
        host_image::populate(&root, user, layout.ids)?;
    }
    Ok((root, layout))
}
