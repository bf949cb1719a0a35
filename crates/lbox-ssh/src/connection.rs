//! The answer to each of a client's requests. None may wait, since all channels would wait with it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

use russh::server::{self, Auth, ChannelOpenHandle, Handler, Msg};
use russh::{Channel, ChannelId, ChannelOpenFailure, Error, Pty, Sig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;

use crate::dial;
use crate::link::{Backlog, Link};
use crate::listen::Listeners;
use crate::reader::READER;
use crate::session::{Program, Session};
use crate::terminal::{self, Terminal};

type Result<T = ()> = std::result::Result<T, Error>;

pub struct Connection {
    backlog: Backlog,
    sftp: &'static [&'static str],
    sessions: HashMap<ChannelId, Session>,
    /// The sessions that the client has not closed, ended or not.
    unclosed: HashSet<ChannelId>,
    listeners: Listeners,
}

impl Connection {
    pub fn new(backlog: Backlog, sftp: &'static [&'static str]) -> Self {
        Self {
            listeners: Listeners::new(backlog.clone()),
            backlog,
            sftp,
            sessions: HashMap::new(),
            unclosed: HashSet::new(),
        }
    }

    /// Acts on a session, and tells the client whether that worked.
    fn answer(
        &mut self,
        id: ChannelId,
        client: &mut server::Session,
        act: impl FnOnce(&mut Session) -> io::Result<()>,
    ) -> Result {
        match self.sessions.get_mut(&id).map(act) {
            Some(Ok(())) => client.channel_success(id),
            _ => client.channel_failure(id),
        }
    }

    fn forward<S: AsyncRead + AsyncWrite + Send>(
        &self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        connect: impl Future<Output = io::Result<S>> + Send + 'static,
    ) {
        let backlog = self.backlog.clone();
        tokio::spawn(async move {
            let Ok(socket) = connect.await else {
                return reply.reject(ChannelOpenFailure::ConnectFailed).await;
            };
            reply.accept().await;
            Link::new(channel, backlog).relay(socket).await;
        });
    }
}

impl Handler for Connection {
    type Error = Error;

    async fn auth_none(&mut self, _user: &str) -> Result<Auth> {
        Ok(Auth::Accept)
    }

    /// For clients that insist on a password.
    async fn auth_password(&mut self, _user: &str, _password: &str) -> Result<Auth> {
        Ok(Auth::Accept)
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut server::Session,
    ) -> Result {
        self.sessions.retain(|_, session| !session.has_ended());
        self.unclosed.insert(channel.id());
        READER.set_sessions(self.unclosed.len());
        self.sessions.insert(channel.id(), Session::new(Link::new(channel, self.backlog.clone())));
        reply.accept().await;
        Ok(())
    }

    async fn channel_close(&mut self, id: ChannelId, _: &mut server::Session) -> Result {
        self.sessions.remove(&id);
        self.unclosed.remove(&id);
        READER.set_sessions(self.unclosed.len());
        Ok(())
    }

    async fn env_request(
        &mut self,
        id: ChannelId,
        name: &str,
        value: &str,
        client: &mut server::Session,
    ) -> Result {
        self.answer(id, client, |session| session.set_variable(name, value))
    }

    async fn pty_request(
        &mut self,
        id: ChannelId,
        kind: &str,
        columns: u32,
        rows: u32,
        width: u32,
        height: u32,
        modes: &[(Pty, u32)],
        client: &mut server::Session,
    ) -> Result {
        let size = terminal::size(columns, rows, width, height);
        self.answer(id, client, |session| session.use_terminal(kind, Terminal::open(size, modes)?))
    }

    async fn window_change_request(
        &mut self,
        id: ChannelId,
        columns: u32,
        rows: u32,
        width: u32,
        height: u32,
        client: &mut server::Session,
    ) -> Result {
        self.answer(id, client, |session| session.resize(terminal::size(columns, rows, width, height)))
    }

    async fn shell_request(&mut self, id: ChannelId, client: &mut server::Session) -> Result {
        let handle = client.handle();
        self.answer(id, client, |session| session.start(Program::Shell, handle))
    }

    async fn exec_request(&mut self, id: ChannelId, line: &[u8], client: &mut server::Session) -> Result {
        let handle = client.handle();
        self.answer(id, client, |session| session.start(Program::Line(OsStr::from_bytes(line)), handle))
    }

    async fn subsystem_request(&mut self, id: ChannelId, name: &str, client: &mut server::Session) -> Result {
        if name != "sftp" {
            return client.channel_failure(id);
        }
        let (program, handle) = (Program::Own(self.sftp), client.handle());
        self.answer(id, client, |session| session.start(program, handle))
    }

    async fn signal(&mut self, id: ChannelId, signal: Sig, client: &mut server::Session) -> Result {
        self.answer(id, client, |session| session.signal(&signal))
    }

    /// A forwarded agent would sign without asking.
    async fn agent_request(&mut self, _: ChannelId, _: &mut server::Session) -> Result<bool> {
        Ok(false)
    }

    /// A forwarded display would give the box the user's keyboard.
    async fn x11_request(
        &mut self,
        id: ChannelId,
        _single: bool,
        _protocol: &str,
        _cookie: &str,
        _screen: u32,
        client: &mut server::Session,
    ) -> Result {
        client.channel_failure(id)
    }

    async fn channel_open_direct_tcpip(
        &mut self,
        channel: Channel<Msg>,
        host: &str,
        port: u32,
        _origin: &str,
        _origin_port: u32,
        reply: ChannelOpenHandle,
        _: &mut server::Session,
    ) -> Result {
        self.forward(channel, reply, dial::tcp(host.into(), port));
        Ok(())
    }

    async fn channel_open_direct_streamlocal(
        &mut self,
        channel: Channel<Msg>,
        path: &str,
        reply: ChannelOpenHandle,
        _: &mut server::Session,
    ) -> Result {
        let path = path.to_owned();
        self.forward(channel, reply, UnixStream::connect(path));
        Ok(())
    }

    async fn tcpip_forward(
        &mut self,
        address: &str,
        port: &mut u32,
        client: &mut server::Session,
    ) -> Result<bool> {
        Ok(self.listeners.open_port(address, *port, client.handle()).map(|bound| *port = bound).is_ok())
    }

    async fn cancel_tcpip_forward(
        &mut self,
        _address: &str,
        port: u32,
        _: &mut server::Session,
    ) -> Result<bool> {
        Ok(self.listeners.close_port(port))
    }

    async fn streamlocal_forward(&mut self, path: &str, client: &mut server::Session) -> Result<bool> {
        Ok(self.listeners.open_socket(path, client.handle()).await.is_ok())
    }

    async fn cancel_streamlocal_forward(&mut self, path: &str, _: &mut server::Session) -> Result<bool> {
        Ok(self.listeners.close_socket(path))
    }
}
