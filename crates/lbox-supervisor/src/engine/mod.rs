//! The box's private Podman: a second container in the box's user and network namespaces.
//!
//! The supervisor holds its listening socket. A client that waits there starts the engine, which then
//! accepts by itself until it is idle.

mod root;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use lbox_base::{Channel, Context, Result};
use lbox_limits::Limiter;
use lbox_plan::Plan;
use lbox_runtime::container::{Capabilities, Container, Init, Seccomp};
use lbox_runtime::fs::Stage;
use lbox_runtime::ids::Namespaces;
use lbox_runtime::init::{BINARY, Process, Setup};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};

use crate::EngineSource;
use crate::boxes::BoxDir;
use crate::process::Log;
use crate::rootfs::Rootfs;

/// An engine that ends sooner than this has failed to start, and must not be started in a loop.
const SHORTEST_LIFE: Duration = Duration::from_secs(3);

/// What the engine is made from.
#[derive(Debug)]
pub(crate) struct Surroundings<'a> {
    pub dir: &'a BoxDir,
    pub plan: &'a Plan,
    pub dev: &'a Rootfs,
    pub namespaces: &'a Namespaces,
    pub stage: &'a Stage,
    pub limiter: &'a Limiter,
}

#[derive(Debug)]
pub(crate) struct Engine {
    listener: UnixListener,
    state: State,
    has_run: bool,
}

#[derive(Debug)]
enum State {
    Off,
    /// The steward is looking for Podman, and may have to pull it.
    Searching,
    Running {
        init: Init,
        keeper: Channel,
        since: Instant,
    },
    /// Its init has been killed, and is not reaped yet.
    Ending {
        init: Init,
        since: Instant,
    },
}

impl Engine {
    pub fn new(listener: UnixListener) -> Self {
        Self { listener, state: State::Off, has_run: false }
    }

    /// What to poll before calling [`Self::attend`].
    pub fn watched(&self) -> Option<BorrowedFd<'_>> {
        match &self.state {
            State::Off => Some(self.listener.as_fd()),
            State::Running { keeper, .. } => Some(keeper.as_fd()),
            State::Searching | State::Ending { .. } => None,
        }
    }

    pub fn init(&self) -> Option<&Init> {
        match &self.state {
            State::Running { init, .. } | State::Ending { init, .. } => Some(init),
            State::Off | State::Searching => None,
        }
    }

    /// Gives the containers until `limit` to stop in their own way.
    pub fn stop_containers(&self, limit: Duration) {
        let State::Running { init, .. } = &self.state else { return };
        if let Ok(stopper) = init.start_service("stop of the containers", process(["stop-containers"]), None)
        {
            let _ =
                poll(&mut [PollFd::new(&stopper, PollFlags::IN)], Timespec::try_from(limit).ok().as_ref());
        }
    }

    /// Tells whether the steward must now be asked for Podman, whose answer goes to [`Self::start`].
    pub fn attend(&mut self) -> bool {
        self.state = match std::mem::replace(&mut self.state, State::Off) {
            State::Off => State::Searching,
            State::Running { init, since, .. } => {
                let _ = kill_process(init.pid, Signal::KILL);
                State::Ending { init, since }
            }
            other => other,
        };
        matches!(self.state, State::Searching)
    }

    pub fn start(&mut self, source: Result<EngineSource>, around: &Surroundings<'_>, log: &mut Log) {
        let started = source.and_then(|source| self.launch(&source, around, log));
        // A running engine has its own copy of these mounts.
        around.stage.detach("engine");
        self.state = match started {
            Ok((init, keeper)) => {
                log.say("the container engine started");
                self.has_run = true;
                State::Running { init, keeper, since: Instant::now() }
            }
            Err(report) => {
                let hint = report.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
                let message = format!("the container engine cannot start: {report}{hint}");
                log.say(&message);
                self.refuse_clients(&message);
                State::Off
            }
        };
    }

    /// Takes note of a child that has ended, and tells whether it was the engine.
    pub fn reaped(&mut self, pid: Pid, log: &mut Log) -> bool {
        let (State::Running { init, since, .. } | State::Ending { init, since }) = &self.state else {
            return false;
        };
        if init.pid != pid {
            return false;
        }
        if since.elapsed() < SHORTEST_LIFE && matches!(self.state, State::Ending { .. }) {
            self.refuse_clients("the container engine ended as it started; `lbox logs` on the host says why");
        }
        log.say("the container engine stopped");
        self.state = State::Off;
        true
    }

    fn launch(
        &self,
        source: &EngineSource,
        around: &Surroundings<'_>,
        log: &mut Log,
    ) -> Result<(Init, Channel)> {
        let Surroundings { dir, plan, dev, namespaces, stage, limiter } = *around;
        let (root, read_only) = root::assemble(source, (dir, plan, dev), stage)?;
        let capabilities = Capabilities::new(&[].into(), &[].into(), true)?;
        let container = Container {
            root: &root,
            namespaces,
            hostname: &plan.hostname,
            sysctls: &BTreeMap::new(),
            seccomp: Seccomp::Wide,
            no_new_privileges: plan.kernel.no_new_privileges,
            cgroup: limiter.place_of_engine()?,
            setup: Setup {
                host_groups: false,
                capabilities,
                limits: Vec::new(),
                extra_groups: Vec::new(),
                read_only,
                login_variables: true,
            },
            output: log.source("engine")?.into(),
        };
        let init = container.start(stage)?;

        let idle = format!("--idle={}", source.idle_seconds);
        let argv = ["engine", &idle].into_iter().chain(self.has_run.then_some("--again"));
        match init.start_service("engine", process(argv), Some(self.listener.as_fd())) {
            Ok(keeper) => Ok((init, keeper)),
            Err(report) => init.kill().context("cannot end the engine").and(Err(report)),
        }
    }

    /// Gives every waiting client an error that Docker's and Podman's print. What they say is not parsed.
    fn refuse_clients(&self, message: &str) {
        let body = serde_json::json!({ "message": format!("lbox: {message}") }).to_string();
        let head =
            "HTTP/1.1 500 Internal Server Error\r\nContent-Type: application/json\r\nConnection: close";
        let is_waiting =
            || poll(&mut [PollFd::new(&self.listener, PollFlags::IN)], Some(&Timespec::default())) == Ok(1);
        // The box may accept on this socket too, so no call here may wait for long.
        let _ = self.listener.set_nonblocking(true);
        for _ in (0..16).take_while(|_| is_waiting()) {
            let _ = self.listener.accept().and_then(|(mut client, _)| {
                client.set_read_timeout(Some(Duration::from_millis(50)))?;
                // A client whose request lies unread would see a reset instead.
                let _ = client.read(&mut [0; 8192]);
                client.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
            });
        }
    }
}

/// One of lbox's hidden roles, as the engine's root.
fn process<'a>(role: impl IntoIterator<Item = &'a str>) -> Process {
    let argv = [BINARY, "internal"].into_iter().chain(role).map(Into::into).collect();
    Process { argv, env: lbox_engine::config::variables(), user: "0:0".into(), directory: "/".into() }
}
