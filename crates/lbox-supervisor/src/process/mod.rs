//! The supervisor: one single-threaded process for each running box.
//!
//! It is PID 1 of a namespace that holds the gateway and the box, so however it ends, the kernel
//! ends them too and takes the mounts away.

mod clients;
mod idle;
mod launch;
mod log;
mod lost_mask;
mod serve;

use lbox_base::{Channel, Context, Report, Result};
use lbox_limits::{Cgroup, Claim};
use lbox_runtime::ids::Outer;
pub(crate) use log::Log;
use nix::sched::{CloneFlags, unshare};

use crate::rootfs::Binds;
use crate::{Errand, Launch};

/// The supervisor's `main`. Standard input is a socket to the CLI that started it.
pub fn run() -> Result<()> {
    let _ = rustix::thread::set_name(c"lbox-supervisor");
    let caller = Channel::from_stdin().context("the supervisor has no caller")?;
    let (launch, mut sockets) = caller.receive_with().context("the supervisor got no instructions")?;
    let steward = sockets.pop().ok_or_else(|| Report::new("the supervisor has no steward"))?;
    let (supervisor, answer) = match start(launch, steward.into()) {
        Ok((supervisor, notices)) => (Some(supervisor), Ok(notices)),
        Err(report) => (None, Err(report)),
    };
    let answered = caller.send(&answer).context("the caller has gone");
    let Some(mut supervisor) = supervisor else { return answered };
    supervisor.caller = Some(caller).filter(|_| supervisor.dir.is_run());
    // If the caller has died, nobody would finish setting the box up. A run finds that out, and cleans up.
    if supervisor.caller.is_none() {
        answered?;
    }
    // What is left is the caller's lock on the box.
    drop(sockets);
    lbox_sys::shed_memory();
    supervisor.serve()
}

fn start(launch: Launch, steward: Channel) -> Result<(serve::Supervisor, Vec<String>)> {
    let outer = Outer::for_current_user(&launch.dirs.data)?;
    let title = format!("lbox box {}", launch.record.name);
    let claim = Claim::begin_stopped_by(serve::SCOPE_STOP as i32, &title, &launch.plan.caps);
    // Only host root can map the ids of a host filesystem, and nobody else can bind before U0.
    let for_root = outer.root_mount_maps().map(|maps| Binds::open_for_root(&launch, &maps)).transpose()?;
    outer.enter()?;
    let binds = for_root.map_or_else(|| Binds::open(&launch.plan), Ok)?;
    let cgroup = claim.finish();
    if let Some(path) = cgroup.as_ref().ok().and_then(Cgroup::leftover) {
        steward.send(&Errand::RemoveCgroup(path.into())).context("the box's steward has gone")?;
    }

    unshare(CloneFlags::CLONE_NEWPID).context("cannot make a process namespace")?;
    if lbox_sys::fork().context("cannot start a process")?.is_some() {
        lbox_sys::exit_at_once(0);
    }
    launch::launch(launch, binds, cgroup, steward)
}
