//! The steward: the one process of a box that is still the user on the host.
//!
//! Host programs do not work in the supervisor's namespaces, so what must run as the user while no
//! command is there runs here. It ends with the supervisor.

mod asks;
pub mod desktop;
mod visits;
mod watching;

use std::io::{ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use lbox_agent::{Broker, Caller};
use lbox_base::{Channel, Context as _, Report, Result};
use lbox_engine::client::Client;
use lbox_supervisor::boxes::BoxDir;
use lbox_supervisor::{EngineSource, Errand, Launch};
use lbox_workspace::watch::Order;

use self::watching::Watching;
use crate::context::reach::Reach;
use crate::context::{Context, label};
use crate::status::{self, Status};
use crate::{agent, output, watched};

/// After a failure, so that a box that keeps trying cannot keep this process busy.
const PAUSE: Duration = Duration::from_millis(100);
/// Between two searches for Podman, of which a box can cause any number.
const SEARCH_PAUSE: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(5);

/// Starts a steward, and gives the socket for its supervisor.
pub fn spawn(context: &Context, launch: &Launch) -> Result<Channel> {
    let Launch { dirs, record, .. } = launch;
    let folder = &record.project.folder;
    let caller = Caller {
        name: record.name.clone(),
        start: Caller::new_start()?,
        project: Some(folder.clone()),
        audit: BoxDir::of_project(dirs, &record.project).audit(),
    };
    // The box decides when the steward runs a credential helper, so it must not also decide which.
    let (mut reach, gap) = Reach::survey(dirs);
    if let Some(gap) = gap {
        output::advice(&gap.during("cannot tell which programs on your PATH another box can change"));
    }
    reach.0.extend(record.places().cloned());
    spawn_for(&caller, record.project.label.as_deref(), &reach, watched::order(context, launch)?)
}

/// A steward that takes its errands from the socket, and runs no program from within `reach`.
pub fn spawn_for(
    caller: &Caller,
    label: Option<&str>,
    reach: &Reach,
    watch: Option<(Order, PathBuf)>,
) -> Result<Channel> {
    let start = || {
        let (channel, theirs) = Channel::pair()?;
        lbox_supervisor::internal("steward")
            .args(label)
            .env("PATH", reach.search_path(&[]))
            .stdin(OwnedFd::from(theirs))
            .spawn()?;
        channel.send(&(caller, watch)).map(|()| channel)
    };
    start().context("cannot start the box's steward")
}

/// The steward's `main`. Standard input is a socket to the supervisor.
pub fn run(context: Context) -> Result<()> {
    let _ = rustix::thread::set_name(c"lbox-steward");
    let supervisor = Channel::from_stdin().context("the steward has no supervisor")?;
    let (caller, watch): (Caller, Option<_>) = supervisor.receive().context("the steward has no box")?;
    let watching = watch.map(Watching::start).transpose()?;
    let steward = Arc::new(Steward {
        context,
        project: caller.project.clone().unwrap_or_default(),
        caller,
        supervisor,
    });

    let mut cgroup = None;
    while let Ok((errand, mut fds)) = steward.supervisor.receive_with() {
        if let Errand::RemoveCgroup(path) = errand {
            cgroup = Some(path);
            continue;
        }
        let steward = Arc::clone(&steward);
        let work = move || steward.run(errand, fds.pop()).inspect_err(output::error);
        thread::Builder::new().spawn(work).context("cannot start a thread")?;
    }
    cgroup.as_deref().into_iter().for_each(lbox_limits::remove_when_empty);
    watching.into_iter().for_each(Watching::finish);
    Ok(())
}

struct Steward {
    context: Context,
    caller: Caller,
    project: PathBuf,
    supervisor: Channel,
}

impl Steward {
    fn run(self: &Arc<Self>, errand: Errand, fd: Option<OwnedFd>) -> Result<()> {
        let fd = fd.ok_or_else(|| Report::new("the steward got no descriptor"));
        let label = self.context.label.as_deref();
        match errand {
            Errand::Log => rustix::stdio::dup2_stderr(fd?).context("cannot write to the box's log"),
            Errand::ServeAgent => {
                fd.map(|listener| serve_agent(&self.context, &self.caller, &listener.into()))
            }
            Errand::ServeClients => fd.map(|listener| serve_clients(&self.project, label, &listener.into())),
            Errand::ServeBrowser => fd.map(|listener| self.serve_browser(&listener.into())),
            Errand::ServeStatus => fd.map(|listener| {
                let status = || Status::of_running(&self.context, &self.caller.name, &self.project);
                status::serve(&listener.into(), status);
            }),
            Errand::ServeDesktop(server) => fd.map(|listener| self.serve_desktop(server, &listener.into())),
            Errand::ServeAnnouncements => fd.map(|gateway| self.serve_announcements(gateway.into())),
            Errand::Record => fd.map(|gateway| {
                lbox_audit::serve_gateway(&gateway.into(), &self.caller.audit, false, output::error);
            }),
            Errand::RemoveCgroup(_) => Ok(()),
            Errand::FindEngine => {
                self.supervisor.send(&find_engine(&self.project, label)).context("the supervisor has gone")
            }
        }
    }
}

/// Pulling needs a process with one thread, so it is another.
fn find_engine(project: &Path, label: Option<&str>) -> Result<EngineSource> {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    thread::sleep(last.map_or(Duration::ZERO, |last| SEARCH_PAUSE.saturating_sub(last.elapsed())));
    *last = Some(Instant::now());

    let mut finder = lbox_supervisor::internal("find-engine");
    finder.args(label::argument(label));
    let found = finder.arg(project).stdout(Stdio::piped()).stderr(Stdio::inherit()).output();
    serde_json::from_slice(&found.context("cannot look for Podman")?.stdout)
        .context("cannot look for Podman")?
}

/// One at a time. A single byte says which client.
fn serve_clients(project: &Path, label: Option<&str>, listener: &UnixListener) {
    let serve = |mut asker: UnixStream| {
        let mut code = [0];
        asker.set_read_timeout(Some(PATIENCE))?;
        asker.set_write_timeout(Some(PATIENCE))?;
        asker.read_exact(&mut code)?;
        let client =
            Client::ALL.into_iter().find(|client| [client.code()] == code).ok_or(ErrorKind::InvalidData)?;
        lbox_supervisor::internal("supply-client")
            .args(label::argument(label))
            .arg(project)
            .arg(client.name())
            .stderr(OwnedFd::from(asker))
            .status()
    };
    for asker in listener.incoming() {
        if !asker.and_then(serve).is_ok_and(|status| status.success()) {
            thread::sleep(PAUSE);
        }
    }
}

/// Hands each connection to the broker, under this box's name.
fn serve_agent(context: &Context, caller: &Caller, listener: &UnixListener) {
    let places = agent::places(context);
    for connection in listener.incoming() {
        let handed = connection.context("cannot accept a connection").and_then(|connection| {
            Broker::connect_or_start(&places, agent::broker_command)?.hand_over(connection, caller.clone())
        });
        if let Err(report) = handed {
            output::error(&report.during("no SSH agent for the box"));
            thread::sleep(PAUSE);
        }
    }
}
