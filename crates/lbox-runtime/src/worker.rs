//! Runs a closure in a forked child, for work that changes a process for good, such as entering a
//! namespace.

use std::panic::{AssertUnwindSafe, catch_unwind};

use lbox_base::{Channel, Context, Result};
use rustix::process::{Pid, WaitOptions, waitpid};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A forked child. Dropping it closes its channel and waits for it to end.
#[derive(Debug)]
pub struct Worker {
    // Fields drop in order: the child sees the channel close before it is waited for.
    pub channel: Channel,
    child: Child,
}

#[derive(Debug)]
struct Child(Pid);

impl Worker {
    /// The caller must have no other thread.
    pub fn spawn<T: Serialize>(work: impl FnOnce(&Channel) -> Result<T>) -> Result<Self> {
        let (channel, theirs) = Channel::pair().context("cannot make a socket pair")?;
        if let Some(pid) = lbox_sys::fork().context("cannot start a process")? {
            return Ok(Self { channel, child: Child(pid) });
        }
        drop(channel);
        // A panic must not unwind into the parent's code.
        let sent = catch_unwind(AssertUnwindSafe(|| theirs.send(&work(&theirs))));
        lbox_sys::exit_at_once(i32::from(!matches!(sent, Ok(Ok(())))))
    }

    pub fn pid(&self) -> Pid {
        self.child.0
    }

    /// Waits for the next result that the child sends. The last is what its closure returned.
    pub fn result<T: DeserializeOwned>(&self) -> Result<T> {
        self.channel.receive().context("a process of lbox's ended before its work was done")?
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = rustix::io::retry_on_intr(|| waitpid(Some(self.0), WaitOptions::empty()));
    }
}
