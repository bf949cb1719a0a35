//! What killed commands and removed boxes leave behind, for `lbox gc`.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use lbox_base::in_use::is_held;
use lbox_base::stored::paths_in;
use lbox_base::{Dirs, Result};
use lbox_workspace::watch::{self, News};

use super::{BoxDir, HASH_DIGITS, Socket, names_in};

/// What can go of one box.
#[derive(Debug, Default, PartialEq)]
pub struct Leftovers {
    /// Its whole folder, or what a killed rebuild left in it.
    pub folders: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    /// These go last.
    pub locks: Vec<PathBuf>,
}

impl BoxDir {
    /// Like [`Self::all`], with those of which only locks are left.
    pub fn all_with_locks(dirs: &Dirs) -> Result<Vec<Self>> {
        let locks = names_in(&dirs.data.join("locks"))?;
        let mut ids: BTreeSet<_> =
            locks.iter().filter_map(|name| Some(name.rsplit_once('.')?.0.into())).collect();
        ids.extend(names_in(&dirs.data.join("boxes"))?);
        Ok(Self::with_ids(dirs, ids))
    }

    /// The removed boxes whose named volumes are still there, and not in use.
    pub fn all_with_only_volumes(dirs: &Dirs) -> Result<Vec<Self>> {
        let mut all = Self::with_ids(dirs, names_in(&dirs.data.join("volumes"))?);
        all.retain(|dir| {
            let volumes = paths_in(&dir.project_volumes()).unwrap_or_default();
            let is_removed = matches!(dir.record(), Ok(None)) && !dir.is_busy();
            is_removed && !volumes.is_empty() && !volumes.iter().any(|it| is_held(it))
        });
        Ok(all)
    }

    fn with_ids(dirs: &Dirs, ids: impl IntoIterator<Item = String>) -> Vec<Self> {
        let is_hash = |text: &str| text.len() == HASH_DIGITS && text.bytes().all(|it| it.is_ascii_hexdigit());
        let all = ids.into_iter().map(|id| Self { data: dirs.data.clone(), id });
        all.filter(|dir| is_hash(dir.project_id())).collect()
    }

    /// Whether it runs, or a command works on it.
    pub fn is_busy(&self) -> bool {
        self.has_supervisor()
            || is_held(&self.lock_path("change"))
            || is_held(&self.path())
            || watch::is_busy(&self.audit())
    }

    /// Keeps every start away until the files are dropped. Gives `None` rather than wait.
    pub fn try_lock_idle(&self) -> Option<Vec<File>> {
        Dirs::create_private(&self.data.join("locks")).ok()?;
        let mut options = File::options();
        options.create(true).append(true);
        let mut files = Vec::from_iter(File::open(self.path()));
        for kind in ["change", "run"] {
            files.push(options.open(self.lock_path(kind)).ok()?);
        }
        let take = |file: &File| file.try_lock().is_ok() && file.metadata().is_ok_and(|it| it.nlink() > 0);
        files.iter().all(take).then_some(files)
    }

    /// Whether its review layer holds anything. One that cannot be listed may.
    pub fn has_reviewed_files(&self) -> bool {
        !paths_in(&self.review().join("changes")).is_ok_and(|paths| paths.is_empty())
    }

    /// For a box that is not busy.
    pub fn leftovers(&self) -> Result<Leftovers> {
        let existing = |paths: &[PathBuf]| paths.iter().filter(|path| path.exists()).cloned().collect();
        // The control socket stays, since its time is that of the last start.
        let sockets = existing(&[self.path().join(Socket::Gateway.name()), self.build_agent()]);
        let record = if self.is_run() { None } else { self.record()? };
        Ok(match record {
            Some(record) => Leftovers { folders: self.stale(&record)?, sockets, locks: Vec::new() },
            None if self.has_reviewed_files() || News::is_waiting(&self.audit()) => Leftovers::default(),
            None => Leftovers {
                folders: existing(&[self.path()]),
                sockets: existing(&[self.build_agent()]),
                locks: existing(&["run", "change"].map(|kind| self.lock_path(kind))),
            },
        })
    }

    /// The folder with the SSH agent's socket for its build.
    pub fn build_agent(&self) -> PathBuf {
        self.data.join("agent").join(format!("build-{}", self.id))
    }
}
