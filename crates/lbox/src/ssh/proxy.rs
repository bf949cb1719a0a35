//! Joins this process's standard streams to an SSH server in the box.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::thread;

use lbox_base::{Channel, Context as _, Report, Result};
use lbox_runtime::init::{BINARY, Exit, Request, StartError, Streams};

use crate::context::Context;
use crate::editor::desktop;
use crate::process::{Remote, show_line};
use crate::record;

const MAX_LINE: u64 = 4096;

/// Gives the server's exit status. If this process is killed instead, the init ends the server.
pub fn proxy(context: &Context, mut remote: Remote) -> Result<u8> {
    let (session, [input, output, errors]) = start_server(context, &mut remote)?;
    // Std's own handles would hold bytes back until a line ends.
    let own = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().context("cannot use a standard stream");
    let (from_client, to_client) = (own(&io::stdin())?, own(&io::stdout())?);
    thread::spawn(move || relay(from_client, input));
    let messages = thread::spawn(move || show_messages(errors));
    thread::spawn(move || desktop::follow_connection(&remote.dir));

    if relay(output, to_client).is_err() {
        // The client has gone.
        return Ok(0);
    }
    let stopped = |_| Report::new("the box stopped during the connection").or_hint("`lbox logs` may say why");
    let exit: Exit = session.receive().map_err(stopped)?;
    let _ = messages.join();
    Ok(exit.status())
}

fn start_server(context: &Context, remote: &mut Remote) -> Result<(Channel, [OwnedFd; 3])> {
    let mut process = remote.process([BINARY, "internal", "ssh-server"])?;
    process.env.extend([super::host_key(context, &remote.dir)?.into_variable()]);
    record::note(&remote.dir, &record::command("ssh", &process.argv, Some(&process.user), None));
    let session = remote.running.session()?;
    let request = Request::Exec(process, Streams::Pipes { errors_apart: true });
    let answer = session.send(&request).and_then(|()| session.receive_with::<Result<(), StartError>>());
    let (started, pipes) = answer.context("the box's init does not answer")?;
    started.map_err(|error| error.report.during("cannot start the SSH server"))?;
    Ok((session, pipes.try_into().map_err(|_| Report::new("the box's init sent the wrong streams"))?))
}

/// Not `io::copy`: its `splice` locks the pipe while it waits for a socket, which a client's end may be.
fn relay(from: OwnedFd, to: OwnedFd) -> io::Result<()> {
    let (mut from, mut to) = (File::from(from), File::from(to));
    let mut buffer = vec![0; 64 << 10];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => to.write_all(&buffer[..count])?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// ssh leaves this process's stderr on the user's terminal.
fn show_messages(errors: OwnedFd) {
    let mut errors = BufReader::new(File::from(errors));
    let mut line = Vec::new();
    while let Ok(1..) = errors.by_ref().take(MAX_LINE).read_until(b'\n', &mut line) {
        show_line(None, &String::from_utf8_lossy(&line));
        line.clear();
    }
}
