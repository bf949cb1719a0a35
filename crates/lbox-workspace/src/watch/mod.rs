//! Files that the host runs by itself, and news of their changes in a live workspace.
//!
//! ```text
//! <box>/watch.lock   held while the workspace is watched
//!       watch.json   what the files were like; there until a run's last comparison is done
//!       news.json    what the user has not been told yet, under news.lock
//! ```

mod folders;
mod git;
mod mark;
mod news;
mod risks;
mod rules;
mod tree;
mod watcher;

use std::fs::{self, File};
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use lbox_audit::Event;
use lbox_base::stored::Stored;
use lbox_base::{Context, Result};
pub use news::News;
pub use risks::Risks;
use serde::{Deserialize, Serialize};
use watcher::{State, Watcher};

const LOCK: &str = "watch.lock";
const STATE: &str = "watch.json";

/// What to watch for one run of a box.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    pub workspace: PathBuf,
    /// The user's own git configuration, which may name hooks in the workspace.
    pub git_configs: Vec<PathBuf>,
    pub home: PathBuf,
    /// A moment before the box started. It need not wait for the first look, since a file's ctime tells.
    pub since: SystemTime,
    /// Nobody is to wait for the watching process to end, only for its last comparison.
    pub is_hurried: bool,
}

/// Watches until `stopped` is readable or closed. `audit` is the box's record, beside which all is kept.
pub fn run(order: Order, audit: &Path, stopped: BorrowedFd<'_>) -> Result<()> {
    let lock = lock_file(audit, LOCK)?;
    lock.lock().context("cannot lock the watch on the workspace")?;
    let earlier = compare_unfinished(audit);
    let is_hurried = order.is_hurried;
    let (workspace, state) = (order.workspace.clone(), State::new(order));
    let mut watcher = save_first(&state, audit, stopped).and_then(|()| Watcher::new(state, audit));
    let watched = watcher.as_mut().map_err(|report| report.clone()).and_then(|it| it.follow(stopped));
    if let Err(report) = &watched {
        let reason = format!("it ended early ({report})");
        let _ = news::add(audit, &workspace, vec![Event::WatchLimited { reason }]);
    }
    if is_hurried {
        // Before the watcher goes, since the kernel is slow to close an inotify instance.
        drop(lock);
    } else {
        // It goes with the process, so that none is left when `lbox stop` returns.
        std::mem::forget(lock);
    }
    watched.and(earlier)
}

/// A box can start on a full disk, and must not go unwatched once there is room. Until then, ctimes stand in.
fn save_first(state: &State, audit: &Path, stopped: BorrowedFd<'_>) -> Result<()> {
    let save = || state.save(&audit.with_file_name(STATE));
    while save().is_err() {
        if watcher::wait(&[stopped], Some(Duration::from_secs(1))) {
            return save();
        }
    }
    Ok(())
}

/// Whether a watcher is still at work, which it is for a moment after its box has stopped.
pub fn is_busy(audit: &Path) -> bool {
    File::open(audit.with_file_name(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

/// After this, nothing more is written beside the record of a box that has stopped.
pub fn wait_for_end(audit: &Path) {
    let _ = File::open(audit.with_file_name(LOCK)).and_then(|lock| lock.lock_shared());
}

/// Makes the last comparison in place of a watcher that was killed. The box must have stopped.
pub fn catch_up(audit: &Path) -> Result<()> {
    if !audit.with_file_name(STATE).exists() {
        return Ok(());
    }
    let lock = lock_file(audit, LOCK)?;
    lock.try_lock().map_or(Ok(()), |()| compare_unfinished(audit))
}

fn compare_unfinished(audit: &Path) -> Result<()> {
    match State::load(&audit.with_file_name(STATE))? {
        Some(state) if state.order.workspace.is_dir() => Watcher::new(state, audit)?.compare_late(),
        Some(_) => forget_state(audit),
        None => Ok(()),
    }
}

fn forget_state(audit: &Path) -> Result<()> {
    let path = audit.with_file_name(STATE);
    fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))
}

fn lock_file(audit: &Path, name: &str) -> Result<File> {
    let path = audit.with_file_name(name);
    File::create(&path).with_context(|| format!("cannot make {}", path.display()))
}
