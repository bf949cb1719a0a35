//! The steward: the one process of a box that is still the user on the host.
//!
//! Host programs do not work in the supervisor's namespaces, so what must run as the user while no
//! command is there runs here. It reads nothing that the box sends, and ends with the supervisor.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use lbox_agent::{Broker, Caller};
use lbox_base::{Channel, Context as _, Report, Result};
use lbox_supervisor::boxes::BoxDir;
use lbox_supervisor::{Errand, Launch};

use crate::context::Context;
use crate::{agent, output};

/// Starts a steward, and gives the socket for its supervisor.
pub fn spawn(launch: &Launch) -> Result<Channel> {
    let Launch { dirs, record, .. } = launch;
    let folder = &record.project.folder;
    let caller = Caller {
        name: record.name.clone(),
        project: Some(folder.clone()),
        audit: BoxDir::of(dirs, folder).audit(),
    };
    let start = || {
        let (channel, theirs) = Channel::pair()?;
        lbox_supervisor::internal("steward").stdin(OwnedFd::from(theirs)).spawn()?;
        channel.send(&caller).map(|()| channel)
    };
    start().context("cannot start the box's steward")
}

/// The steward's `main`. Standard input is a socket to the supervisor.
pub fn run() -> Result<()> {
    let _ = rustix::thread::set_name(c"lbox-steward");
    let supervisor = Channel::from_stdin().context("the steward has no supervisor")?;
    let caller: Caller = supervisor.receive().context("the steward has no box")?;
    let context = Arc::new(Context::new("/".into())?);

    while let Ok((errand, mut fds)) = supervisor.receive_with() {
        let fd = fds.pop().ok_or_else(|| Report::new("the steward got no descriptor"))?;
        match errand {
            Errand::Log => rustix::stdio::dup2_stderr(fd).context("cannot write to the box's log")?,
            Errand::ServeAgent => {
                let (context, caller) = (Arc::clone(&context), caller.clone());
                let serve = move || serve_agent(&context, &caller, &fd.into());
                thread::Builder::new().spawn(serve).context("cannot start a thread")?;
            }
        }
    }
    Ok(())
}

/// Hands each connection to the broker, under this box's name.
fn serve_agent(context: &Context, caller: &Caller, listener: &UnixListener) {
    let places = agent::places(context);
    for connection in listener.incoming() {
        let handed = connection.context("cannot accept a connection").and_then(|connection| {
            Broker::connect_or_start(&places, agent::broker_command)?.hand_over(connection, caller.clone())
        });
        if let Err(report) = handed {
            output::error(&report.during("no SSH agent for the box"));
            // A box that keeps trying must not keep this process busy.
            thread::sleep(Duration::from_millis(100));
        }
    }
}
