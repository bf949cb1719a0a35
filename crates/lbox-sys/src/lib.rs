//! The only unsafe code in lbox: system calls that no safe crate offers, each behind a safe function.

#![allow(unsafe_code)]

mod child;
mod fork;
mod keyring;
mod memory;
mod mount;
mod seccomp;

use std::io;

pub use child::{Identity, NewSession, start_as, start_detached, start_on_terminal};
pub use fork::{exit_at_once, fork};
pub use keyring::replace_session_keyring;
pub use memory::{shed_memory, shed_memory_soon};
pub use mount::{MountChange, change_mount};
pub use seccomp::load_filter;

/// Turns the C convention of -1 and `errno` into a `Result`.
fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
