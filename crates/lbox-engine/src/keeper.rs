//! The engine's main process. It runs Podman's service whenever a client waits, and ends, and the
//! engine with it, once the service is idle and no container runs.

use std::collections::BTreeSet;
use std::io::PipeWriter;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use lbox_base::{Context, Report, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::config::Programs;
use crate::health::Checks;
use crate::{STORE, journal, relay};

const TICK: Duration = Duration::from_millis(500);
/// A service that fails sooner than this would fail again.
const SHORTEST_LIFE: Duration = Duration::from_secs(2);

const RESET_NETWORK: &str = include_str!("../../../hooks/engine-reset-network.sh");
/// systemd's way of passing a listener, which Podman takes. Only the shell knows its own pid before `exec`.
const WITH_LISTENER: &str = r#"LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0 </dev/null"#;

/// Standard input is the engine's listening socket. `after_crash` clears what a killed engine left.
pub fn run(idle: Duration, after_crash: bool) -> Result<()> {
    let mut listener = io::stdin().as_fd().try_clone_to_owned().context("the engine has no socket")?;
    let podman = Programs::load().context("cannot read the engine's settings")?.podman;
    prepare(after_crash).context("cannot prepare the engine")?;
    let log = journal::start().context("cannot start the engine's log")?;
    if relay::is_needed(&podman) {
        listener = relay::start(listener).context("cannot listen for Podman")?;
    }

    let start_service = || Service::start(&podman, &listener, &log, idle);
    let mut checks = Checks::default();
    let mut service = Some(start_service()?);
    loop {
        if let Some(running) = &mut service {
            thread::sleep(TICK);
            if running.has_ended()? {
                service = None;
            }
        } else if has_client(&listener, TICK) {
            service = Some(start_service()?);
        }

        let containers = running_containers();
        if service.is_none() && containers.is_empty() && !has_client(&listener, Duration::ZERO) {
            return Ok(());
        }
        checks.tick(&podman, &containers);
    }
}

/// Stops each container with its own signal, and lets Podman record how it ended.
pub fn stop_containers() -> Result<()> {
    if running_containers().is_empty() {
        return Ok(());
    }
    let podman = Programs::load().context("cannot read the engine's settings")?.podman;
    let stop = Command::new(podman).args(["stop", "--all", "--time=8"]).stdout(Stdio::null()).status();
    stop.map(drop).context("cannot stop the containers")
}

fn prepare(after_crash: bool) -> io::Result<()> {
    let scratch = Path::new(STORE).join("tmp");
    let _ = fs::remove_dir_all(&scratch);
    fs::create_dir_all(scratch)?;
    fs::create_dir_all("/run/home")?;
    if after_crash {
        Command::new("/bin/sh").args(["-c", RESET_NETWORK]).stdin(Stdio::null()).status()?;
    }
    Ok(())
}

struct Service {
    process: Child,
    started: Instant,
}

impl Service {
    fn start(podman: &Path, listener: &OwnedFd, log: &PipeWriter, idle: Duration) -> Result<Self> {
        let start = || {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", WITH_LISTENER, "podman"]).arg(podman).args([
                "--log-level=info",
                "system",
                "service",
            ]);
            command.stdout(log.try_clone()?).stderr(log.try_clone()?);
            command.arg(format!("--time={}", idle.as_secs().max(1))).stdin(listener.try_clone()?).spawn()
        };
        Ok(Self { process: start().context("cannot start Podman")?, started: Instant::now() })
    }

    fn has_ended(&mut self) -> Result<bool> {
        match self.process.try_wait().context("cannot wait for Podman")? {
            Some(status)
                if status.code().is_some_and(|code| code != 0) && self.started.elapsed() < SHORTEST_LIFE =>
            {
                // Its last words must reach the log before this process ends.
                journal::failure_since(self.started);
                Err(Report::new(format!("Podman ended as it started, with {status}")))
            }
            status => Ok(status.is_some()),
        }
    }
}

fn has_client(listener: &OwnedFd, limit: Duration) -> bool {
    let limit = Timespec::try_from(limit).ok();
    poll(&mut [PollFd::new(listener, PollFlags::IN)], limit.as_ref()).is_ok_and(|ready| ready > 0)
}

/// Each has a conmon, and asking Podman instead would cost a twentieth of a second at every tick.
fn running_containers() -> BTreeSet<String> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes
        .filter_map(|process| watched_by(&fs::read_to_string(process.path().join("cmdline")).ok()?))
        .collect()
}

/// The container that a conmon with this command line watches.
fn watched_by(command_line: &str) -> Option<String> {
    let mut words = command_line.split('\0');
    words.next().filter(|program| program.ends_with("/conmon"))?;
    words.skip_while(|word| *word != "-c").nth(1).map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_conmon_names_a_container() {
        assert_eq!(watched_by("/usr/bin/conmon\0--api-version\x001\0-c\0abc\0-u\0abc\0"), Some("abc".into()));
        assert_eq!(watched_by("/bin/sh\0-c\0abc\0"), None);
    }
}
