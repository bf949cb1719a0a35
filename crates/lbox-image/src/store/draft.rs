//! A built layer in the making.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::digest::Digest;
use crate::unpack::{Owners, apply_default};

const LOCK: &str = "lock";
/// A new draft is not locked yet.
const GRACE: Duration = Duration::from_secs(60);

/// Removed when the process that made it drops it.
#[derive(Debug)]
pub struct Draft {
    /// The upper directory of an overlay. It belongs to the image's root.
    pub changes: PathBuf,
    /// That overlay's work directory.
    pub work: PathBuf,
    pub(super) id: Digest,
    folder: PathBuf,
    maker: u32,
    _lock: File,
}

impl Draft {
    pub(super) fn create(drafts: &Path) -> io::Result<Self> {
        let id = random_id();
        let folder = drafts.join(id.hex());
        fs::create_dir(&folder)?;
        // A default ACL on the data folder must not spread into the image. Usually there is none.
        let _ = rustix::fs::removexattr(&folder, "system.posix_acl_default");
        let lock = File::create(folder.join(LOCK))?;
        lock.lock()?;
        let (changes, work) = (folder.join("changes"), folder.join("work"));
        let draft = Self { changes, work, id, folder, maker: std::process::id(), _lock: lock };
        fs::create_dir(&draft.changes)?;
        fs::create_dir(&draft.work)?;
        apply_default(File::open(&draft.changes)?.as_fd(), Owners::Archive)?;
        Ok(draft)
    }

    /// Removes the drafts of dead builds. What stays is tried again by the next build.
    pub(super) fn sweep(drafts: &Path) {
        for entry in fs::read_dir(drafts).into_iter().flatten().flatten() {
            let changed = entry.metadata().and_then(|status| status.modified());
            let is_old = changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > GRACE));
            if is_old && !File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_err()) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.maker == std::process::id() {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

/// Unique, also among forked processes, which share their parent's random state.
pub(super) fn random_id() -> Digest {
    let random = RandomState::new().hash_one(0);
    Digest::of(format!("{random} {} {:?}", std::process::id(), SystemTime::now()).as_bytes())
}
