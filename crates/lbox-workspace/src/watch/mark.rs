//! What is remembered of a file, to tell whether it has changed.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::git;
use super::tree::{MAX_READ, Tree};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The inode, size and ctime. While they stay, the file is not read again.
    stamp: (u64, u64, i64, i64),
    /// Of what matters, so that writing the same content again is no change.
    pub digest: String,
}

impl Mark {
    pub fn take(tree: &Tree, path: &Path, last: Option<&Self>) -> Option<Self> {
        let file = tree.metadata(path).filter(|file| !file.is_dir() || git::is_git_folder(path))?;
        let stamp = (file.ino(), file.size(), file.ctime(), file.ctime_nsec());
        if let Some(last) = last.filter(|last| last.stamp == stamp && !file.is_dir()) {
            return Some(last.clone());
        }
        let content = match tree.read(path) {
            _ if file.is_dir() => {
                format!("{:?}", (file.ino(), file.created().ok(), git::is_whole(tree, path))).into()
            }
            Ok(content) if file.size() <= MAX_READ => git::essence(path, content),
            _ => format!("{stamp:?}").into(),
        };
        let digest =
            Sha256::new().chain_update((file.mode() & 0o170_111).to_le_bytes()).chain_update(content);
        Some(Self { stamp, digest: hex::encode(digest.finalize()) })
    }
}

/// Whether a file that has no earlier mark was written, or moved to its place, after `since`.
pub fn is_newer(tree: &Tree, path: &Path, since: SystemTime) -> bool {
    let since = since.duration_since(UNIX_EPOCH).unwrap_or_default();
    let since = (since.as_secs().cast_signed(), i64::from(since.subsec_nanos()));
    let ctime = |file: &Metadata| (file.ctime(), file.ctime_nsec());
    // A folder's ctime also moves with its entries, but then its mtime does too.
    let was_moved = |folder: &Metadata| ctime(folder) != (folder.mtime(), folder.mtime_nsec());
    let places = path.ancestors().filter(|place| !place.as_os_str().is_empty());
    let is_touched = |file: Metadata| ctime(&file) > since && (!file.is_dir() || was_moved(&file));
    places.filter_map(|place| tree.metadata(place)).any(is_touched)
        || (git::is_git_folder(path)
            && tree.metadata(path).is_some_and(|it| it.is_dir() && ctime(&it) > since)
            && !git::is_whole(tree, path))
}
