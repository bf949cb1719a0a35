//! Reaping. PID 1 inherits every orphan, so one thread waits for all processes and tells the session
//! that started each.

use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use lbox_base::{Channel, Context, Result};
use nix::sys::signal::SigSet;
use nix::sys::signal::Signal::{SIGCHLD, SIGKILL};
use rustix::process::{Pid, Signal, WaitOptions, getsid, kill_process, wait};

use super::Exit;

/// How long processes get between being asked to end and being killed.
pub const STOP_GRACE: Duration = Duration::from_secs(10);
const HANG_UP_GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Children(Mutex<HashMap<Pid, Watcher>>);

#[derive(Debug)]
struct Watcher {
    exit: Channel,
    has_terminal: bool,
}

/// A process that leads a session of its own.
#[derive(Debug)]
pub(super) struct Child {
    pub pid: Pid,
    /// Gets one [`Exit`]. It is a socket so that it can be polled beside the caller's.
    pub exit: Channel,
}

impl Children {
    /// Call it before any other thread exists, so that all of them block the signal.
    pub fn start() -> Result<Arc<Self>> {
        let signals = SigSet::from(SIGCHLD);
        signals.thread_block().context("cannot block SIGCHLD")?;
        let children = Arc::new(Self::default());
        let reaper = Arc::clone(&children);
        let reap = move || {
            while signals.wait().is_ok() {
                reaper.reap();
            }
        };
        thread::Builder::new().spawn(reap).context("cannot start a thread")?;
        Ok(children)
    }

    pub fn spawn(&self, mut command: Command, has_terminal: bool) -> io::Result<Child> {
        let (exit, theirs) = Channel::pair()?;
        // Holding the lock keeps the reaper from taking a status before anyone is there to want it.
        let mut watchers = self.lock();
        let pid = Pid::from_child(&command.spawn()?);
        watchers.insert(pid, Watcher { exit, has_terminal });
        Ok(Child { pid, exit: theirs })
    }

    fn reap(&self) {
        let mut watchers = self.lock();
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            let byte = |number: i32| u8::try_from(number).unwrap_or(u8::MAX);
            let signalled = status.terminating_signal().map(|signal| Exit::Signal(byte(signal)));
            let exit = signalled.unwrap_or_else(|| Exit::Code(byte(status.exit_status().unwrap_or(-1))));
            if let Some(watcher) = watchers.remove(&pid) {
                let _ = watcher.exit.send(&exit);
            }
        }
    }

    /// Asks every process to end, and waits for that. The kernel kills the rest when the init exits.
    pub fn end_all(&self) {
        for pid in processes() {
            let _ = kill_process(pid, Signal::TERM).and_then(|()| kill_process(pid, Signal::CONT));
        }
        // Interactive shells ignore SIGTERM.
        for (pid, _) in self.lock().iter().filter(|(_, watcher)| watcher.has_terminal) {
            let _ = kill_process(*pid, Signal::HUP);
        }
        wait_until_none(STOP_GRACE, processes);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Pid, Watcher>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Child {
    /// Ends the process and all that it started, but for those that left its session on purpose.
    pub fn hang_up(&self) {
        let members = || processes().into_iter().filter(|pid| getsid(Some(*pid)) == Ok(self.pid)).collect();
        for signal in [Signal::HUP, Signal::KILL, Signal::KILL] {
            for pid in members() {
                let _ = kill_process(pid, signal);
            }
            wait_until_none(HANG_UP_GRACE, members);
        }
    }
}

/// Kills every process in the box but the init, and waits for that.
pub(super) fn kill_all() {
    // Unlike a walk over the processes, this misses none that is forking.
    let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(-1), SIGKILL);
    wait_until_none(STOP_GRACE, processes);
}

/// Every process in the box but the init.
fn processes() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    pids.filter(|pid| !pid.is_init()).collect()
}

fn wait_until_none(limit: Duration, list: impl Fn() -> Vec<Pid>) {
    let start = Instant::now();
    while !list().is_empty() && start.elapsed() < limit {
        thread::sleep(Duration::from_millis(5));
    }
}
