//! The sockets through which all of a box's UDP passes.
//!
//! They are raw ones, which see every address and port and can answer from any. So a grant needs no
//! change to the link, no privilege in the gateway and no further kernel module.

use std::cell::Cell;
use std::io;
use std::net::SocketAddrV4;
use std::os::fd::OwnedFd;

use nix::sys::socket::{setsockopt, sockopt::Mark};
use rustix::buffer::spare_capacity;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, ipproto};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::packet::{self, Datagram, MAX_PACKET};

/// Tells the gateway's own packets from the kernel's.
pub(super) const MARK: u32 = 1;

/// A socket that receives UDP, and one that sends whole IP packets.
pub(super) fn open() -> io::Result<[OwnedFd; 2]> {
    let raw = |protocol| {
        rustix::net::socket_with(AddressFamily::INET, SocketType::RAW, SocketFlags::CLOEXEC, Some(protocol))
    };
    let (incoming, outgoing) = (raw(ipproto::UDP)?, raw(ipproto::RAW)?);
    setsockopt(&outgoing, Mark, &MARK)?;
    Ok([incoming, outgoing])
}

#[derive(Debug)]
pub struct Datagrams {
    incoming: AsyncFd<OwnedFd>,
    outgoing: OwnedFd,
    last_id: Cell<u16>,
}

impl Datagrams {
    #[expect(deprecated, reason = "`AsyncFd::new` is unsound only for a descriptor that is not owned")]
    pub fn new([incoming, outgoing]: [OwnedFd; 2]) -> io::Result<Self> {
        Ok(Self { incoming: AsyncFd::new(incoming)?, outgoing, last_id: Cell::new(0) })
    }

    /// Gives `None` for a packet that is malformed.
    pub async fn receive(&self) -> io::Result<Option<Datagram>> {
        let receive = |socket: &OwnedFd| {
            let mut bytes = Vec::with_capacity(MAX_PACKET);
            rustix::net::recv(socket, spare_capacity(&mut bytes), RecvFlags::DONTWAIT)?;
            Ok(Datagram::parse(bytes))
        };
        self.incoming.async_io(Interest::READABLE, receive).await
    }

    /// Answers from the address that `request` was sent to.
    pub fn reply(&self, request: &Datagram, payload: &[u8]) {
        self.last_id.set(self.last_id.get().wrapping_add(1));
        for fragment in packet::udp(request.to, request.from, self.last_id.get(), payload) {
            self.send(&fragment, request.from);
        }
    }

    pub fn refuse(&self, request: &Datagram) {
        self.send(&request.port_unreachable(), request.from);
    }

    /// What cannot be sent is lost, as any packet may be.
    fn send(&self, packet: &[u8], to: SocketAddrV4) {
        let _ = rustix::net::sendto(&self.outgoing, packet, SendFlags::DONTWAIT, &to);
    }
}
