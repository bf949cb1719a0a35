//! What a child does between `fork` and `exec`.
//!
//! The parent may have threads, so these steps only make system calls: no allocation, no lock.

use std::ffi::CString;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{io, mem, ptr};

use rustix::fs::{Mode, OFlags, open};
use rustix::process::{Gid, Uid, chdir, ioctl_tiocsctty, setsid};
use rustix::thread::{set_thread_gid, set_thread_groups, set_thread_uid};

use crate::check;

#[derive(Debug, Clone)]
pub struct Identity {
    pub uid: Uid,
    pub gid: Gid,
    /// `None` keeps the parent's.
    pub groups: Option<Vec<Gid>>,
}

#[derive(Debug, Clone)]
pub struct NewSession {
    pub identity: Identity,
    /// Entered with the new identity's permissions.
    pub directory: CString,
    /// Makes standard input the controlling terminal.
    pub take_terminal: bool,
}

/// Makes `command` start as another user, leading a session of its own.
///
/// When memory runs out, the kernel picks it rather than its parent.
pub fn start_as(command: &mut Command, session: NewSession) {
    let steps = move || {
        leave_parent()?;
        if session.take_terminal {
            ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        let _ = offer_to_oom_killer();
        session.identity.groups.as_deref().map_or(Ok(()), set_thread_groups)?;
        set_thread_gid(session.identity.gid)?;
        set_thread_uid(session.identity.uid)?;
        Ok(chdir(session.directory.as_c_str())?)
    };
    // SAFETY: the steps make system calls on values that were allocated before the fork.
    unsafe { command.pre_exec(steps) };
}

/// Makes `command` start with no terminal, and no descriptor but its three standard ones.
pub fn start_detached(command: &mut Command) {
    // SAFETY: `leave_parent` only makes system calls.
    unsafe { command.pre_exec(leave_parent) };
}

/// Like [`start_detached`], but its standard input becomes its controlling terminal.
pub fn start_on_terminal(command: &mut Command) {
    let steps = || {
        leave_parent()?;
        Ok(ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: the steps only make system calls.
    unsafe { command.pre_exec(steps) };
}

/// Without privilege a score can only be raised, so this is how the parent is spared.
fn offer_to_oom_killer() -> rustix::io::Result<usize> {
    let score = open(c"/proc/self/oom_score_adj", OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(score, b"500")
}

fn leave_parent() -> io::Result<()> {
    setsid()?;
    // SAFETY: descriptors are only marked to close at `exec`, so their owners can still use them.
    check(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })?;
    reset_signals()
}

/// Ignored and blocked signals survive `exec`, and programs do not expect either.
fn reset_signals() -> io::Result<()> {
    for signal in 1..libc::SIGSYS {
        // SAFETY: the default disposition runs none of our code. SIGKILL and SIGSTOP just refuse.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    // SAFETY: all zeroes is the empty signal set on Linux, and the old mask is not asked for.
    check(unsafe { libc::sigprocmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut()) })
}
