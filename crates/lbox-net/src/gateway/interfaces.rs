//! The host's addresses and subnets, as they are now.

use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;

use ipnet::IpNet;
use nix::sys::socket::SockaddrStorage;
use rustix::io::Errno;
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType};

const RTMGRP_IPV4_IFADDR: u32 = 0x10;
const RTMGRP_IPV6_IFADDR: u32 = 0x100;

pub struct Interfaces {
    /// The kernel writes here whenever an address comes or goes.
    changes: OwnedFd,
    known: Option<Vec<IpNet>>,
}

impl Interfaces {
    pub fn watch() -> io::Result<Self> {
        let changes =
            rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
        rustix::net::bind(&changes, &SocketAddrNetlink::new(0, RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR))?;
        Ok(Self { changes, known: None })
    }

    pub fn current(&mut self) -> io::Result<&[IpNet]> {
        loop {
            match rustix::net::recv(&self.changes, &mut [0; 1], RecvFlags::DONTWAIT) {
                Ok(_) | Err(Errno::NOBUFS) => self.known = None,
                Err(Errno::AGAIN) => break,
                Err(error) => return Err(error.into()),
            }
        }
        let known = self.known.take().map_or_else(read, Ok)?;
        Ok(self.known.insert(known))
    }
}

pub fn read() -> io::Result<Vec<IpNet>> {
    let subnets = nix::ifaddrs::getifaddrs()?.filter_map(|interface| {
        let address = ip(interface.address?)?;
        let subnet = interface.netmask.and_then(ip).and_then(|mask| IpNet::with_netmask(address, mask).ok());
        Some(subnet.unwrap_or(address.into()))
    });
    Ok(subnets.collect())
}

fn ip(address: SockaddrStorage) -> Option<IpAddr> {
    let v4 = address.as_sockaddr_in().map(|address| address.ip().into());
    v4.or_else(|| address.as_sockaddr_in6().map(|address| address.ip().into()))
}
