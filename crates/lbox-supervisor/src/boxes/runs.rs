//! The folders of throw-away boxes, and the homes that outlast them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use lbox_base::{Context, Dirs, Report, Result};
use lbox_runtime::ids::Outer;

use super::{BoxDir, names_in, remove_all};

/// How the label of a throw-away box starts. No `--name` has a dot.
pub const RUN_LABEL: &str = "run.";

impl BoxDir {
    pub fn is_run(&self) -> bool {
        self.label().is_some_and(|label| label.starts_with(RUN_LABEL))
    }

    /// Makes the folder of a throw-away box, and keeps [`Self::sweep_runs`] from it until the file is dropped.
    /// By then its supervisor must run.
    pub fn claim(&self) -> Result<File> {
        loop {
            Dirs::create_private(&self.path())?;
            let lock = File::open(self.path()).and_then(|folder| folder.lock().map(|()| folder));
            // A sweep may have come between the two steps.
            match lock.and_then(|lock| Ok((lock.metadata()?.nlink(), lock))) {
                Ok((0, _)) => {}
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                held => return held.map(|(_, lock)| lock).context("cannot lock the box's folder"),
            }
        }
    }

    /// Deletes what is left of runs that were killed together with their supervisors. Gives their ids.
    pub fn sweep_runs(dirs: &Dirs) -> Result<Vec<String>> {
        let mut swept = Vec::new();
        for dir in Self::all(dirs)?.iter().filter(|dir| dir.is_run()) {
            let Ok(folder) = File::open(dir.path()) else { continue };
            if folder.try_lock().is_ok() && !dir.has_supervisor() {
                dir.throw_away()?;
                swept.push(dir.id.clone());
            }
        }
        Ok(swept)
    }

    /// Deletes all of a throw-away box. Its folder goes last, since that is what a sweep looks for.
    pub fn throw_away(&self) -> Result<()> {
        self.delete_locks();
        self.delete(&[self.path()])
    }

    /// The same for its supervisor, which is in U0 already.
    pub(crate) fn throw_away_own(&self) -> Result<()> {
        self.delete_locks();
        remove_all(&self.path())
    }

    fn delete_locks(&self) {
        for kind in ["run", "change"] {
            let _ = fs::remove_file(self.lock_path(kind));
        }
    }
}

/// The named homes of `lbox run`. Each is a volume.
#[derive(Debug)]
pub struct Homes<'a>(pub &'a Dirs);

impl Homes<'_> {
    pub fn path(&self) -> PathBuf {
        self.0.data.join("volumes/homes")
    }

    pub fn names(&self) -> Result<Vec<String>> {
        names_in(&self.path())
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        if !self.names()?.iter().any(|known| known == name) {
            let report = Report::new(format!("there is no home called {name:?}"));
            return Err(report.or_hint("`lbox home ls` lists them"));
        }
        let place = self.path().join(name);
        let lock = File::open(&place).with_context(|| format!("cannot open {}", place.display()))?;
        if lock.try_lock().is_err() {
            return Err(
                Report::new(format!("a run is using the home {name}")).or_hint("wait until it has ended")
            );
        }
        Outer::run(&self.0.data, || remove_all(&place))
    }
}
