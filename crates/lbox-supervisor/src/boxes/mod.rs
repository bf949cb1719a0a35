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
mod moved;
mod record;
mod runs;
mod traces;

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lbox_base::stored::{Stored, paths_in};
use lbox_base::text::short_hash;
use lbox_base::{Context, Dirs, Result};
use lbox_plan::Project;
use lbox_runtime::fs::{disk_usage, fd_path};
use lbox_runtime::ids::Outer;
pub use leftovers::Leftovers;
pub use record::{PinnedImage, Record};
pub use runs::{Homes, RUN_LABEL};

const HASH_DIGITS: usize = 16;
const FILES: &str = "files-";
const SERVICE_LOGS: &str = "service-logs";

/// The place of one project's box, which may not exist yet.
#[derive(Debug, Clone)]
pub struct BoxDir {
    data: PathBuf,
    id: String,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Socket {
    Control,
    Gateway,
}

impl Socket {
    fn name(self) -> &'static str {
        match self {
            Self::Control => "control.sock",
            Self::Gateway => "gateway.sock",
        }
    }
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

    fn lock_path(&self, kind: &str) -> PathBuf {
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

    pub(crate) fn listen(&self, socket: Socket) -> Result<UnixListener> {
        let bind = |path: &Path| {
            let _ = fs::remove_file(path);
            UnixListener::bind(path)
        };
        self.at_socket(socket, bind).with_context(|| format!("cannot listen in {}", self.path().display()))
    }

    pub(crate) fn connect(&self, socket: Socket) -> io::Result<UnixStream> {
        self.at_socket(socket, |path| UnixStream::connect(path))
    }

    /// A socket's path must fit 108 bytes, so it goes through a descriptor of the folder.
    fn at_socket<T>(&self, socket: Socket, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let folder = File::open(self.path())?;
        act(&fd_path(&folder).join(socket.name()))
    }

    /// Deletes the generations and service logs that the record does not name, or all if there is no record.
    pub fn sweep(&self) -> Result<()> {
        let Some(record) = self.record()? else {
            // The watch of a start that failed may still be writing here.
            lbox_workspace::watch::wait_for_end(&self.audit());
            return self.delete(&[self.path()]);
        };
        self.delete(&self.stale(&record)?)
    }

    fn stale(&self, record: &Record) -> Result<Vec<PathBuf>> {
        let generations = names_in(&self.path())?.into_iter().filter(|name| name.starts_with(FILES));
        let stale = generations
            .map(|name| self.path().join(name))
            .filter(|path| *path != self.files(record.generation));
        let logs = self.path().join(SERVICE_LOGS);
        let gone = names_in(&logs)?.into_iter().filter(|name| !record.service_images.contains_key(name));
        Ok(stale.chain(gone.map(|name| logs.join(name))).collect())
    }

    /// Deletes the box, once it has stopped. Its project's named volumes stay.
    pub fn remove(&self) -> Result<()> {
        let _stopped = self.lock_run()?;
        lbox_workspace::watch::wait_for_end(&self.audit());
        Outer::for_current_user(&self.data)?;
        // The record goes first, so that an interrupted removal leaves no box with half its files.
        let record = self.path().join("box.json");
        if record.exists() {
            fs::remove_file(&record).with_context(|| format!("cannot delete {}", record.display()))?;
        }
        self.sweep()
    }

    pub fn remove_volumes(&self) -> Result<()> {
        self.delete(&[self.project_volumes()])
    }

    /// Deletes folders whose files may belong to any of a box's ids.
    fn delete(&self, folders: &[PathBuf]) -> Result<()> {
        // What a start that failed early leaves needs no user namespace, which may be what it lacked.
        let left: Vec<_> = folders.iter().filter(|folder| remove_all(folder).is_err()).collect();
        if left.is_empty() {
            return Ok(());
        }
        Outer::run(&self.data, || left.into_iter().try_for_each(|folder| remove_all(folder)))
    }
}

pub(crate) fn remove_all(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot delete {}", folder.display())),
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    Ok(paths_in(folder)?.iter().filter_map(|path| Some(path.file_name()?.to_str()?.into())).collect())
}
