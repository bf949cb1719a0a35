//! What the kernel may remember. The host changes shared files unannounced, so that is little.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::stores::Store;

const BRIEFLY: Duration = Duration::from_secs(1);
/// Longer than the coarsest clock of a filesystem takes to tick.
const SETTLED: Duration = Duration::from_secs(2);
/// Git removes other folders when they fall empty.
const LASTING_FOLDERS: [&str; 5] = ["objects", "objects/info", "objects/pack", "refs", "refs/heads"];

/// For how long a name may be taken to mean the same thing, or nothing.
pub fn name_lifetime(path: &Path, exists: bool) -> Duration {
    let lasts = exists && LASTING_FOLDERS.iter().any(|folder| path == Path::new(folder));
    if lasts || Store::of(path) != Some(Store::Real) { BRIEFLY } else { Duration::ZERO }
}

/// Looking a name up renews its attributes, so a folder's are as fresh as its name.
pub fn attribute_lifetime(path: &Path, metadata: &Metadata) -> Duration {
    if metadata.is_dir() || Store::of(path) != Some(Store::Real) { BRIEFLY } else { Duration::ZERO }
}

/// While this stays the same, so does a file's content. It keeps packs and the index in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    /// A file that has only just changed has none: it could change again within the same tick.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let changed =
            SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(metadata.ctime().try_into().ok()?))?;
        (changed.elapsed().ok()? > SETTLED).then(|| Self {
            inode: metadata.ino(),
            size: metadata.size(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}
