//! A step's root filesystem. All that lbox needs in it lies in mounts or in a lower layer of stubs, so
//! that the upper directory holds only what the step did.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

use lbox_base::{Context, Dirs, Result};
use lbox_runtime::fs::{Overlay, Root, Stage, Upper};
use lbox_supervisor::System;

use super::mounts::Mounts;
use crate::copy::IMAGE_ROOT;

/// Gives the root, and the mounts that must arrive read-only.
pub(super) fn assemble(
    layers: &[PathBuf],
    (changes, work): (&Path, &Path),
    system: &System<'_>,
    mounts: &Mounts,
    stage: &Stage,
) -> Result<(Root, Vec<PathBuf>)> {
    // Made through an overlay, the stubs follow the image's symlinks and their parents stay as they were.
    // They lie on the layers' disk: on two filesystems, an overlay's files seem to `du -x` to be mounts.
    let stubs = work.join("stubs");
    let scratch = overlay(layers, &stubs, work, stage, "stubs")?;
    system.make_mount_points(&scratch)?;
    mounts.make_mount_points(&scratch);
    drop(scratch);
    stage.detach("stubs");

    let root = overlay(&[layers, &[stubs]].concat(), changes, work, stage, "root")?;
    system.mount(&root, stage)?;
    system.mount_own_dir(&root, || Ok(()))?;
    let read_only = mounts.attach(&root)?;
    Ok((root, read_only))
}

/// Mounts `changes`, which is made if it is missing, over `layers`.
pub(super) fn overlay(
    layers: &[PathBuf],
    changes: &Path,
    work: &Path,
    stage: &Stage,
    name: &str,
) -> Result<Root> {
    let work = work.join(format!("{name}.work"));
    Dirs::create_private(&work)?;
    // This folder is the overlay's `/`.
    fs::create_dir_all(changes)
        .and_then(|()| chown(changes, Some(IMAGE_ROOT.0), Some(IMAGE_ROOT.1)))
        .and_then(|()| fs::set_permissions(changes, Permissions::from_mode(0o755)))
        .with_context(|| format!("cannot create {}", changes.display()))?;
    Overlay { layers, upper: Some(Upper { changes, work: &work }) }.mount_volatile(stage, name)
}
