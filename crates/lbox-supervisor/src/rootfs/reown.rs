//! The fallback for kernels that cannot map an overlay's ids: a layer with copies of the remote
//! user's files, under the host user's id. Boxes of one image and one user share it.

use std::fs::{self, File};
use std::path::PathBuf;

use lbox_base::{Context, Dirs, Result};
use lbox_runtime::fs::{Root, copy_overlay};
use lbox_runtime::ids::RemoteIds;

use crate::boxes::remove_all;

/// Each has a name that starts with its image's id and a dash.
pub fn reowned_layers(dirs: &Dirs) -> PathBuf {
    dirs.data.join("reowned-v1")
}

/// `image` is an overlay, with its layers.
pub(super) fn layer(
    dirs: &Dirs,
    image_id: &str,
    image: (&Root, &[PathBuf]),
    ids: RemoteIds,
) -> Result<PathBuf> {
    let store = reowned_layers(dirs);
    lbox_base::stored::refuse_newer_beside(&store)?;
    let layer = store.join(format!("{image_id}-{}-{}", ids.uid, ids.gid));
    if layer.exists() {
        return Ok(layer);
    }

    Dirs::create_private(&store)?;
    let step = "cannot give the remote user's files in the image to you";
    let lock = File::open(&store).and_then(|lock| lock.lock().map(|()| lock)).context(step)?;
    let scratch = store.join("unfinished");
    remove_all(&scratch)?;
    let build = || {
        fs::create_dir(&scratch)?;
        copy_overlay(image, File::open(&scratch)?, &|owner| {
            Some(ids.to_host_user(owner)).filter(|new| *new != owner)
        })?;
        // After a power cut, a published layer must not hold empty files.
        rustix::fs::syncfs(&lock)?;
        fs::rename(&scratch, &layer)
    };
    // Another start may have made it while this one waited for the lock.
    if !layer.exists() {
        build().context(step).inspect_err(|_| drop(remove_all(&scratch)))?;
    }
    Ok(layer)
}
