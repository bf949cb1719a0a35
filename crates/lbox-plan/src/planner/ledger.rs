//! Checks each request against the user's answers, and keeps the list of what was asked and said.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use devcontainer_schema::Warning;
use lbox_base::text::one_line;

use super::private::Private;
use crate::error::Error;
use crate::exposure::AGENT_VARIABLE;
use crate::host_path::Resolved;
use crate::{Decisions, Grant, Host, Project, Request, Service, Source, State, masks};

/// More than anyone would read before answering.
const MAX_REQUESTS: usize = 100;
const MAX_NOTICES: usize = 200;
const MAX_NOTICE_CHARS: usize = 500;

/// Host variables that say who and where the user is, and hold no secret.
const HARMLESS: &str = "COLORTERM GID HOME LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_NUMERIC \
    LC_TIME LOGNAME SHELL TERM TZ UID USER USERNAME USERPROFILE WAYLAND_DISPLAY";

pub(crate) fn is_harmless(name: &str) -> bool {
    HARMLESS.split(' ').any(|harmless| harmless == name)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// Before the user has answered and `initializeCommand` has run. The Plan is thrown away.
    Survey,
    Start,
}

#[derive(Default)]
pub(super) struct Entries {
    pub requests: Vec<Request>,
    pub notices: Vec<String>,
    pub unset: BTreeSet<String>,
    pub env_file_names: BTreeSet<String>,
    pub missing_folders: Vec<PathBuf>,
}

pub(super) struct Ledger<'a> {
    pub host: &'a Host,
    pub phase: Phase,
    pub private: Private,
    decisions: &'a Decisions,
    /// Shared, because substitution asks through a plain `Fn`.
    entries: RefCell<Entries>,
    /// The Compose service that is being planned.
    service: RefCell<Option<String>>,
    /// Where the box or any of its services can make a symlink.
    writable: RefCell<Vec<PathBuf>>,
    /// Paths that were reached through a symlink.
    followed: RefCell<Vec<Resolved>>,
}

impl<'a> Ledger<'a> {
    pub fn new(host: &'a Host, decisions: &'a Decisions, phase: Phase) -> Self {
        let (entries, service, writable, followed) = Default::default();
        Self { host, phase, private: Private::default(), decisions, entries, service, writable, followed }
    }

    /// The requests, notices and errors of `work` name the service.
    pub fn for_service<T>(
        &self,
        name: &str,
        work: impl FnOnce() -> lbox_base::Result<T>,
    ) -> lbox_base::Result<T> {
        let outer = self.service.replace(Some(name.into()));
        let result = work();
        self.service.replace(outer);
        result.map_err(|report| report.during(format!("service {name}")))
    }

    pub fn note_writable(&self, places: &[PathBuf]) {
        self.writable.borrow_mut().extend_from_slice(places);
    }

    /// Its links are judged on closing, when all that the services can write to is known.
    pub fn note_followed(&self, path: &Resolved) {
        self.followed.borrow_mut().extend(Some(path).filter(|path| !path.links.is_empty()).cloned());
    }

    pub fn ask(&self, grant: Grant, source: Source) -> State {
        if source == Source::Settings {
            return State::Approved;
        }
        let (state, service) = (self.decisions.state(&grant), self.service.borrow().clone());
        let source = if service.is_some() && source == Source::File { Source::Compose } else { source };
        let requests = &mut self.entries.borrow_mut().requests;
        if requests.len() <= MAX_REQUESTS && !requests.iter().any(|request| request.grant == grant) {
            requests.push(Request { description: grant.description(), grant, source, service, state });
        }
        state
    }

    pub fn granted(&self, grant: Grant, source: Source) -> bool {
        self.ask(grant, source) == State::Approved
    }

    /// A host variable, if the box may have it. One that is unset gives nothing away, so asks nothing.
    /// The host's SSH agent is never passed on: the confirming one takes its place.
    pub fn variable(&self, name: &str, source: Source) -> Option<String> {
        self.variable_under(Grant::Variable { name: name.into() }, name, source)
    }

    pub fn build_variable(&self, name: &str) -> Option<String> {
        self.variable_under(Grant::BuildVariable { name: name.into() }, name, Source::File)
    }

    pub fn compose_variable(&self, name: &str) -> Option<String> {
        super::desktop::display_name(name, self.host).or_else(|| {
            self.variable_under(Grant::ComposeVariable { name: name.into() }, name, Source::Compose)
        })
    }

    pub fn env_file_variable(&self, name: &str, file: &Path) -> Option<String> {
        self.entries.borrow_mut().env_file_names.insert(name.into());
        self.variable_under(
            Grant::EnvFileVariable { name: name.into(), file: file.into() },
            name,
            Source::EnvFile,
        )
    }

    /// Whether a real path is hidden from the box, so that nothing may be read from it. It says so.
    pub fn withholds(&self, real: &Path, project: &Project) -> bool {
        let verdict = masks::is_hidden(real, project, self.host);
        match &verdict {
            Ok(false) => {}
            Ok(true) => self.notice(format!("{} is not read: it is hidden from the box", real.display())),
            Err(report) => self.notice(format!("{} is not read: {report}", real.display())),
        }
        verdict.unwrap_or(true)
    }

    pub fn create_at_start(&self, folder: &Path) {
        self.entries.borrow_mut().missing_folders.push(folder.into());
    }

    fn variable_under(&self, grant: Grant, name: &str, source: Source) -> Option<String> {
        if name == AGENT_VARIABLE {
            return Some(Service::Agent.socket());
        }
        if let Some(placeholder) = self.host.placeholder(name) {
            return Some(placeholder);
        }
        let Some(value) = self.host.variable(name) else {
            self.entries.borrow_mut().unset.insert(name.into());
            return None;
        };
        if is_harmless(name) {
            return Some(value);
        }
        self.private.note(name, &value);
        match self.ask(grant, source) {
            State::Approved => Some(value),
            State::Undecided if self.phase == Phase::Survey => Some(value),
            _ => None,
        }
    }

    pub fn notice(&self, text: impl AsRef<str>) {
        let about =
            self.service.borrow().as_ref().map(|name| format!("service {name}: ")).unwrap_or_default();
        let text = about.chars().chain(text.as_ref().chars()).take(MAX_NOTICE_CHARS);
        self.push_notice(one_line(&text.collect::<String>()));
    }

    /// These are escaped already, and their snippets span lines.
    pub fn warnings(&self, warnings: &[Warning]) {
        warnings.iter().for_each(|warning| self.push_notice(warning.to_string()));
    }

    fn push_notice(&self, text: String) {
        let notices = &mut self.entries.borrow_mut().notices;
        if notices.len() == MAX_NOTICES {
            notices.push("further notices are left out".into());
        } else if notices.len() < MAX_NOTICES && !notices.contains(&text) {
            notices.push(text);
        }
    }

    pub fn close(self) -> Result<Entries, Error> {
        for path in self.followed.take() {
            path.refuse_links_under(&self.writable.borrow(), self.host)?;
        }
        let entries = self.entries.into_inner();
        if entries.requests.len() > MAX_REQUESTS {
            return Err(Error::TooMany { what: "requests for access to the host", limit: MAX_REQUESTS });
        }
        Ok(entries)
    }
}
