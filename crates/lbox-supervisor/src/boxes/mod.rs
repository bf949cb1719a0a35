//! What boxes keep on disk.
//!
//! ```text
//! <data>/boxes/ID/        ID is a hash of the project's folder, then -NAME if it has a --name
//!     box.json            the Record; without it there is no box
//!     files-N/            the box's own files; a rebuild makes generation N+1
//!         changes/ work/  the overlay's upper layer
//!         volumes/        anonymous volumes
//!         files.json      whose ids they are stored under
//!         progress.json   which lifecycle commands have run
//!         services/NAME/  each Compose sibling's changes/, work/ and files.json
//!     service-volumes/    each sibling's anonymous volumes, which survive a rebuild
//!     review/             what it changed in review mode, which survives a rebuild
//!     editor/             the editor's settings and extensions
//!     engine/             Podman's store, kept like a volume
//!     authority.json      the certificate authority behind its secrets, with the key
//!     editor.json         its address
//!     desktop.json        whether the user was told what a desktop editor exposes
//!     log, log.old
//!     service-logs/NAME/  the same for each Compose sibling
//!     audit.*             what it asked for, ran and reached
//!     watch.*, news.*     changes to files that the host may run
//!     control.sock, gateway.sock
//! <data>/locks/ID.change  held by a command that starts, rebuilds or removes the box
//! <data>/locks/ID.run     held by its supervisor
//! <data>/traces/HASH.json where a failed first box, or one removed before the project's others, could write
//! <data>/volumes/ID/NAME/ and <data>/volumes/shared/NAME/
//! ```

mod leftovers;
mod locks;
mod moved;
mod record;
mod removal;
mod runs;
mod sockets;
mod traces;

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lbox_base::stored::{Stored, paths_in};
use lbox_base::text::short_hash;
use lbox_base::{Context, Dirs, Result};
use lbox_plan::Project;
use lbox_runtime::fs::disk_usage;
use lbox_runtime::ids::Outer;
pub use leftovers::Leftovers;
pub use record::{PinnedImage, Record};
pub(crate) use removal::remove_all;
pub use runs::{Homes, RUN_LABEL};
pub(crate) use sockets::Socket;

const HASH_DIGITS: usize = 16;
const FILES: &str = "files-";
const SERVICE_LOGS: &str = "service-logs";

/// The place of one project's box, which may not exist yet.
#[derive(Debug, Clone)]
pub struct BoxDir {
    data: PathBuf,
    id: String,
}

impl BoxDir {
    /// The folder's box that has no `--name`. `folder` must be canonical.
    pub fn of(dirs: &Dirs, folder: &Path) -> Self {
        Self { data: dirs.data.clone(), id: short_hash(folder.as_os_str().as_bytes(), HASH_DIGITS) }
    }

    pub fn of_project(dirs: &Dirs, project: &Project) -> Self {
        Self::of(dirs, &project.folder).labelled(project.label.as_deref())
    }

    /// The same folder's box with this `--name`, which must be fit for a file's name.
    pub fn labelled(&self, label: Option<&str>) -> Self {
        let hash = self.project_id();
        Self { data: self.data.clone(), id: label.map_or(hash.into(), |label| format!("{hash}-{label}")) }
    }

    /// Its `--name`.
    pub fn label(&self) -> Option<&str> {
        self.id.split_once('-').map(|(_, label)| label)
    }

    /// The same for all boxes of a folder.
    pub fn project_id(&self) -> &str {
        self.id.split_once('-').map_or(&self.id, |(hash, _)| hash)
    }

    /// The same folder's other boxes.
    pub fn others(&self) -> Result<Vec<(Self, Record)>> {
        let mut others = Vec::new();
        for id in names_in(&self.data.join("boxes"))? {
            let dir = Self { data: self.data.clone(), id };
            if dir.project_id() == self.project_id() && dir.id != self.id && !dir.is_run() {
                others.extend(dir.record()?.map(|record| (dir, record)));
            }
        }
        Ok(others)
    }

    /// The box with this `--name`, or else any other, of the nearest folder from here up that has a box.
    pub fn nearest(dirs: &Dirs, folder: &Path, label: Option<&str>) -> Result<Option<(Self, Record)>> {
        for dir in folder.ancestors().map(|folder| Self::of(dirs, folder).labelled(label)) {
            if let Some(record) = dir.record()? {
                return Ok(Some((dir, record)));
            }
            if let Some(other) = dir.others()?.pop() {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }

    pub fn all(dirs: &Dirs) -> Result<Vec<Self>> {
        let ids = names_in(&dirs.data.join("boxes"))?;
        Ok(ids.into_iter().map(|id| Self { data: dirs.data.clone(), id }).collect())
    }

    /// lbox's data folder.
    pub fn data(&self) -> &Path {
        &self.data
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn path(&self) -> PathBuf {
        self.data.join("boxes").join(&self.id)
    }

    pub fn record(&self) -> Result<Option<Record>> {
        Record::load(&self.path().join("box.json"))
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        record.save(&self.path().join("box.json"))
    }

    pub fn files(&self, generation: u64) -> PathBuf {
        self.path().join(format!("{FILES}{generation}"))
    }

    /// What the box changed in review mode.
    pub fn review(&self) -> PathBuf {
        self.path().join("review")
    }

    pub fn engine(&self) -> PathBuf {
        self.path().join("engine")
    }

    /// What the engine's store takes on disk, if there is one.
    pub fn engine_size(&self) -> Result<Option<u64>> {
        let Ok(store) = File::open(self.engine()) else { return Ok(None) };
        Outer::run(&self.data, || disk_usage(store).map(Some).context("cannot measure the engine's store"))
    }

    pub fn audit(&self) -> PathBuf {
        self.path().join("audit.jsonl")
    }

    /// What the user left out of the box's allowlist.
    pub fn dropped_hosts(&self) -> PathBuf {
        self.path().join("dropped-hosts.json")
    }

    /// The older part of the log, and the newer.
    pub fn logs(&self) -> [PathBuf; 2] {
        ["log.old", "log"].map(|name| self.path().join(name))
    }

    /// Like [`Self::logs`], for a Compose service other than the dev container.
    pub fn service_logs(&self, name: &str) -> [PathBuf; 2] {
        ["log.old", "log"].map(|file| self.path().join(SERVICE_LOGS).join(name).join(file))
    }

    /// When the box last started: each supervisor makes its socket anew.
    pub fn started(&self) -> Option<SystemTime> {
        modified(&self.path().join(Socket::Control.name()))
    }

    /// When a stopped box stopped: a supervisor's last act is to log why.
    pub fn stopped(&self) -> Option<SystemTime> {
        let [_, newer] = self.logs();
        modified(&newer)
    }

    /// The box's own config and hooks for one of the host's git folders.
    pub(crate) fn git_store(&self, git_folder: &Path) -> PathBuf {
        self.path().join("git").join(short_hash(git_folder.as_os_str().as_bytes(), HASH_DIGITS))
    }

    pub(crate) fn anonymous_volumes(&self, generation: u64) -> PathBuf {
        self.files(generation).join("volumes")
    }

    pub(crate) fn sibling_volumes(&self) -> PathBuf {
        self.path().join("service-volumes")
    }

    pub fn project_volumes(&self) -> PathBuf {
        self.data.join("volumes").join(if self.is_run() { self.project_id() } else { &self.id })
    }

    pub fn volume_names(&self) -> Result<Vec<String>> {
        names_in(&self.project_volumes())
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    Ok(paths_in(folder)?.iter().filter_map(|path| Some(path.file_name()?.to_str()?.into())).collect())
}
