//! Connecting to the box's own listeners for the host, which never follows a path that the box wrote.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use lbox_base::Channel;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, connect, socket_with};

use super::Address;

/// Loopback answers at once unless a listener's queue is full, and others wait behind this call.
const PATIENCE: Duration = Duration::from_secs(2);

impl Address {
    /// The host's side: asks over a session that began with [`super::Request::Dial`].
    pub fn dial(&self, session: &Channel) -> io::Result<OwnedFd> {
        session.send(self)?;
        let (answer, mut sockets) = session.receive_with::<Result<(), i32>>()?;
        answer.map_err(io::Error::from_raw_os_error)?;
        sockets.pop().ok_or_else(|| io::Error::other("the init sent no socket"))
    }
}

pub(super) fn serve(caller: &Channel) -> io::Result<()> {
    loop {
        match dial(&caller.receive()?) {
            Ok(socket) => caller.send_with(&Ok::<_, i32>(()), &[socket.as_fd()])?,
            Err(error) => {
                caller.send(&Err::<(), _>(error.raw_os_error().unwrap_or(Errno::TIMEDOUT.raw_os_error())))?
            }
        }
    }
}

fn dial(address: &Address) -> io::Result<OwnedFd> {
    match address {
        // A server that listens on "localhost" may have picked either family.
        Address::Port(port) => {
            let at =
                |ip: IpAddr| TcpStream::connect_timeout(&(ip, *port).into(), PATIENCE).map(OwnedFd::from);
            at(Ipv4Addr::LOCALHOST.into()).or_else(|error| at(Ipv6Addr::LOCALHOST.into()).map_err(|_| error))
        }
        Address::At(address) => TcpStream::connect_timeout(address, PATIENCE).map(OwnedFd::from),
        Address::Socket(path) => {
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            let socket = socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
            connect(&socket, &SocketAddrUnix::new(path)?)?;
            Ok(socket)
        }
    }
}
