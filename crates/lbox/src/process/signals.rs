//! Signals to this process.

use std::os::fd::AsFd;
use std::{fs, io, thread};

use lbox_base::{Context, Result};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::PollFlags;

use super::{either, has_input};

/// A signal that the caller ignores, as `nohup` does, must stay so.
pub(super) fn unless_ignored(signals: impl IntoIterator<Item = Signal>) -> SigSet {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    signals.into_iter().filter(|signal| ignored.unwrap_or(0) & (1 << (*signal as i32 - 1)) == 0).collect()
}

/// Holds Ctrl-C and its like back, which leaves time to clean up. One that came ends the process
/// when this is dropped.
#[derive(Debug)]
pub struct Interrupts {
    held: SigSet,
    pending: SignalFd,
}

impl Interrupts {
    pub fn hold() -> Result<Self> {
        let held = unless_ignored([Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM]);
        let pending = SignalFd::with_flags(&held, SfdFlags::SFD_CLOEXEC).context("cannot catch signals")?;
        held.thread_block().context("cannot block signals")?;
        Ok(Self { held, pending })
    }

    pub fn came(&self) -> bool {
        has_input(&self.pending)
    }

    /// Does `work`. If an interrupt comes meanwhile, `cancel` must make it return.
    pub fn during<T>(&self, work: impl FnOnce() -> Result<T>, cancel: impl FnOnce() + Send) -> Result<T> {
        let (ended, working) = io::pipe().context("cannot make a pipe")?;
        thread::scope(|scope| {
            let watcher = scope.spawn(|| {
                if either((&self.pending, PollFlags::IN), Some(ended.as_fd()), None)[0] {
                    cancel();
                }
            });
            let outcome = work();
            drop(working);
            // Unlike the scope's end, this waits until the thread is gone, so the caller may fork.
            let _ = watcher.join();
            outcome
        })
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        let _ = self.held.thread_unblock();
    }
}
