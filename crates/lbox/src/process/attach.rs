//! Runs a process in a box as if it were a local one: streams, terminal, signals and exit status.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::{env, thread};

use lbox_base::{Channel, Context, Report};
use lbox_runtime::init::{Control, Exit, Process, Request, StartError, Streams};
use nix::sys::signal::{SigSet, Signal, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::PollFlags;
use rustix::io::{Errno, ioctl_fionbio, read, write};
use rustix::stdio::{stderr, stdin, stdout};

use super::{Remote, either, stopped_meanwhile, terminal};

const CAUGHT: [Signal; 9] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGWINCH,
    Signal::SIGTSTP,
    // Blocked, so that reading the terminal from the background fails instead of stopping.
    Signal::SIGTTIN,
];

/// More than a pipe or a terminal can hold. Only a process left in the background sends more.
const MOST_AFTER_EXIT: usize = 1 << 20;

pub fn attach(remote: &Remote, mut process: Process) -> Result<Exit, StartError> {
    let has_terminal = terminal::is_interactive();
    let streams = if has_terminal {
        process.env.entry("TERM".into()).or_insert_with(terminal::kind);
        process.env.extend(env::var("COLORTERM").map(|colors| ("COLORTERM".into(), colors)));
        let size = terminal::size();
        Streams::Terminal {
            rows: size.ws_row,
            columns: size.ws_col,
            errors_apart: !io::stderr().is_terminal(),
        }
    } else {
        Streams::Pipes
    };

    let caught = SigSet::from_iter(CAUGHT);
    let (session, fds) = remote.start(&Request::Exec(process, streams))?;
    let signals = caught.thread_block().and_then(|()| SignalFd::with_flags(&caught, SfdFlags::SFD_CLOEXEC));
    let signals = signals.context("cannot catch signals")?;
    let ends = Ends::new(fds, has_terminal).context("the box's init sent the wrong streams")?;
    let _raw = has_terminal.then(terminal::Raw::enter).transpose().context("cannot set up the terminal")?;

    // Closing `running` tells every relay that the process has ended.
    let (ended, running) = io::pipe().context("cannot make a pipe")?;
    let ended = ended.as_fd();
    let exit = thread::scope(|scope| {
        scope.spawn(move || relay_input(ends.input, ended));
        scope.spawn(move || relay_output(ends.output, stdout(), ended));
        if let Some(errors) = ends.errors {
            scope.spawn(move || relay_output(errors, stderr(), ended));
        }
        let exit = attend(&session, &signals, ends.terminal);
        drop(running);
        // A relay may now wait for a slow reader, and Ctrl-C must still work.
        if !has_terminal {
            let _ = caught.thread_unblock();
        }
        exit
    });
    Ok(exit?)
}

/// The host's ends of the process's streams.
struct Ends {
    input: OwnedFd,
    output: OwnedFd,
    errors: Option<OwnedFd>,
    terminal: Option<OwnedFd>,
}

impl Ends {
    fn new(fds: Vec<OwnedFd>, has_terminal: bool) -> io::Result<Self> {
        fds.iter().try_for_each(|fd| ioctl_fionbio(fd, true))?;
        let mut fds = fds.into_iter();
        let input = fds.next().ok_or(io::ErrorKind::InvalidData)?;
        let terminal = has_terminal.then(|| input.try_clone()).transpose()?;
        let output =
            if has_terminal { input.try_clone()? } else { fds.next().ok_or(io::ErrorKind::InvalidData)? };
        Ok(Self { input, output, errors: fds.next(), terminal })
    }
}

/// Passes signals on until the process ends.
fn attend(session: &Channel, signals: &SignalFd, master: Option<OwnedFd>) -> Result<Exit, Report> {
    let send =
        |signal: Signal, to_group| drop(session.send(&Control::Signal { number: signal as i32, to_group }));
    loop {
        if let [true, _] = either((session, PollFlags::IN), Some(signals.as_fd()), None) {
            return session.receive().map_err(|_| stopped_meanwhile());
        }
        let Ok(Some(caught)) = signals.read_signal() else { continue };
        match Signal::try_from(caught.ssi_signo.cast_signed()) {
            Ok(Signal::SIGWINCH) => master.iter().for_each(terminal::copy_size_to),
            Ok(Signal::SIGTSTP) => {
                send(Signal::SIGSTOP, true);
                let _ = raise(Signal::SIGSTOP);
                send(Signal::SIGCONT, true);
            }
            Ok(Signal::SIGTTIN) | Err(_) => {}
            // What has no sender came from the terminal, which signals a whole process group.
            Ok(signal) => send(signal, caught.ssi_pid == 0),
        }
    }
}

fn relay_input(to: OwnedFd, ended: BorrowedFd<'_>) {
    let mut buffer = vec![0; 64 << 10];
    while either((stdin(), PollFlags::IN), Some(ended), None) == [true, false] {
        match read(stdin(), &mut buffer[..]) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(count) if count > 0 && write_all(to.as_fd(), &buffer[..count], Some(ended)) => {}
            _ => return,
        }
    }
}

/// Returning closes `from`, so a reader that has gone breaks the process's pipe too.
fn relay_output(from: OwnedFd, to: BorrowedFd<'_>, ended: BorrowedFd<'_>) {
    let mut buffer = vec![0; 64 << 10];
    let mut after_exit = 0;
    while after_exit < MOST_AFTER_EXIT {
        let [_, has_ended] = either((&from, PollFlags::IN), Some(ended), None);
        match read(&from, &mut buffer[..]) {
            Err(Errno::AGAIN | Errno::INTR) if !has_ended => {}
            Ok(count) if count > 0 && write_all(to, &buffer[..count], None) => {
                after_exit += if has_ended { count } else { 0 }
            }
            _ => return,
        }
    }
}

/// Copes with a descriptor that does not block. Gives up once `until` becomes ready.
fn write_all(to: BorrowedFd<'_>, mut data: &[u8], until: Option<BorrowedFd<'_>>) -> bool {
    while !data.is_empty() {
        match write(to, data) {
            Ok(count) => data = &data[count..],
            Err(Errno::AGAIN | Errno::INTR) if !either((to, PollFlags::OUT), until, None)[1] => {}
            Err(_) => return false,
        }
    }
    true
}
