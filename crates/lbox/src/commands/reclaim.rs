//! `lbox reclaim`.

use std::fs::File;
use std::path::PathBuf;

use clap::Args;
use lbox_base::{Context as _, Report, Result};
use lbox_runtime::fs::{Owner, SetId, change_owners};
use lbox_runtime::ids::{BOX_IDS, HOST_ROOT, HOST_USER, Outer};

use crate::context::Context;
use crate::output;

/// What the kernel shows for an id that U0 does not have.
const UNMAPPED: u32 = 65534;

/// Take back the project's files that were made with sudo, or by another user of the box
#[derive(Debug, Args)]
pub struct Reclaim {}

impl Reclaim {
    pub fn run(&self, context: &Context) -> Result<()> {
        let folder = workspace(context)?;
        // Images, lbox's and Podman's alike, are stored under the same subordinate ids.
        for precious in [&context.user.home, &context.dirs.data] {
            if precious
                .canonicalize()
                .is_ok_and(|path| path.starts_with(&folder) || folder.starts_with(&context.dirs.data))
            {
                let message =
                    format!("{} overlaps {}, where images are kept", folder.display(), precious.display());
                return Err(Report::new(message).or_hint("run it in a project's folder"));
            }
        }

        let user = if context.user.uid == 0 { HOST_ROOT } else { HOST_USER };
        let is_of_box = |id| (1..=BOX_IDS).contains(&id);
        let new_owner = |(uid, gid): Owner| match (is_of_box(uid), is_of_box(gid) && gid != UNMAPPED) {
            (true, _) => (user, user),
            (false, true) => (uid, user),
            (false, false) => (uid, gid),
        };
        let count = Outer::run(&context.dirs.data, || {
            File::open(&folder)
                .and_then(|top| change_owners(top, SetId::Clear, &new_owner))
                .with_context(|| format!("cannot take back the files in {}", folder.display()))
        })?;
        output::step(format!("Took back {count} of the files and folders in {}", folder.display()));
        Ok(())
    }
}

/// The project's folder, or the git root above it if the box was given that.
fn workspace(context: &Context) -> Result<PathBuf> {
    let folder = context.project_folder()?;
    let record = context.box_dir(&folder).record()?;
    let root =
        record.and_then(|record| record.project.git_root.filter(|root| record.writable.contains(root)));
    // A repository of dotfiles may be the whole home, where images are kept.
    Ok(root
        .filter(|root| !context.user.home.canonicalize().is_ok_and(|home| home.starts_with(root)))
        .unwrap_or(folder))
}
