//! How `lbox gc` learns what is in use that no box's record names.
//!
//! Both ways are `flock`s on folders, so they end with their process and need no room on a full disk.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::{Context, Dirs, Result};

/// Keeps `lbox gc` from all images and caches. Hold it from looking an image up until a record names it
/// or a supervisor has [held](hold) its layers. A process may take several.
#[derive(Debug)]
#[must_use]
pub struct Lease(File);

impl Lease {
    /// Waits only while `lbox gc` chooses, not while it deletes.
    pub fn take(dirs: &Dirs) -> Result<Self> {
        let folder = Self::open(dirs)?;
        folder.lock_shared().with_context(|| format!("cannot lock {}", dirs.data.display()))?;
        Ok(Self(folder))
    }

    /// For `lbox gc`. Gives `None` while there is any other.
    pub fn try_alone(dirs: &Dirs) -> Result<Option<Self>> {
        let folder = Self::open(dirs)?;
        match folder.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            tried => {
                tried.with_context(|| format!("cannot lock {}", dirs.data.display()))?;
                Ok(Some(Self(folder)))
            }
        }
    }

    fn open(dirs: &Dirs) -> Result<File> {
        Dirs::create_private(&dirs.data)?;
        File::open(&dirs.data).with_context(|| format!("cannot open {}", dirs.data.display()))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // Closing would not do: a forked child may have the descriptor too.
        let _ = self.0.unlock();
    }
}

/// Keeps `lbox gc` from these folders for as long as this process lives. Call it before mounting them.
pub fn hold(folders: &[PathBuf]) {
    static HELD: Mutex<BTreeMap<PathBuf, File>> = Mutex::new(BTreeMap::new());
    let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
    for folder in folders {
        // It never waits: some are the host's own folders, which anyone can lock.
        if let Some(file) = File::open(folder).ok().filter(|file| file.try_lock_shared().is_ok()) {
            held.insert(folder.clone(), file);
        }
    }
}

/// Whether any process has a lock on this folder or file.
pub fn is_held(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock().is_err())
}
