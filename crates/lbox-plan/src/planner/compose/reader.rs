//! What Compose files may read of the host: files and variables, each under its grant.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use lbox_base::Result;

use crate::error::Error;
use crate::exposure::exposed_by;
use crate::host_path::Resolved;
use crate::planner::ledger::Ledger;
use crate::project::copies::{Age, FileCopy, MAX_FILE_SIZE};
use crate::{Grant, Project, Source};

/// The box's record keeps them all.
const MAX_FILES: usize = 128;

pub(in crate::planner) struct Reader<'a> {
    project: &'a Project,
    ledger: &'a Ledger<'a>,
    /// The last file that is there, but may not be read.
    withheld: RefCell<Option<PathBuf>>,
}

pub(in crate::planner) enum Found {
    Text(String),
    Missing,
    Withheld,
}

impl<'a> Reader<'a> {
    pub fn new(project: &'a Project, ledger: &'a Ledger<'a>) -> Self {
        Self { project, ledger, withheld: RefCell::default() }
    }

    pub fn withheld(&self) -> Option<PathBuf> {
        self.withheld.borrow().clone()
    }

    /// A file of `env_file`, from the project's copy.
    pub fn env_file(&self, path: &Path) -> Result<Found, Error> {
        self.read(path, |path| Grant::EnvFile { path: path.into() })
    }

    /// The grant is checked for a copy too, so that revoking it counts at the next start.
    fn read(&self, named: &Path, grant: impl Fn(&Path) -> Grant) -> Result<Found, Error> {
        let copies = &self.project.compose_files;
        let kept = copies.get(named);
        let (real, exists) = match &kept {
            Some(copy) => (copy.real.clone(), copy.text.is_some()),
            None if copies.age() == Age::Recorded => return self.not_recorded(named, grant),
            None => self.locate(named)?,
        };
        if exists && !self.may_read(&real, grant) {
            self.withheld.replace(Some(real));
            return Ok(Found::Withheld);
        }
        if exists && self.ledger.withholds(&real, self.project) {
            return Ok(Found::Text(String::new()));
        }
        let copy = match kept {
            Some(copy) => copy,
            None if copies.len() == MAX_FILES => {
                return Err(Error::TooMany { what: "Compose files and env files", limit: MAX_FILES });
            }
            None => {
                let text = exists.then(|| Resolved::linkless(&real).read_text(MAX_FILE_SIZE)).transpose()?;
                let copy = FileCopy { real, text };
                copies.keep(named, copy.clone());
                copy
            }
        };
        Ok(copy.text.map_or(Found::Missing, Found::Text))
    }

    /// A file that was declined when the box was made, or that another value of a variable leads to.
    fn not_recorded(&self, named: &Path, grant: impl Fn(&Path) -> Grant) -> Result<Found, Error> {
        let (real, exists) = self.locate(named)?;
        if !exists {
            return Ok(Found::Missing);
        }
        if self.may_read(&real, grant) {
            self.ledger.notice(format!("{} is not read until `lbox rebuild`", real.display()));
        }
        self.withheld.replace(Some(real));
        Ok(Found::Withheld)
    }

    fn may_read(&self, real: &Path, grant: impl Fn(&Path) -> Grant) -> bool {
        real.starts_with(&self.project.folder) || self.ledger.granted(grant(real), Source::Compose)
    }

    /// A link that a box could have made may not lead out of the project.
    fn locate(&self, named: &Path) -> Result<(PathBuf, bool), Error> {
        let (resolved, host) = (Resolved::new(named)?, self.ledger.host);
        // A Python environment is often called `.env`, and is often a link.
        let is_file = resolved.exists()? && !resolved.path.is_dir();
        if is_file && !resolved.path.starts_with(&self.project.folder) {
            let writable = [self.project.folder.clone(), Resolved::new(&host.dirs.data)?.path];
            resolved.refuse_links_under(&writable, host)?;
        }
        Ok((resolved.path, is_file))
    }
}

impl lbox_compose::Reader for Reader<'_> {
    fn file(&self, path: &Path) -> Result<Option<String>> {
        let host = self.ledger.host;
        let grant =
            |path: &Path| Grant::ComposeFile { path: path.into(), exposes: exposed_by(path, false, host) };
        Ok(match self.read(path, grant)? {
            Found::Text(text) => Some(text),
            Found::Missing | Found::Withheld => None,
        })
    }

    fn variable(&self, name: &str) -> Option<String> {
        match name {
            // As if Compose ran in the project, wherever lbox is called from.
            "PWD" => self.project.folder.to_str().map(Into::into),
            _ => self.ledger.compose_variable(name),
        }
    }
}
