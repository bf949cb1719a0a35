//! Serves the control socket, which only the user's host processes can reach.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{io, process, thread};

use lbox_base::{Channel, Context, Report, Result};

use super::{Ending, Shared, connect, connection, visit};
use crate::ask::quoted;
use crate::control::{Envelope, Greeting, Order, PATIENCE, PROTOCOL, ToConsole, other_protocol};
use crate::lock;

const DONE: Result<()> = Ok(());

pub fn spawn(shared: &Arc<Shared>, stream: UnixStream) -> io::Result<()> {
    let shared = shared.clone();
    thread::Builder::new().spawn(move || obey(&shared, stream.into())).map(drop)
}

fn obey(shared: &Arc<Shared>, channel: Channel) -> io::Result<()> {
    let pid = process::id();
    let refuse = |report| channel.send(&Result::<()>::Err(report));
    channel.set_timeout(Some(PATIENCE))?;
    channel.send(&Greeting { protocol: PROTOCOL, pid })?;
    let (Envelope { protocol, order }, mut fds) = channel.receive_with()?;
    match order {
        _ if protocol != PROTOCOL => refuse(other_protocol(PROTOCOL, protocol, pid)),
        Order::Serve(caller) => {
            let stream = fds.pop().ok_or_else(|| io::Error::other("it did not arrive"));
            let served = stream.and_then(|stream| connection::spawn(shared, stream.into(), caller));
            channel.send(&served.context("the broker cannot serve the connection"))
        }
        Order::Visit(caller, visit) => {
            channel.send(&asker(fds).and_then(|asker| visit::open(shared, &caller, &visit, asker.as_fd())))
        }
        Order::Connect(caller, host, port) => {
            channel.send(&asker(fds).and_then(|it| connect::decide(shared, &caller, host, port, it.as_fd())))
        }
        Order::Note(caller, line) => {
            shared.desk.consoles.note(&format!("Box {}: {line}", quoted(&caller.name)), true);
            channel.send(&DONE)
        }
        Order::Console => {
            channel.send(&DONE)?;
            let welcome = ToConsole::Welcome { host_socket: shared.places.host_socket() };
            shared.desk.consoles.attend(channel, welcome, || {
                shared.desk.reset();
                shared.keyring.forget_unlocked();
                shared.desk.consoles.note("Ended all timed approvals and mutes, and locked the keys", true);
            })
        }
        Order::TakeOver if shared.options.stay => refuse(
            Report::new(format!("a broker is already running, as process {pid}"))
                .or_hint("run `lbox ssh-agent` to answer its prompts in a terminal"),
        ),
        Order::TakeOver => {
            let file = lock(&shared.lock).take();
            shared.end(Ending::WhenDone);
            channel.send_with(&DONE, file.as_ref().map(AsFd::as_fd).as_slice())
        }
        Order::Stay => {
            shared.ends_when_idle.store(false, Ordering::Relaxed);
            channel.send(&DONE)
        }
        Order::Stop => {
            channel.send(&DONE)?;
            shared.end(Ending::Now);
            Ok(())
        }
    }
}

fn asker(mut fds: Vec<OwnedFd>) -> Result<OwnedFd> {
    fds.pop().ok_or_else(|| Report::new("the request's connection did not arrive"))
}
