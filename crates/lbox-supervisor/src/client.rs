//! The CLI's side of a supervisor.

use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io};

use lbox_base::{Channel, Context, Report, Result};
use lbox_net::gateway::PROXY_VARIABLES;
use lbox_runtime::init::STOP_GRACE;
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use serde::de::DeserializeOwned;

use crate::boxes::{BoxDir, Socket};
use crate::compose::{Progress, ServiceStatus};
use crate::protocol::{Amendment, Description, Launch, Request, RunState, Tool, VERSION};

const HUNG_UP: [ErrorKind; 3] = [ErrorKind::UnexpectedEof, ErrorKind::ConnectionReset, ErrorKind::BrokenPipe];

/// A box that runs. While this is held, the box does not stop for being idle.
#[derive(Debug)]
pub struct Running {
    dir: BoxDir,
    channel: Channel,
    /// A throw-away box ends when this closes.
    tether: Option<Channel>,
}

/// A command for one of the binary's hidden roles, in a session of its own.
pub fn internal(role: &str) -> Command {
    // Unlike its path, this is still the same program after an upgrade.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("lbox").args(["internal", role]).current_dir("/");
    lbox_sys::start_detached(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()));
    command
}

/// Like [`internal`], with no variable but the given ones.
pub(crate) fn bare_internal(role: &str, variables: &[&str]) -> Command {
    let mut command = internal(role);
    command.env_clear().envs(variables.iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command
}

impl Running {
    /// Gives `None` if the box is stopped.
    pub fn find(dir: &BoxDir) -> Result<Option<Self>> {
        match dir.connect(Socket::Control) {
            Ok(stream) => Ok(Some(Self { dir: dir.clone(), channel: stream.into(), tether: None })),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                Ok(None)
            }
            Err(error) => Err(error).context("cannot reach the box's supervisor"),
        }
    }

    /// Like [`Self::find`], but waits out a supervisor that is on its way out, and gives `None` for that too.
    pub fn find_described(dir: &BoxDir) -> Result<Option<(Self, Description)>> {
        let Some(running) = Self::find(dir)? else { return Ok(None) };
        match running.exchange(Request::Describe) {
            Ok((description, _)) => Ok(Some((running, description?))),
            Err(error) if HUNG_UP.contains(&error.kind()) => Ok(None),
            Err(error) => Err(error).context("cannot reach the box's supervisor"),
        }
    }

    /// Starts a supervisor, and gives its notices for the user. It shares the box's `lock` until it has
    /// answered, so that no later command acts on the box while the start of a killed one goes on.
    pub fn start(
        dir: &BoxDir,
        lock: &File,
        launch: &Launch,
        steward: Channel,
    ) -> Result<(Self, Vec<String>)> {
        let (channel, theirs) = Channel::pair().context("cannot make a socket pair")?;
        let mut command = bare_internal("supervisor", &[&["PATH", "HOME"], &PROXY_VARIABLES[..]].concat());
        command.stdin(OwnedFd::from(theirs));
        let mut first = command.spawn().context("cannot start the supervisor")?;
        drop(command);

        let answer = channel
            .send_with(launch, &[lock.as_fd(), steward.as_fd()])
            .and_then(|()| channel.receive::<Result<Vec<String>>>());
        // That process only forks the real supervisor.
        first.wait().context("cannot wait for the supervisor")?;
        let notices = answer.context("the supervisor ended while it started the box")??;
        let running =
            Self::find(dir)?.ok_or_else(|| Report::new("the box stopped at once").or_hint("see `lbox logs`"));
        Ok((Self { tether: dir.is_run().then_some(channel), ..running? }, notices))
    }

    pub fn describe(&self) -> Result<Description> {
        self.ask(Request::Describe).map(|(description, _)| description)
    }

    /// A new conversation with the init.
    pub fn session(&self) -> Result<Channel> {
        self.ask_for_session(Request::Session)
    }

    /// A new conversation with the init of a Compose service that runs.
    pub fn service_session(&self, name: &str) -> Result<Channel> {
        self.ask_for_session(Request::ServiceSession(name.into()))
    }

    /// The dev container comes first. A box without Compose has none.
    pub fn services(&self) -> Result<Vec<ServiceStatus>> {
        self.ask::<Progress>(Request::Services(None)).map(|(progress, _)| progress.services)
    }

    /// Services that have failed or are unhealthy though the box runs, each with its last lines.
    pub fn service_troubles(&self) -> Result<Vec<Report>> {
        self.ask(Request::ServiceTroubles).map(|(troubles, _)| troubles)
    }

    /// Waits until every service has been started.
    ///
    /// If the start fails, the box has stopped when this returns, and the report quotes the service's
    /// last lines.
    pub fn await_services(&self, mut on_change: impl FnMut(&[ServiceStatus])) -> Result<()> {
        let mut known = None;
        loop {
            let (progress, _) = self.ask::<Progress>(Request::Services(known))?;
            on_change(&progress.services);
            match progress.outcome {
                None => known = Some(progress),
                Some(Ok(())) => return Ok(()),
                Some(Err(report)) => return self.end().and(Err(report)),
            }
        }
    }

    pub fn meter(&self) -> Result<lbox_limits::Meter> {
        self.ask(Request::Meter).map(|(meter, _)| meter)
    }

    /// What has run into a limit since any command last asked.
    pub fn limits_reached(&self) -> Result<Vec<Report>> {
        self.ask(Request::LimitsReached).map(|(news, _)| news)
    }

    pub fn remember(&self, state: RunState) -> Result<()> {
        self.ask(Request::Remember(state)).map(|((), _)| ())
    }

    pub fn mount(&self, tool: Tool) -> Result<()> {
        self.ask(Request::Mount(tool)).map(|((), _)| ())
    }

    /// Counts for the processes that start later. Gives notices for the user.
    pub fn amend(&self, amendment: Amendment) -> Result<Vec<String>> {
        self.ask(Request::Amend(amendment)).map(|(notices, _)| notices)
    }

    pub fn gateway(&self) -> Result<lbox_net::Client> {
        crate::gateway::connect(&self.dir)
    }

    /// The supervisor's process id.
    pub fn pid(&self) -> Option<Pid> {
        Pid::from_raw(getsockopt(&self.channel, PeerCredentials).ok()?.pid())
    }

    /// Returns when no process of the box is left. It uses a signal, which every version understands.
    pub fn stop(self) -> Result<()> {
        self.end()
    }

    /// Ends a throw-away box, and returns when none of its commands and files is left.
    pub fn release(&mut self) {
        if let Some(tether) = self.tether.take() {
            let _ = rustix::net::shutdown(&tether, rustix::net::Shutdown::Write);
            // The supervisor closes its end last.
            let _ = tether.receive::<()>();
        }
    }

    fn end(&self) -> Result<()> {
        let limit = (STOP_GRACE * 2).saturating_add(self.stop_delay().unwrap_or_default());
        let stop = || -> io::Result<()> {
            let supervisor = pidfd_open(self.pid().ok_or(ErrorKind::NotFound)?, PidfdFlags::empty())?;
            // A box that has found a way to hold its supervisor up must still stop.
            for (signal, limit) in [(Signal::TERM, Timespec::try_from(limit).ok()), (Signal::KILL, None)] {
                pidfd_send_signal(&supervisor, signal)?;
                if rustix::io::retry_on_intr(|| {
                    poll(&mut [PollFd::new(&supervisor, PollFlags::IN)], limit.as_ref())
                })? > 0
                {
                    break;
                }
            }
            Ok(())
        };
        match stop() {
            Err(error) if error.raw_os_error() == Some(nix::libc::ESRCH) => Ok(()),
            stopped => stopped.context("cannot stop the box's supervisor"),
        }
    }

    /// A supervisor that is stuck, or of another version, does not say.
    fn stop_delay(&self) -> Option<Duration> {
        self.channel.set_timeout(Some(Duration::from_secs(1))).ok()?;
        self.ask(Request::StopDelay).ok().map(|(delay, _)| delay)
    }

    fn ask_for_session(&self, request: Request) -> Result<Channel> {
        let ((), mut sockets) = self.ask(request)?;
        sockets.pop().map(Channel::from).ok_or_else(|| Report::new("the supervisor sent no socket"))
    }

    fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<(T, Vec<OwnedFd>)> {
        let stopped = |report: Report| report.or_hint("`lbox logs` may say why; `lbox up` starts it again");
        let (answer, fds) = self.exchange(request).context("the box has stopped").map_err(stopped)?;
        Ok((answer?, fds))
    }

    fn exchange<T: DeserializeOwned>(&self, request: Request) -> io::Result<(Result<T>, Vec<OwnedFd>)> {
        self.channel.send(&(VERSION, request))?;
        self.channel.receive_with()
    }
}
