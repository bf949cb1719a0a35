//! Deleting a box, its volumes, or what a rebuild has replaced.

use std::path::{Path, PathBuf};
use std::{fs, io};

use lbox_base::{Context, Result};
use lbox_runtime::ids::Outer;

use super::{BoxDir, FILES, Record, SERVICE_LOGS, names_in};

impl BoxDir {
    /// Deletes the generations and service logs that the record does not name, or all if there is no record.
    pub fn sweep(&self) -> Result<()> {
        let Some(record) = self.record()? else {
            // The watch of a start that failed may still be writing here.
            lbox_workspace::watch::wait_for_end(&self.audit());
            return self.delete(&[self.path()]);
        };
        self.delete(&self.stale(&record)?)
    }

    pub(super) fn stale(&self, record: &Record) -> Result<Vec<PathBuf>> {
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
    pub(super) fn delete(&self, folders: &[PathBuf]) -> Result<()> {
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
