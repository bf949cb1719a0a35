//! Runs a process in a box as if it were a local one: streams, terminal, signals and exit status.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;
use std::{env, thread};

use lbox_base::{Channel, Context, Report};
use lbox_runtime::init::{Control, Exit, Process, Request, StartError, Streams};
use nix::sys::signal::{Signal, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::PollFlags;
use rustix::fs::fstat;
use rustix::io::{Errno, ioctl_fionbio, read, write};
use rustix::stdio::{stderr, stdin, stdout};

use super::signals::unless_ignored;
use super::{Remote, either, has_input, release, stopped_meanwhile, terminal};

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

/// How long to leave the terminal's input to another program.
const TERMINAL_PAUSE: Duration = Duration::from_millis(250);

/// More than a pipe or a terminal can hold. Only a process left in the background sends more.
const MOST_AFTER_EXIT: usize = 1 << 20;

/// How a process is joined to this one's streams.
#[derive(Debug, Clone, Copy)]
pub struct Wiring {
    pub input: bool,
    pub terminal: bool,
    pub errors_apart: bool,
}

/// Wires the process as this one is wired.
pub fn attach(remote: &Remote, process: Process) -> Result<Exit, StartError> {
    // Two streams that end in one place keep their order only if they travel as one.
    let place = |fd| fstat(fd).map(|file| (file.st_dev, file.st_ino));
    let errors_apart = place(stdout()) != place(stderr());
    attach_with(remote, process, Wiring { input: true, terminal: terminal::is_interactive(), errors_apart })
}

pub fn attach_with(remote: &Remote, mut process: Process, wiring: Wiring) -> Result<Exit, StartError> {
    let Wiring { input: takes_input, terminal: has_terminal, errors_apart } = wiring;
    let streams = if has_terminal {
        process.env.entry("TERM".into()).or_insert_with(terminal::kind);
        process.env.extend(env::var("COLORTERM").map(|colors| ("COLORTERM".into(), colors)));
        let size = terminal::size();
        Streams::Terminal { rows: size.ws_row, columns: size.ws_col, errors_apart }
    } else {
        Streams::Pipes { errors_apart }
    };

    let caught = unless_ignored(CAUGHT);
    let (session, fds) = remote.start(&Request::Exec(process, streams))?;
    let signals = caught.thread_block().and_then(|()| SignalFd::with_flags(&caught, SfdFlags::SFD_CLOEXEC));
    let signals = signals.context("cannot catch signals")?;
    let ends = Ends::new(fds, has_terminal).context("the box's init sent the wrong streams")?;
    let raw = (has_terminal && takes_input).then(terminal::Raw::enter);
    let _raw = raw.transpose().context("cannot set up the terminal")?;
    let input = takes_input.then_some(ends.input);

    // Closing `running` tells every relay that the process has ended.
    let (ended, running) = io::pipe().context("cannot make a pipe")?;
    let ended = ended.as_fd();
    thread::scope(|scope| {
        if let Some(input) = input {
            scope.spawn(move || relay_input(input, ended, has_terminal));
        }
        let output = scope.spawn(move || relay_output(ends.output, stdout(), ended));
        let errors = ends.errors.map(|errors| scope.spawn(move || relay_output(errors, stderr(), ended)));
        let exit = attend(&session, &signals, ends.terminal);
        drop(running);
        // A relay may now wait for a slow reader, and Ctrl-C must still work.
        if !has_terminal {
            let _ = caught.thread_unblock();
        }
        let output = output.join().unwrap_or(Err(Errno::PIPE));
        let failure = output.as_ref().err().copied().filter(|error| *error != Errno::PIPE);
        // A terminal is closed instead, which hangs up what is left on it.
        let pipes = output.ok().filter(|_| !has_terminal).into_iter();
        release(&session, pipes.chain(errors.and_then(|errors| errors.join().ok()?.ok())));
        failure.map_or(exit, |error| Err(error).context("cannot write the command's output"))
    })
    .map_err(StartError::from)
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

fn relay_input(to: OwnedFd, ended: BorrowedFd<'_>, owns_terminal: bool) {
    let mut buffer = vec![0; 64 << 10];
    while either((stdin(), PollFlags::IN), Some(ended), None) == [true, false] {
        // In `lbox exec git log | less`, the keys are for the pager. Only those that it leaves are taken.
        if !owns_terminal && terminal::is_read_by_key() {
            thread::sleep(TERMINAL_PAUSE);
            if !has_input(stdin()) {
                continue;
            }
        }
        match read(stdin(), &mut buffer[..]) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(Errno::IO) if terminal::is_in_background() => thread::sleep(TERMINAL_PAUSE),
            Ok(count) if count > 0 && write_all(to.as_fd(), &buffer[..count], Some(ended)).is_ok() => {}
            _ => return,
        }
    }
}

/// Gives `from` back. A failure closes it, so a reader that has gone breaks the process's pipe too.
fn relay_output(from: OwnedFd, to: BorrowedFd<'_>, ended: BorrowedFd<'_>) -> Result<OwnedFd, Errno> {
    let mut buffer = vec![0; 64 << 10];
    let mut after_exit = 0;
    while after_exit < MOST_AFTER_EXIT {
        let [_, has_ended] = either((&from, PollFlags::IN), Some(ended), None);
        match read(&from, &mut buffer[..]) {
            Err(Errno::AGAIN | Errno::INTR) if !has_ended => {}
            Ok(count) if count > 0 => {
                write_all(to, &buffer[..count], None)?;
                after_exit += if has_ended { count } else { 0 };
            }
            _ => break,
        }
    }
    Ok(from)
}

/// Copes with a descriptor that does not block. Gives up once `until` becomes ready.
fn write_all(to: BorrowedFd<'_>, mut data: &[u8], until: Option<BorrowedFd<'_>>) -> Result<(), Errno> {
    while !data.is_empty() {
        match write(to, data) {
            Ok(count) => data = &data[count..],
            Err(Errno::AGAIN | Errno::INTR) if !either((to, PollFlags::OUT), until, None)[1] => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
