//! Reading a new passphrase. It is never an argument, which other users could see.

use std::io;
use std::os::fd::AsFd;

use lbox_base::{Context, Report, Result};
use lbox_keys::Zeroizing;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use crate::output;

/// Asks twice in a terminal. Otherwise it takes the first line of standard input.
pub fn choose(key: &str) -> Result<Zeroizing<String>> {
    if !output::can_ask() {
        return read_line().context("cannot read a passphrase from standard input");
    }
    let ask = |question: &str| hidden(question).context("cannot read a passphrase");
    let first = ask(&format!("New passphrase for {key}: "))?;
    if first != ask("The same again: ")? {
        return Err(Report::new("the passphrases differ").or_hint("run the command again"));
    }
    Ok(first)
}

/// Holds back the signals that end or stop lbox until echo is on again. If lbox goes on, it asks anew.
pub fn hidden(question: &str) -> io::Result<Zeroizing<String>> {
    let held = SigSet::from_iter([
        Signal::SIGINT,
        Signal::SIGQUIT,
        Signal::SIGTERM,
        Signal::SIGHUP,
        Signal::SIGTSTP,
    ]);
    let signals = SignalFd::with_flags(&held, SfdFlags::SFD_CLOEXEC)?;
    loop {
        let mask = held.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let line = without_echo(question, &signals);
        mask.thread_set_mask()?;
        if let Some(line) = line? {
            return Ok(line);
        }
    }
}

fn without_echo(question: &str, signals: &SignalFd) -> io::Result<Option<Zeroizing<String>>> {
    let before = tcgetattr(io::stdin())?;
    let mut quiet = before.clone();
    quiet.local_modes = (quiet.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
    tcsetattr(io::stdin(), OptionalActions::Flush, &quiet)?;
    output::to_stderr(&lbox_base::text::one_line(question));
    let line = line_unless(signals);
    // Flushed, so that half a passphrase does not reach the shell.
    let when = if matches!(line, Ok(Some(_))) { OptionalActions::Now } else { OptionalActions::Flush };
    tcsetattr(io::stdin(), when, &before)?;
    line
}

/// Gives `None` if a signal comes first, and leaves it pending.
fn line_unless(signals: &SignalFd) -> io::Result<Option<Zeroizing<String>>> {
    let stdin = io::stdin();
    let mut sources = [signals.as_fd(), stdin.as_fd()].map(|source| PollFd::new(source, PollFlags::POLLIN));
    poll(&mut sources, PollTimeout::NONE)?;
    if sources[0].any() == Some(true) {
        output::to_stderr("\n");
        return Ok(None);
    }
    read_line().map(Some)
}

fn read_line() -> io::Result<Zeroizing<String>> {
    let mut line = Zeroizing::new(String::new());
    io::stdin().read_line(&mut line)?;
    let length = line.trim_end_matches(['\r', '\n']).len();
    line.truncate(length);
    Ok(line)
}
