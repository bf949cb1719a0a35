//! Who may change a box, and whether it runs. Both are `flock`s, which end with their process.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use lbox_base::{Context, Dirs, Result};

use super::BoxDir;

impl BoxDir {
    /// Keeps other commands from starting, rebuilding or removing this box until the file is dropped.
    pub fn lock(&self, on_wait: impl FnOnce()) -> Result<File> {
        self.take_lock("change", on_wait)
    }

    /// Also true while the box starts or stops, when [`crate::Running::find`] finds nothing.
    pub fn has_supervisor(&self) -> bool {
        File::open(self.lock_path("run"))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Waits until no supervisor runs, and keeps it so.
    pub fn lock_run(&self) -> Result<File> {
        self.take_lock("run", || ())
    }

    /// Gives up [`Self::lock`] for a box that is gone, and deletes its locks.
    pub fn unlock_for_good(&self, _lock: File) -> Result<()> {
        let _stopped = self.lock_run()?;
        ["run", "change"].into_iter().map(|kind| self.lock_path(kind)).try_for_each(|path| {
            fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))
        })
    }

    pub(super) fn lock_path(&self, kind: &str) -> PathBuf {
        self.data.join(format!("locks/{}.{kind}", self.id))
    }

    fn take_lock(&self, kind: &str, on_wait: impl FnOnce()) -> Result<File> {
        Dirs::create_private(&self.data.join("locks"))?;
        let path = self.lock_path(kind);
        let mut on_wait = Some(on_wait);
        let mut take = || loop {
            let file = File::options().create(true).append(true).open(&path)?;
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                on_wait.take().into_iter().for_each(|tell| tell());
            }
            file.lock()?;
            // Its last holder may have deleted it, and then it keeps nobody out.
            if file.metadata()?.nlink() > 0 {
                return Ok::<_, io::Error>(file);
            }
        };
        take().with_context(|| format!("cannot lock {}", path.display()))
    }
}
