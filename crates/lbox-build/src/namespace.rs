//! The process namespace of a build. However the build ends, the kernel ends all that it started.

use std::os::fd::{AsFd, BorrowedFd};

use lbox_base::{Context, Dirs, Result};
use lbox_limits::{Cgroup, Claim};
use lbox_plan::Resources;
use lbox_runtime::Worker;
use lbox_runtime::ids::Outer;
use nix::sched::{CloneFlags, unshare};
use rustix::io::Errno;
use rustix::process::{
    PidfdFlags, Signal, WaitOptions, getpid, pidfd_open, set_parent_process_death_signal, wait,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Does `work` in U0 as PID 1, which dies with this process. In case this process dies before the two are
/// tied, `work` gets a descriptor that is readable from then on.
pub fn run<T: Serialize + DeserializeOwned>(
    dirs: &Dirs,
    caps: &Resources,
    work: impl FnOnce(BorrowedFd, Result<Cgroup>) -> Result<T>,
) -> Result<T> {
    let caller = pidfd_open(getpid(), PidfdFlags::empty()).context("cannot watch a process")?;
    let begin = || Claim::begin("lbox build", caps);
    let done = Outer::run_after(&dirs.data, begin, |claim| {
        let cgroup = claim.finish();
        unshare(CloneFlags::CLONE_NEWPID).context("cannot make a process namespace")?;
        let init = Worker::spawn(|_| {
            set_parent_process_death_signal(Some(Signal::KILL))
                .context("cannot tie a process to its parent")?;
            work(caller.as_fd(), cgroup)
        })?;
        init.result()
    });
    lbox_limits::sweep();
    done
}

/// For the `work` of [`run`]: kills the rest of its namespace, and waits until nothing writes any more.
pub fn end_all_others() {
    // Anywhere else, -1 would mean every process of the user's.
    if getpid().is_init() {
        let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(-1), nix::sys::signal::SIGKILL);
        while matches!(wait(WaitOptions::empty()), Ok(_) | Err(Errno::INTR)) {}
    }
}
