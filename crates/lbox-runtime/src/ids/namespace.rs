//! Child namespaces that are held by descriptor, with no process in them.

use std::fs::File;
use std::os::fd::OwnedFd;

use lbox_base::{Context, Result};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::IdMaps;
use crate::Worker;
use crate::host::remedy;

/// A box's user namespace, and the network namespace that it owns.
#[derive(Debug)]
pub struct Namespaces {
    pub user: OwnedFd,
    pub network: OwnedFd,
}

impl Namespaces {
    /// `most_processes` is for all users in it together, and nothing in it can raise that: the kernel keeps
    /// the `RLIMIT_NPROC` that a user namespace was made under.
    pub fn create(maps: &IdMaps, most_processes: Option<u64>) -> Result<Self> {
        let holder = hold(maps, || {
            if let Some(most) = most_processes {
                let (_, ceiling) = getrlimit(Resource::RLIMIT_NPROC)?;
                setrlimit(Resource::RLIMIT_NPROC, most.min(ceiling), ceiling)?;
            }
            unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET)
        })?;
        Ok(Self { user: open(&holder, "user")?, network: open(&holder, "net")? })
    }

    /// The same user namespace, with another network namespace that it owns.
    pub fn with_new_network(&self) -> Result<Self> {
        let holder = hold_after(|| {
            setns(&self.user, CloneFlags::CLONE_NEWUSER).and_then(|()| unshare(CloneFlags::CLONE_NEWNET))
        })?;
        Ok(Self { user: open(&holder, "user")?, network: open(&holder, "net")? })
    }
}

impl IdMaps {
    /// A user namespace with these maps, which is how the kernel takes them for a mount.
    pub fn namespace(&self) -> Result<OwnedFd> {
        open(&hold(self, || unshare(CloneFlags::CLONE_NEWUSER))?, "user")
    }
}

fn hold(maps: &IdMaps, enter: impl FnOnce() -> nix::Result<()>) -> Result<Worker> {
    let holder = hold_after(enter)?;
    maps.write(holder.pid())?;
    Ok(holder)
}

/// Starts a process that stays in the namespaces that it enters until it is dropped.
fn hold_after(enter: impl FnOnce() -> nix::Result<()>) -> Result<Worker> {
    let holder = Worker::spawn(|parent| {
        let made = enter().context("cannot make a box's namespaces");
        let _ = parent.send(&made).and_then(|()| parent.receive::<()>());
        Ok(())
    })?;
    holder.result::<()>().map_err(|report| report.or_hint(remedy::user_namespaces()))?;
    Ok(holder)
}

fn open(holder: &Worker, kind: &str) -> Result<OwnedFd> {
    let path = format!("/proc/{}/ns/{kind}", holder.pid().as_raw_pid());
    Ok(File::open(&path).with_context(|| format!("cannot open {path}"))?.into())
}
