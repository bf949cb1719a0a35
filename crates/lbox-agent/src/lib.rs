//! The SSH broker, and how it asks the user.
//!
//! ```text
//! box -- agent.sock --> a host process per box -- Broker::hand_over --> broker --> keys
//! host program -- Places::host_socket ------------------------------->    |
//!                                       a console, else a dialog  <-------+
//! ```
//!
//! Start at [`broker::run`], and follow a signature through `broker/sign.rs`: [`wire`] parses the request,
//! `purpose` works out what it is for, and `ask` puts the question. The broker also asks about the pages that
//! a box wants opened and the hosts that it wants to reach. Host processes call it through a [`Broker`].

mod ask;
pub mod broker;
pub mod console;
mod control;
mod desktop;
pub mod in_box;
mod places;
mod purpose;
mod session;
mod web_address;
pub mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use ask::{Decision, Fact};
pub use control::{Broker, Caller, Visit};
use lbox_base::{Context, Result};
pub use places::Places;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
pub use session::{Session, compositors, runtime_folders, upstream_agent};
pub use web_address::{BadAddress, MAX_URL, WebAddress};

/// One connection's panic must not take the others with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps keys and passphrases out of core dumps, and away from the user's debuggers.
fn hide_memory() -> Result<()> {
    set_dumpable_behavior(DumpableBehavior::NotDumpable).context("cannot protect this process's memory")
}
