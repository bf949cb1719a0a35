//! Listening on the host.

use std::borrow::Borrow;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self as unix, UnixDatagram};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::{JoinHandle, spawn_local};

const MAX_CONNECTIONS: usize = 1024;

/// Tells every gateway on the host that a port leads into a box, so that a box which may use the
/// host's loopback does not get the other boxes with it. A mark is an abstract socket: it needs no
/// shared folder, and it goes with its process.
#[derive(Debug, Clone, Copy)]
pub enum Mark {
    Editor,
    Forward,
    /// A forward that the box chose. It bears [`Self::Forward`] too.
    Automatic,
}

impl Mark {
    pub fn on(port: u16) -> Option<Self> {
        // Only a plain "nobody is there" counts as unmarked.
        [Self::Editor, Self::Automatic, Self::Forward].into_iter().find(|mark| {
            let probe = || UnixDatagram::unbound()?.connect_addr(&mark.address(port)?);
            !probe().is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
        })
    }

    fn address(self, port: u16) -> io::Result<unix::SocketAddr> {
        let kind = match self {
            Self::Editor => "editor",
            Self::Forward => "forward",
            Self::Automatic => "automatic",
        };
        unix::SocketAddr::from_abstract_name(format!("lbox/{kind}/{port}"))
    }

    fn put(self, port: u16) -> io::Result<Option<UnixDatagram>> {
        match UnixDatagram::bind_addr(&self.address(port)?) {
            // The same port is forwarded on another address.
            Err(error) if error.kind() == ErrorKind::AddrInUse => Ok(None),
            bound => bound.map(Some),
        }
    }
}

pub struct Port {
    pub address: SocketAddr,
    listeners: Vec<TcpListener>,
    marks: Vec<UnixDatagram>,
}

impl Port {
    /// On 127.0.0.1 this takes ::1 too, where the host has it. Browsers try ::1 first for
    /// `localhost`, so a port that someone else holds there counts as taken.
    pub fn bind(address: SocketAddr, mark: Mark) -> io::Result<Self> {
        let mut tries_left = if address.port() == 0 { 16 } else { 0 };
        loop {
            match Self::bind_once(address, mark) {
                Err(error) if error.kind() == ErrorKind::AddrInUse && tries_left > 0 => tries_left -= 1,
                outcome => return outcome,
            }
        }
    }

    fn bind_once(address: SocketAddr, mark: Mark) -> io::Result<Self> {
        let first = listener(address)?;
        let address = first.local_addr()?;
        let mut listeners = vec![first];
        if address.ip() == IpAddr::V4(Ipv4Addr::LOCALHOST) {
            match listener((Ipv6Addr::LOCALHOST, address.port()).into()) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
                second => listeners.extend(second),
            }
        }
        let mut marks = Vec::from_iter(mark.put(address.port())?);
        if matches!(mark, Mark::Automatic) {
            marks.extend(Mark::Forward.put(address.port())?);
        }
        Ok(Self { address, listeners, marks })
    }

    pub fn serve<F>(self, handle: impl Fn(TcpStream) -> F + Clone + 'static) -> Serving
    where
        F: Future<Output = io::Result<()>> + 'static,
    {
        let serve = |listener| {
            let listener = Rc::new(listener);
            let accepting = accept_each(Rc::clone(&listener), MAX_CONNECTIONS, handle.clone());
            (listener, spawn_local(accepting))
        };
        Serving { listeners: self.listeners.into_iter().map(serve).collect(), _marks: self.marks }
    }
}

/// Dropping it frees the port at once. Open connections go on.
#[must_use]
pub struct Serving {
    listeners: Vec<(Rc<TcpListener>, JoinHandle<()>)>,
    _marks: Vec<UnixDatagram>,
}

impl Drop for Serving {
    fn drop(&mut self) {
        for (listener, task) in &self.listeners {
            // The task lets go of the socket only when it next runs.
            let _ = rustix::net::shutdown(listener, rustix::net::Shutdown::Both);
            task.abort();
        }
    }
}

fn listener(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    listener.try_into()
}

/// Handles up to `limit` connections at once; the rest wait. A handler's error concerns only its
/// own connection, which it has closed.
pub async fn accept_each<F>(listener: impl Borrow<TcpListener>, limit: usize, handle: impl Fn(TcpStream) -> F)
where
    F: Future<Output = io::Result<()>> + 'static,
{
    let slots = Arc::new(Semaphore::new(limit));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((client, _)) = listener.borrow().accept().await else {
            pause().await;
            continue;
        };
        let connection = Box::pin(handle(client));
        spawn_local(async move {
            let _ = connection.await;
            drop(slot);
        });
    }
}

/// Keeps a loop from spinning while descriptors or memory are short.
pub async fn pause() {
    tokio::time::sleep(Duration::from_millis(50)).await;
}
