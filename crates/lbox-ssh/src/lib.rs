//! The SSH server that runs in a box: one process for each connection, on its standard streams.
//!
//! It runs as the remote user and can do only what that user can. Whoever reaches it could run
//! `lbox exec` too, so it asks for no proof of identity, and ignores the login name.
//!
//! Start at [`serve`]. `connection` answers each request, and passes it on to a `session` or a forward.

mod connection;
mod dial;
mod host_key;
mod link;
mod listen;
mod reader;
mod session;
pub mod sftp;
mod terminal;

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use connection::Connection;
pub use host_key::HostKey;
use lbox_base::{Context, Result};
use link::Backlog;
use reader::{READER, SERVER_ID};
use russh::server::Config;
use tokio::net::unix::pipe;

/// Serves the client on standard input and output, which must be pipes, until it leaves.
///
/// `sftp` is a command that calls [`sftp::serve`].
pub fn serve(sftp: &'static [&'static str]) -> Result<()> {
    let config = Config {
        server_id: russh::SshId::Standard(SERVER_ID.into()),
        keys: vec![HostKey::from_variable()?.private()?],
        inactivity_timeout: None,
        ..Config::default()
    };
    READER.watch();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.context("cannot start the SSH server")?.block_on(async {
        let (input, output) = standard_streams().context("the SSH server's streams must be pipes")?;
        let backlog = Backlog::default();
        let stream = tokio::io::join(backlog.pace(input), output);
        let connection = Connection::new(backlog, sftp);
        match async { russh::server::run_stream(Arc::new(config), stream, connection).await?.await }.await {
            // Clients often leave without a goodbye.
            Err(russh::Error::IO(_) | russh::Error::Disconnect) => Ok(()),
            served => served.context("the SSH connection failed"),
        }
    })
}

fn standard_streams() -> io::Result<(pipe::Receiver, pipe::Sender)> {
    let input = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
    Ok((input, pipe::Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?)?))
}
