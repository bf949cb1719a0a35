//! Runs a client as a child, so that its failure can be explained, and otherwise stays out of its way.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;

use lbox_base::Report;
use nix::libc::SI_KERNEL;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::SignalFd;
use nix::unistd::Pid;

/// The `argv[0]` under which lbox plays [`tether`].
pub(crate) const TETHER: &str = "lbox-tether";

/// Gives the exit status as a shell would.
pub(crate) fn run(program: &Path, arguments: &[OsString]) -> io::Result<u8> {
    use Signal::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

    let mut child = Command::new("/proc/self/exe").arg0(TETHER).arg(program).args(arguments).spawn()?;
    // Only now, since a child inherits the mask.
    let caught = SigSet::from_iter([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]);
    caught.thread_block()?;
    let signals = SignalFd::new(&caught)?;
    loop {
        if let Some(status) = child.try_wait()? {
            let code = status.code().or(status.signal().map(|signal| 128 + signal));
            return Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX));
        }
        let Some(info) = signals.read_signal()? else { continue };
        match Signal::try_from(info.ssi_signo.cast_signed())? {
            SIGCHLD => {}
            // The terminal has sent it to the child too.
            SIGINT | SIGQUIT if info.ssi_code == SI_KERNEL => {}
            signal => kill(Pid::from_raw(child.id().cast_signed()), signal)?,
        }
    }
}

/// Becomes a program that is killed with its parent. Returns only if it cannot.
pub(crate) fn tether(words: &[OsString]) -> Report {
    let Some((program, arguments)) = words.split_first() else { return Report::new("no program was named") };
    let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
    Report::new(Command::new(program).args(arguments).exec().to_string())
        .during(format!("cannot run {}", program.display()))
}
