//! Running processes in a box from the host.

mod attach;
mod captured;
mod probe;
mod signals;
mod terminal;

use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, SystemTime};

pub use attach::{Wiring, attach, attach_with};
pub use captured::{Captured, show_line};
use lbox_base::{Channel, Context, Report, Result};
use lbox_plan::{Env, Plan};
use lbox_runtime::init::{Control, Process, Request, StartError};
use lbox_supervisor::boxes::{BoxDir, Record};
use lbox_supervisor::{Description, RunState, Running};
pub use probe::print_variables;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
pub use signals::Interrupts;

/// A running box, as the commands that work in it see it.
#[derive(Debug)]
pub struct Remote {
    pub dir: BoxDir,
    pub record: Record,
    pub running: Running,
    pub description: Description,
    /// The Compose service in which processes start, if not the dev container.
    sibling: Option<String>,
}

impl Remote {
    pub fn new(dir: BoxDir, record: Record, running: Running) -> Result<Self> {
        Ok(Self { description: running.describe()?, dir, record, running, sibling: None })
    }

    /// Gives `None` if the box is stopped, or was about to be.
    pub fn find(dir: &BoxDir, record: &Record) -> Result<Option<Self>> {
        let found = Running::find_described(dir)?;
        Ok(found.map(|(running, description)| Self {
            description,
            dir: dir.clone(),
            record: record.clone(),
            running,
            sibling: None,
        }))
    }

    pub fn plan(&self) -> &Plan {
        &self.description.plan
    }

    /// Changes what the supervisor remembers, on top of what other commands have told it.
    pub fn update(&mut self, change: impl FnOnce(&mut RunState)) -> Result<()> {
        self.description = self.running.describe()?;
        change(&mut self.description.state);
        self.running.remember(self.description.state.clone())
    }

    /// A process of the remote user, in the workspace, with all of that user's variables.
    pub fn process(&mut self, argv: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Process> {
        if self.description.state.probed.is_none() {
            let probed = probe::probe(self)?;
            self.update(|state| state.probed = Some(probed))?;
        }
        let probed = self.description.state.probed.clone().unwrap_or_default();
        Ok(self.process_as(&self.plan().remote_user, probed, argv))
    }

    /// A process of any user, with the variables that this user's shell would add.
    pub fn process_as(
        &self,
        user: &str,
        added: Env,
        argv: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Process {
        let plan = self.plan();
        let mut env = plan.container_env.clone();
        env.extend(added);
        for (name, value) in &plan.remote_env {
            match value {
                Some(value) => env.insert(name.clone(), value.clone()),
                None => env.remove(name),
            };
        }
        let argv = argv.into_iter().map(Into::into).collect();
        Process { argv, env, user: user.into(), directory: plan.workspace_folder.clone().into() }
    }

    /// Has processes start in another Compose service, and gives one like that service's own command.
    pub fn enter(&mut self, service: &str, argv: Vec<OsString>) -> Result<Process> {
        let mut siblings = self.description.plan.compose.iter().flat_map(|compose| &compose.siblings);
        let sibling = siblings.find(|sibling| sibling.member.name == service).ok_or_else(|| {
            Report::new(format!("the box was started without the service {service}"))
                .or_hint("`lbox rebuild` brings it up to date")
        })?;
        self.sibling = Some(service.into());
        let directory = sibling.command.working_dir.clone().into();
        Ok(Process { argv, env: sibling.env.clone(), user: sibling.user.clone(), directory })
    }

    /// Starts a process of the remote user that outlives this command. The channel tells of its end.
    pub fn service(&mut self, name: &str, argv: Vec<String>) -> Result<Channel> {
        let request = Request::Service { name: name.into(), process: self.process(argv)? };
        Ok(self.start(&request).map_err(|error| error.report.during(format!("cannot start the {name}")))?.0)
    }

    /// After a failure: names what may be its cause, the connections that were refused and the limits reached.
    pub fn explain_failure(&self, since: SystemTime) {
        let refusals = self.running.gateway().and_then(|gateway| gateway.refusals(since));
        refusals.unwrap_or_default().iter().rev().take(3).for_each(crate::output::notice);
        self.running.limits_reached().unwrap_or_default().iter().for_each(crate::output::advice);
    }

    /// Gives the session, and the descriptors that the init answered with.
    fn start(&self, request: &Request) -> Result<(Channel, Vec<OwnedFd>), StartError> {
        let session = match &self.sibling {
            Some(service) => self.running.service_session(service)?,
            None => self.running.session()?,
        };
        let answer = session.send(request).and_then(|()| session.receive_with::<Result<(), StartError>>());
        let (started, fds) = answer.context("the box's init does not answer")?;
        started.map(|()| (session, fds))
    }
}

/// Hands what is left of a process's output to the box's log. If the box has stopped, there is none.
fn release(session: &Channel, pipes: impl IntoIterator<Item = OwnedFd>) {
    let pipes: Vec<_> = pipes.into_iter().collect();
    let _ = session.send_with(&Control::Release, &pipes.iter().map(AsFd::as_fd).collect::<Vec<_>>());
}

fn stopped_meanwhile() -> Report {
    Report::new("the box stopped while the command ran").or_hint("`lbox logs` may say why")
}

/// Whether a read would return at once.
pub fn has_input(fd: impl AsFd) -> bool {
    either((fd, PollFlags::IN), None, Some(Duration::ZERO))[0]
}

/// Waits for `limit`, unless whoever reads `fd` goes away first.
pub fn loses_reader(fd: impl AsFd, limit: Duration) -> bool {
    either((fd, PollFlags::empty()), None, Some(limit))[0]
}

/// Waits until the first descriptor is ready as asked, or the second to be read, and tells which are.
fn either(
    first: (impl AsFd, PollFlags),
    second: Option<BorrowedFd<'_>>,
    limit: Option<Duration>,
) -> [bool; 2] {
    let mut fds = vec![PollFd::new(&first.0, first.1)];
    fds.extend(second.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    let _ = rustix::io::retry_on_intr(|| poll(&mut fds, limit.as_ref()));
    [0, 1].map(|index| fds.get(index).is_some_and(|fd| !fd.revents().is_empty()))
}
