//! `--mount=type=ssh`. No id of a step may open the user's socket, so the step gets one of its own.

use std::fs::File;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::{io, thread};

use lbox_base::{Context, Result};
use lbox_runtime::fs::fd_path;
use rustix::fs::{Mode, OFlags, open};

/// Further connections are closed at once.
const MAX_CONNECTIONS: usize = 64;

#[derive(Debug)]
pub(super) struct Relay {
    listener: UnixListener,
    /// Held open, since its path may be too long for an address.
    agent: Arc<File>,
}

impl Relay {
    pub fn listen(socket: &Path, agent: &Path) -> Result<Self> {
        let agent = open(agent, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
            .with_context(|| format!("cannot reach the SSH agent at {}", agent.display()))?;
        let listener = UnixListener::bind(socket).context("cannot make a socket for the SSH agent")?;
        Ok(Self { listener, agent: Arc::new(agent.into()) })
    }

    /// Serves until this process ends.
    pub fn start(&self) -> Result<()> {
        let (listener, agent) = (self.listener.try_clone(), Arc::clone(&self.agent));
        let listener = listener.context("cannot copy a descriptor")?;
        let serve = move || {
            for client in listener.incoming().map_while(io::Result::ok) {
                if Arc::strong_count(&agent) <= MAX_CONNECTIONS {
                    let agent = Arc::clone(&agent);
                    let _ = thread::Builder::new().spawn(move || relay(&client, &agent));
                }
            }
        };
        thread::Builder::new().spawn(serve).map(drop).context("cannot start a thread")
    }
}

fn relay(client: &UnixStream, agent: &File) -> io::Result<()> {
    let agent = UnixStream::connect(fd_path(agent))?;
    let carry = |mut from: &UnixStream, mut to: &UnixStream| {
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Write)
    };
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || carry(client, &agent))?;
        carry(&agent, client)
    })
}
