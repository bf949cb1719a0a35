//! `fork`, for processes that have one thread.

use std::time::Duration;
use std::{fs, io, thread};

use rustix::process::Pid;

use crate::check;

/// Gives the child's id in the parent, and `None` in the child. Fails if there are other threads.
pub fn fork() -> io::Result<Option<Pid>> {
    require_one_thread()?;
    // SAFETY: this is the only thread, so the child inherits no lock that another thread holds.
    let pid = unsafe { libc::fork() };
    check(pid)?;
    Ok(Pid::from_raw(pid))
}

/// Ends a forked child without running the destructors and exit handlers that belong to its parent.
pub fn exit_at_once(code: i32) -> ! {
    // SAFETY: `_exit` reads no memory and does not return.
    unsafe { libc::_exit(code) }
}

fn require_one_thread() -> io::Result<()> {
    // The kernel lists a thread for a moment after it was joined.
    for _ in 0..1000 {
        if fs::read_dir("/proc/self/task")?.count() == 1 {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(1));
    }
    Err(io::Error::other("cannot fork a process that has threads"))
}
