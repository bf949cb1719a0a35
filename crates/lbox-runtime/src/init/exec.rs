//! A process that lives as long as its caller on the host.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;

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
    let (child, mut ends) = match start() {
        Ok(started) => started,
        Err(error) => return caller.send(&Err::<(), _>(error)),
    };
    let sent = caller.send_with(&Ok::<_, StartError>(()), &ends.iter().map(AsFd::as_fd).collect::<Vec<_>>());
    // A copy kept here would hide the end of input, and broken pipes, from the process.
    let lingering = ends.pop().filter(|_| streams == Streams::Output);
    drop(ends);

    let exit = sent.and_then(|()| attend(caller, &child)).inspect_err(|_| child.hang_up())?;
    if let Some(exit) = exit {
        caller.send(&exit)?;
    }
    if let Some(output) = lingering {
        // The caller reads what it wants, and then closes the session.
        while caller.receive::<Control>().is_ok() {}
        // Its copy of the pipe shared this flag.
        rustix::io::ioctl_fionbio(&output, false)?;
        io::copy(&mut File::from(output), &mut io::stderr())?;
    }
    Ok(())
}

/// Passes signals on until the process ends or is detached. Fails when the caller goes away first.
fn attend(caller: &Channel, child: &Child) -> io::Result<Option<Exit>> {
    loop {
        let mut fds = [PollFd::new(&child.exit, PollFlags::IN), PollFd::new(caller, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut fds, None))?;
        if !fds[0].revents().is_empty() {
            return child.exit.receive().map(Some);
        }
        let Control::Signal { number, to_group } = caller.receive()? else { return Ok(None) };
        if let Some(signal) = rustix::process::Signal::from_named_raw(number) {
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

fn open_terminal(rows: u16, columns: u16) -> io::Result<(OwnedFd, OwnedFd)> {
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
