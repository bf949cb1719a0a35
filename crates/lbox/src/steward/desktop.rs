//! Connects a box's programs to the user's display and sound servers, wherever those are now.

use std::env;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::thread;

use lbox_base::{Channel, Context as _, Report, Result};
use lbox_plan::{Decisions, Desktop, Grant, Plan, Service, State};
use rustix::process::{Signal, geteuid, set_parent_process_death_signal};
use serde::{Deserialize, Serialize};

use super::{PAUSE, Steward};
use crate::context::Context;
use crate::{agent, output};

/// For each server. Every connection costs the host a process.
const MAX_CONNECTIONS: usize = 128;

/// What a relay is told, with the box's connection.
#[derive(Debug, Serialize, Deserialize)]
struct Job {
    server: Desktop,
    box_name: String,
    box_folder: PathBuf,
    is_first: bool,
}

impl Steward {
    pub(super) fn serve_desktop(&self, server: Desktop, listener: &UnixListener) {
        let (open, mut is_first) = (Arc::new(()), true);
        for connection in listener.incoming() {
            let started = connection.context("cannot accept a connection").and_then(|connection| {
                if Arc::strong_count(&open) > MAX_CONNECTIONS {
                    return Err(Report::new(format!("it has {MAX_CONNECTIONS} connections already")));
                }
                self.check_still_given(server)?;
                let box_folder = self.context.box_dir(&self.project).path();
                let job = Job { server, box_name: self.caller.name.clone(), box_folder, is_first };
                let counted = Arc::clone(&open);
                let work = move || {
                    run_relay(&job, connection.into()).unwrap_or_else(|report| output::error(&report));
                    drop(counted);
                };
                thread::Builder::new().spawn(work).context("cannot start a thread")
            });
            match started {
                Ok(_) => is_first = false,
                Err(report) => {
                    output::error(&report.during(format!("no {} for the box", server.title())));
                    thread::sleep(PAUSE);
                }
            }
        }
    }

    /// A run was given it on its command line.
    fn check_still_given(&self, server: Desktop) -> Result<()> {
        let Self { context, project, .. } = self;
        let is_given = context.box_dir(project).is_run()
            || Decisions::load(&context.dirs, project)?.state(&Grant::Desktop { server }) == State::Approved
            || context.settings(Some(project))?.desktop.contains(&server);
        if is_given { Ok(()) } else { Err(Report::new("it was revoked")) }
    }
}

/// The server takes the relay for its client. So "force quit" ends one window's relay, not the steward.
fn run_relay(job: &Job, connection: OwnedFd) -> Result<()> {
    let run = || {
        let (channel, theirs) = Channel::pair()?;
        channel.send_with(job, &[connection.as_fd()])?;
        drop(connection);
        lbox_supervisor::internal("relay").stdin(OwnedFd::from(theirs)).stderr(Stdio::inherit()).status()
    };
    run().map(drop).context("cannot start a relay")
}

/// A relay's `main`. Standard input is a socket from the steward.
pub fn relay(context: &Context) -> Result<()> {
    let _ = rustix::thread::set_name(c"lbox-relay");
    set_parent_process_death_signal(Some(Signal::KILL)).context("cannot tie a process to its parent")?;
    let told = Channel::from_stdin().and_then(|steward| steward.receive_with());
    let (job, mut fds): (Job, _) = told.context("the relay has no steward")?;
    let from_box = UnixStream::from(fds.pop().ok_or_else(|| Report::new("the relay has no connection"))?);

    let find = |path: PathBuf| Some((connect(&path)?, path));
    let Some((mut server, path)) = sockets(context, job.server).find_map(find) else {
        // The box's program waits for this, so one that keeps trying cannot fill the log at once.
        thread::sleep(PAUSE);
        return Err(Report::new(format!("no {} for the box: none is running", job.server.title())));
    };
    let mut context = None;
    if job.server == Desktop::Wayland {
        // Asking uses a connection up: a client must start with no objects.
        (server, context) = match lbox_desktop::confine(server, &job.box_name, &job.box_folder)? {
            Some((confined, context)) => (confined, Some(context)),
            None => (connect(&path).ok_or_else(|| Report::new("the compositor has gone"))?, None),
        };
    }
    if job.server == Desktop::Wayland && job.is_first {
        output::step(match context {
            Some(_) => "the compositor knows the box's programs as sandboxed",
            None => "the compositor has no security contexts, so it treats the box's programs as your own",
        });
    }
    lbox_desktop::relay(&from_box, &server).context("cannot relay")
}

/// Names each server that the box is given and cannot have now.
pub fn point_out_absent(context: &Context, plan: &Plan) {
    let is_socket = |path: PathBuf| path.metadata().is_ok_and(|found| found.file_type().is_socket());
    for service in &plan.services {
        if let Service::Desktop(server) = *service
            && !sockets(context, server).any(is_socket)
        {
            let title = server.title();
            output::notice(format!("no {title} is running for you now; the box reaches it once one is"));
        }
    }
}

/// Where the server may listen, the likeliest first.
fn sockets(context: &Context, server: Desktop) -> impl Iterator<Item = PathBuf> {
    let places = agent::places(context);
    let variable = |name| env::var(name).ok();
    let (named, usual): (Vec<PathBuf>, &[&str]) = match server {
        Desktop::Wayland => (lbox_agent::compositors(&places), &["wayland-0", "wayland-1"]),
        Desktop::Pipewire => {
            (variable("PIPEWIRE_REMOTE").map(Into::into).into_iter().collect(), &["pipewire-0"])
        }
        Desktop::Pulseaudio => {
            let address = variable("PULSE_SERVER").map(|it| it.trim_start_matches("unix:").into());
            (address.into_iter().collect(), &["pulse/native"])
        }
    };
    let folders = lbox_agent::runtime_folders(&places).into_iter();
    let usual = folders.flat_map(move |folder| usual.iter().map(move |name| folder.join(name)));
    named.into_iter().filter(|path| path.is_absolute()).chain(usual)
}

/// Another user's server does not count.
fn connect(path: &Path) -> Option<UnixStream> {
    let server = UnixStream::connect(path).ok()?;
    let owner = rustix::net::sockopt::socket_peercred(&server).ok()?.uid;
    (owner == geteuid() || owner.is_root() || geteuid().is_root()).then_some(server)
}
