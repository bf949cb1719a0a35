//! `ssh -R`: ports and sockets in the box whose connections go to the client.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::time::Duration;

use russh::server::Handle;
use tokio::net::{TcpListener, TcpSocket, UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::link::{Backlog, Link};

/// After a failed `accept`, as when descriptors have run out.
const PAUSE: Duration = Duration::from_millis(100);
const WAITING_CONNECTIONS: u32 = 1024;

/// Dropping a set ends its listeners, but not the connections that they accepted.
pub struct Listeners {
    backlog: Backlog,
    ports: HashMap<u32, JoinSet<()>>,
    sockets: HashMap<String, JoinSet<()>>,
}

impl Listeners {
    pub fn new(backlog: Backlog) -> Self {
        Self { backlog, ports: HashMap::new(), sockets: HashMap::new() }
    }

    /// Listens on loopback whatever the `address`, as sshd does. Gives the port, which is a free one for 0.
    pub fn open_port(&mut self, address: &str, port: u32, client: Handle) -> io::Result<u32> {
        let port = u16::try_from(port).map_err(io::Error::other)?;
        let first = listen((Ipv4Addr::LOCALHOST, port).into())?;
        let port = first.local_addr()?.port();
        let second = listen((Ipv6Addr::LOCALHOST, port).into());
        let tasks = self.ports.entry(port.into()).or_default();
        for listener in [first].into_iter().chain(second) {
            tasks.spawn(accept_tcp(
                listener,
                (address.into(), port.into()),
                client.clone(),
                self.backlog.clone(),
            ));
        }
        Ok(port.into())
    }

    pub fn close_port(&mut self, port: u32) -> bool {
        self.ports.remove(&port).is_some()
    }

    pub async fn open_socket(&mut self, path: &str, client: Handle) -> io::Result<()> {
        // A connection that was cut has left its socket behind.
        if fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket())
            && UnixStream::connect(path)
                .await
                .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
        {
            fs::remove_file(path)?;
        }
        let listener = UnixListener::bind(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        let tasks = self.sockets.entry(path.into()).or_default();
        tasks.spawn(accept_unix(listener, path.into(), client, self.backlog.clone()));
        Ok(())
    }

    pub fn close_socket(&mut self, path: &str) -> bool {
        self.sockets.remove(path).inspect(|_| drop(fs::remove_file(path))).is_some()
    }
}

/// The tie to the device keeps the gateway from forwarding the port to the host. With
/// `-R 9000:localhost:9000` that would take the port from the host's server, and lead in a circle.
fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind_device(Some(b"lo"))?;
    socket.bind(address)?;
    socket.listen(WAITING_CONNECTIONS)
}

async fn accept_tcp(listener: TcpListener, asked: (String, u32), client: Handle, backlog: Backlog) {
    loop {
        let Ok((socket, peer)) = listener.accept().await else {
            sleep(PAUSE).await;
            continue;
        };
        let _ = socket.set_nodelay(true);
        let ((address, port), client, backlog) = (asked.clone(), client.clone(), backlog.clone());
        tokio::spawn(async move {
            let opened =
                client.channel_open_forwarded_tcpip(address, port, peer.ip().to_string(), peer.port().into());
            if let Ok(channel) = opened.await {
                Link::new(channel, backlog).relay(socket).await;
            }
        });
    }
}

async fn accept_unix(listener: UnixListener, path: String, client: Handle, backlog: Backlog) {
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(PAUSE).await;
            continue;
        };
        let (path, client, backlog) = (path.clone(), client.clone(), backlog.clone());
        tokio::spawn(async move {
            if let Ok(channel) = client.channel_open_forwarded_streamlocal(path).await {
                Link::new(channel, backlog).relay(socket).await;
            }
        });
    }
}
