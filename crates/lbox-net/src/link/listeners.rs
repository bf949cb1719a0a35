//! Asks the kernel what listens in a box. Nothing in the box takes part, so nothing there can stall it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use super::netlink::{Body, HEADER, NLMSG_ERROR, REQUEST};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLMSG_DONE: u16 = 3;
const DUMP: u16 = REQUEST | 0x300;
const AF_INET: u8 = 2;
const AF_INET6: u8 = 10;
const IPPROTO_TCP: u8 = 6;
const TCP_LISTEN: u32 = 10;
const LOOPBACK_DEVICE: u32 = 1;
/// The kernel fills no larger datagram than this.
const BUFFER: usize = 32 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Listener {
    pub address: SocketAddr,
    pub inode: u32,
}

/// A socket that reports on the calling thread's network namespace, whoever holds it later.
pub(super) fn open() -> io::Result<OwnedFd> {
    let protocol = Some(netlink::SOCK_DIAG);
    Ok(rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, protocol)?)
}

/// Every TCP listener but those tied to the loopback device, as the ones of `ssh -R` are.
pub(crate) fn list(socket: &OwnedFd) -> io::Result<Vec<Listener>> {
    let (mut found, mut buffer) = (Vec::new(), vec![0; BUFFER]);
    for family in [AF_INET, AF_INET6] {
        // struct inet_diag_req_v2
        let query =
            [&[family, IPPROTO_TCP, 0, 0][..], &(1u32 << TCP_LISTEN).to_ne_bytes(), &[0; 48]].concat();
        let query = Body::new(&query).message(SOCK_DIAG_BY_FAMILY, DUMP);
        retry_on_intr(|| rustix::net::send(socket, &query, SendFlags::empty()))?;
        // The kernel makes each part as the one before is taken, so there is never a wait.
        loop {
            let (length, _) = rustix::net::recv(socket, &mut buffer[..], RecvFlags::DONTWAIT)?;
            if parse(&buffer[..length], &mut found)? {
                break;
            }
        }
    }
    Ok(found)
}

/// Reads one datagram, and tells whether it was the last.
fn parse(mut bytes: &[u8], found: &mut Vec<Listener>) -> io::Result<bool> {
    while !bytes.is_empty() {
        let length = u32::from_ne_bytes(field(bytes, 0)?) as usize;
        let body = bytes.get(HEADER..length).ok_or(Errno::PROTO)?;
        if matches!(u16::from_ne_bytes(field(bytes, 4)?), NLMSG_DONE | NLMSG_ERROR) {
            return match i32::from_ne_bytes(field(body, 0)?) {
                0.. => Ok(true),
                code => Err(io::Error::from_raw_os_error(-code)),
            };
        }
        // struct inet_diag_msg
        let ip: IpAddr = match field(body, 0)? {
            [AF_INET] => Ipv4Addr::from(field::<4>(body, 8)?).into(),
            _ => Ipv6Addr::from(field::<16>(body, 8)?).to_canonical(),
        };
        let address = SocketAddr::new(ip, u16::from_be_bytes(field(body, 4)?));
        if u32::from_ne_bytes(field(body, 40)?) != LOOPBACK_DEVICE {
            found.push(Listener { address, inode: u32::from_ne_bytes(field(body, 68)?) });
        }
        bytes = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
    }
    Ok(false)
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> io::Result<[u8; N]> {
    Ok(*bytes.get(at..).and_then(<[u8]>::first_chunk).ok_or(Errno::PROTO)?)
}
