//! A connection whose descriptor the box may share.
//!
//! `O_NONBLOCK` is shared along with it and could be cleared, so every call says "do not wait" itself.

use std::cell::Cell;
use std::io;
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, Shutdown, SocketType, sockopt};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;

use super::record::Counts;
use super::{BoxAddress, BoxDialer};

const CHUNK: usize = 64 << 10;
const SEND: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);
const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE_AFTER: Duration = Duration::from_secs(120);

/// Dropping it resets the connection, unless it was [finished](Self::finish): a failure must not
/// look like the end of the data.
pub struct Stream {
    socket: AsyncFd<OwnedFd>,
    finished: Cell<bool>,
    /// What the peer has sent and received.
    pub counts: Arc<Counts>,
}

impl Stream {
    pub fn tcp(stream: TcpStream) -> io::Result<Self> {
        Self::new(stream.into_std()?.into())
    }

    pub async fn into_box(dial: &BoxDialer, address: BoxAddress) -> io::Result<Self> {
        let dial = dial.clone();
        // Even closing a hostile descriptor can block, so it is examined off the main thread.
        let socket = tokio::task::spawn_blocking(move || dial(&address).and_then(connected_stream));
        Self::new(tokio::time::timeout(DIAL_TIMEOUT, socket).await???)
    }

    #[expect(deprecated, reason = "`AsyncFd::new` is unsound only for a descriptor that is not owned")]
    fn new(socket: OwnedFd) -> io::Result<Self> {
        if sockopt::socket_domain(&socket)? != AddressFamily::UNIX {
            sockopt::set_tcp_nodelay(&socket, true)?;
            // Frees the slots of peers that vanished while the laptop slept.
            sockopt::set_socket_keepalive(&socket, true)?;
            sockopt::set_tcp_keepidle(&socket, KEEPALIVE_AFTER)?;
        }
        Ok(Self { socket: AsyncFd::new(socket)?, finished: Cell::new(false), counts: Arc::default() })
    }

    /// The next bytes, or none at the end. A connection that waits holds no buffer.
    pub async fn receive(&self) -> io::Result<Vec<u8>> {
        tokio::task::coop::consume_budget().await;
        let receive = |socket: &OwnedFd| {
            let mut bytes = Vec::with_capacity(CHUNK);
            rustix::net::recv(socket, spare_capacity(&mut bytes), RecvFlags::DONTWAIT)?;
            self.counts.sent(bytes.len());
            Ok(bytes)
        };
        self.socket.async_io(Interest::READABLE, receive).await
    }

    pub async fn send(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let send = |_: &OwnedFd| self.send_some(bytes);
            bytes = &bytes[self.socket.async_io(Interest::WRITABLE, send).await?..];
        }
        Ok(())
    }

    fn send_some(&self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::net::send(&self.socket, bytes, SEND).inspect(|count| self.counts.received(*count))?)
    }

    /// Tells the peer that no more will be sent.
    pub fn half_close(&self) -> io::Result<()> {
        Ok(rustix::net::shutdown(self.socket.get_ref(), Shutdown::Write)?)
    }

    pub fn finish(&self) {
        self.finished.set(true);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let linger = (!self.finished.get()).then_some(Duration::ZERO);
        let _ = sockopt::set_socket_linger(self.socket.get_ref(), linger);
    }
}

fn connected_stream(socket: OwnedFd) -> io::Result<OwnedFd> {
    use AddressFamily as Family;
    let fits = sockopt::socket_type(&socket) == Ok(SocketType::STREAM)
        && matches!(sockopt::socket_domain(&socket), Ok(Family::INET | Family::INET6 | Family::UNIX))
        && rustix::net::getpeername(&socket).is_ok();
    if fits { Ok(socket) } else { Err(io::Error::other("the box passed something other than a connection")) }
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            let mut ready = ready!(self.socket.poll_read_ready(context))?;
            let space = buffer.initialize_unfilled();
            let received = ready.try_io(|socket| Ok(rustix::net::recv(socket, space, RecvFlags::DONTWAIT)?));
            if let Ok(outcome) = received {
                return Poll::Ready(outcome.map(|(count, _)| {
                    self.counts.sent(count);
                    buffer.advance(count);
                }));
            }
        }
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        loop {
            let mut ready = ready!(self.socket.poll_write_ready(context))?;
            if let Ok(outcome) = ready.try_io(|_| self.send_some(bytes)) {
                return Poll::Ready(outcome);
            }
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.finish();
        Poll::Ready(self.half_close())
    }
}
