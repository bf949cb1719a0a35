//! A process that lives as long as its caller on the host.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;
use std::{io, thread};

use lbox_base::{Channel, Context};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::fchown;
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Gid, Uid, kill_process, kill_process_group};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{InputModes, OptionalActions, Winsize, tcgetattr, tcsetattr, tcsetwinsize};

use super::children::Child;
use super::spawn::Launch;
use super::{Control, Exit, Process, Shared, StartError, Streams};

pub(super) fn serve(
    caller: &Channel,
    shared: &Shared,
    process: &Process,
    streams: Streams,
) -> io::Result<()> {
    let start = || {
        let launch = Launch::new(process, shared)?;
        let (theirs, ends) = open(streams, launch.owner()).context("cannot make the command's streams")?;
        Ok::<_, StartError>((launch.start(theirs, matches!(streams, Streams::Terminal { .. }))?, ends))
    };
    let (child, ends) = match start() {
        Ok(started) => started,
        Err(error) => return caller.send(&Err::<(), _>(error)),
    };
    let sent = caller.send_with(&Ok::<_, StartError>(()), &ends.iter().map(AsFd::as_fd).collect::<Vec<_>>());
    // A copy kept here would hide the end of input, and broken pipes, from the process.
    drop(ends);

    let mut is_running = true;
    let released = sent.and_then(|()| attend(caller, &child, &mut is_running));
    if released.is_err() && is_running {
        child.hang_up();
    }
    for output in released? {
        // The caller's copy shared this flag.
        rustix::io::ioctl_fionbio(&output, false)?;
        thread::Builder::new().spawn(|| io::copy(&mut File::from(output), &mut io::stderr()))?;
    }
    Ok(())
}

/// Passes signals on and reports the exit, until the caller releases its pipes or goes away.
fn attend(caller: &Channel, child: &Child, is_running: &mut bool) -> io::Result<Vec<OwnedFd>> {
    loop {
        if *is_running {
            let mut fds = [PollFd::new(&child.exit, PollFlags::IN), PollFd::new(caller, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut fds, None))?;
            if !fds[0].revents().is_empty() {
                *is_running = false;
                // A caller that has gone may have released its pipes first.
                let _ = caller.send(&child.exit.receive::<Exit>()?);
            }
        }
        let (number, to_group) = match caller.receive_with()? {
            (Control::Release, pipes) => return Ok(pipes),
            (Control::Signal { number, to_group }, _) => (number, to_group),
        };
        if let Some(signal) = rustix::process::Signal::from_named_raw(number).filter(|_| *is_running) {
            let _ = if to_group {
                kill_process_group(child.pid, signal)
            } else {
                kill_process(child.pid, signal)
            };
        }
    }
}

/// Gives the process's three streams, and the caller's ends of them.
///
/// They belong to the process's user, who could otherwise not open `/dev/stdout`.
fn open(streams: Streams, (uid, gid): (Uid, Gid)) -> io::Result<([Stdio; 3], Vec<OwnedFd>)> {
    let pipe = || {
        let (read, write) = pipe_with(PipeFlags::CLOEXEC)?;
        fchown(&read, Some(uid), Some(gid))?;
        Ok::<_, io::Error>((read, write))
    };
    let with_errors = |[input, output]: [OwnedFd; 2], mut ends: Vec<OwnedFd>, apart: bool| {
        let errors = if apart {
            let (read, write) = pipe()?;
            ends.push(read);
            write
        } else {
            output.try_clone()?
        };
        Ok::<_, io::Error>(([input, output, errors].map(Stdio::from), ends))
    };
    Ok(match streams {
        Streams::Pipes { errors_apart } => {
            let (input, output) = (pipe()?, pipe()?);
            with_errors([input.0, output.1], vec![input.1, output.0], errors_apart)?
        }
        Streams::Output => {
            let (read, write) = pipe()?;
            ([Stdio::null(), write.try_clone()?.into(), write.into()], vec![read])
        }
        Streams::Terminal { rows, columns, errors_apart } => {
            let (master, terminal) = open_terminal(rows, columns)?;
            fchown(&terminal, Some(uid), None)?;
            with_errors([terminal.try_clone()?, terminal], vec![master], errors_apart)?
        }
    })
}

pub(super) fn open_terminal(rows: u16, columns: u16) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    let terminal = ioctl_tiocgptpeer(&master, flags)?;
    tcsetwinsize(&master, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })?;
    let mut modes = tcgetattr(&terminal)?;
    modes.input_modes |= InputModes::IUTF8;
    tcsetattr(&terminal, OptionalActions::Now, &modes)?;
    Ok((master, terminal))
}
