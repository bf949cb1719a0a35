//! Whose network a command changes: one project's, or that of all.

use std::fmt::{self, Display};
use std::path::PathBuf;

use lbox_base::Result;
use lbox_plan::{NetMode, NetworkEditor};
use lbox_supervisor::boxes::{BoxDir, Record};

use crate::context::Context;
use crate::{output, start};

pub struct Scope<'a> {
    pub context: &'a Context,
    /// `None` is every project.
    pub folder: Option<PathBuf>,
}

impl<'a> Scope<'a> {
    pub fn new(context: &'a Context, global: bool) -> Result<Self> {
        Ok(Self { context, folder: if global { None } else { Some(context.project_folder()?) } })
    }

    pub fn settings(&self) -> NetworkEditor<'_> {
        let Context { dirs, user, .. } = self.context;
        NetworkEditor { dirs, home: &user.home, project: self.folder.as_deref() }
    }

    /// Saves the mode. One project's boxes also forget their `--net`, which would outrank it.
    pub fn set_mode(&self, mode: NetMode) -> Result<()> {
        self.settings().set_mode(mode)?;
        if self.folder.is_none() {
            return Ok(());
        }
        let has_flag = |(dir, record): &(BoxDir, Record)| record.project.net.is_some() && !dir.is_run();
        for (dir, _) in self.boxes()?.into_iter().filter(has_flag) {
            let _lock = start::lock(&dir)?;
            if let Some(mut record) = dir.record()? {
                record.project.net = None;
                dir.save(&record)?;
            }
        }
        Ok(())
    }

    pub fn boxes(&self) -> Result<Vec<(BoxDir, Record)>> {
        let mut boxes = self.context.boxes()?;
        boxes
            .retain(|(_, record)| self.folder.as_ref().is_none_or(|folder| *folder == record.project.folder));
        Ok(boxes)
    }

    /// Gives the running boxes the rules that hold now. One that fails does not hold up the others.
    pub fn apply(&self) -> Result<()> {
        let mut outcome = Ok(());
        for (dir, record) in self.boxes()? {
            match start::refresh_network(self.context, &dir, &record) {
                Err(report) if outcome.is_err() => output::error(&report),
                result => outcome = outcome.and(result),
            }
        }
        outcome
    }
}

impl Display for Scope<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.folder {
            Some(folder) => folder.display().fmt(out),
            None => out.write_str("every project"),
        }
    }
}
