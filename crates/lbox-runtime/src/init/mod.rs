//! PID 1 of a box. It starts processes when the host asks, and reaps them.
//!
//! The host trusts nothing that comes from here: root in the box may have taken this process over.

mod children;
mod console;
mod dial;
mod exec;
mod keep;
mod limit;
mod owners;
mod protocol;
mod session;
mod spawn;
mod verify;

use std::sync::Arc;
use std::thread;

use children::Children;
pub use children::STOP_GRACE;
use lbox_base::{Channel, Context, Result};
pub(crate) use protocol::Order;
pub use protocol::*;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
pub use spawn::DEFAULT_PATH;

/// The folder in every box that belongs to lbox. It is read-only.
pub const OWN_DIR: &str = "/.lbox";
pub const BINARY: &str = "/.lbox/lbox";

/// What every session needs.
#[derive(Debug)]
struct Shared {
    children: Arc<Children>,
    extra_groups: Vec<String>,
    host_groups: bool,
    login_variables: bool,
}

/// Serves the supervisor, whose socket is standard input, until it says stop or goes away.
pub fn run() -> Result<()> {
    let supervisor = Channel::from_stdin().context("the init has no supervisor")?;
    let setup: Setup = supervisor.receive().context("the init got no instructions")?;
    let prepared = prepare(&setup);
    supervisor.send(&prepared).context("the supervisor has gone")?;
    prepared?;

    let Setup { extra_groups, host_groups, login_variables, .. } = setup;
    let shared =
        Arc::new(Shared { children: Children::start()?, extra_groups, host_groups, login_variables });
    lbox_sys::shed_memory();
    while let Ok((Order::Serve, sockets)) = supervisor.receive_with() {
        for socket in sockets {
            let shared = Arc::clone(&shared);
            // Without a thread the socket closes, and its caller sees that.
            let _ = thread::Builder::new().spawn(move || session::serve(&socket.into(), &shared));
        }
    }
    shared.children.end_all();
    Ok(())
}

fn prepare(setup: &Setup) -> Result<()> {
    // Keeps this process's descriptors and memory from those that it starts.
    set_dumpable_behavior(DumpableBehavior::NotDumpable).context("cannot protect the init")?;
    // The launcher still has them if another of the box's containers keeps them.
    if !setup.host_groups {
        rustix::thread::set_thread_groups(&[]).context("cannot drop the host's groups")?;
    }
    setup.capabilities.limit_children()?;
    for limit in &setup.limits {
        limit.apply()?;
    }
    verify::restrictions(setup)
}
