//! Interfaces, addresses and routes. The numbers are those of `linux/rtnetlink.h` and its kin.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, BorrowedFd};

use super::netlink::{Body, CHANGE, CREATE, Netlink};

const AF_INET: u8 = 2;
const IFF_UP: u32 = 1;
const RTM_NEWLINK: u16 = 16;
const RTM_NEWADDR: u16 = 20;
const RTM_NEWROUTE: u16 = 24;
const IFLA_IFNAME: u16 = 3;
const IFLA_MASTER: u16 = 10;
const IFLA_LINKINFO: u16 = 18;
const IFLA_NET_NS_FD: u16 = 28;
const IFLA_NUM_TX_QUEUES: u16 = 31;
const IFLA_NUM_RX_QUEUES: u16 = 32;
const IFLA_INFO_KIND: u16 = 1;
const IFLA_INFO_DATA: u16 = 2;
const IFLA_BR_MCAST_SNOOPING: u16 = 23;
const VETH_INFO_PEER: u16 = 1;
const IFA_LOCAL: u16 = 2;
const RTA_OIF: u16 = 4;
const RTA_GATEWAY: u16 = 5;
const RT_TABLE_MAIN: u8 = 254;
const RT_TABLE_LOCAL: u8 = 255;
const RTPROT_BOOT: u8 = 3;
const RT_SCOPE_UNIVERSE: u8 = 0;
const RT_SCOPE_HOST: u8 = 254;
const RTN_UNICAST: u8 = 1;
const RTN_LOCAL: u8 = 2;

#[derive(Debug)]
pub struct Routing(Netlink);

impl Routing {
    pub fn open() -> io::Result<Self> {
        Netlink::open(None).map(Self)
    }

    /// The peer is born in its namespace, since moving an interface waits for RCU.
    pub fn add_veth(&mut self, name: &str, peer: &str, peer_netns: BorrowedFd<'_>) -> io::Result<()> {
        // By default each end gets a queue per CPU and then drops all but one, which also waits.
        let one = 1u32.to_ne_bytes();
        let end = |name| interface(name, 0).bytes(IFLA_NUM_TX_QUEUES, &one).bytes(IFLA_NUM_RX_QUEUES, &one);
        let peer = end(peer).bytes(IFLA_NET_NS_FD, &peer_netns.as_raw_fd().to_ne_bytes());
        let info = Body::default()
            .text(IFLA_INFO_KIND, "veth")
            .nested(IFLA_INFO_DATA, Body::default().nested(VETH_INFO_PEER, peer));
        self.0.send(&end(name).nested(IFLA_LINKINFO, info).message(RTM_NEWLINK, CREATE), 1)
    }

    pub fn add_bridge(&mut self, name: &str) -> io::Result<()> {
        let info = Body::default()
            .text(IFLA_INFO_KIND, "bridge")
            .nested(IFLA_INFO_DATA, Body::default().bytes(IFLA_BR_MCAST_SNOOPING, &[0]));
        self.0.send(&interface(name, IFF_UP).nested(IFLA_LINKINFO, info).message(RTM_NEWLINK, CREATE), 1)
    }

    /// Also brings the interface up.
    pub fn join_bridge(&mut self, name: &str, bridge: &str) -> io::Result<()> {
        let body = interface(name, IFF_UP).bytes(IFLA_MASTER, &self.index(bridge)?);
        self.0.send(&body.message(RTM_NEWLINK, CHANGE), 1)
    }

    pub fn bring_up(&mut self, name: &str) -> io::Result<()> {
        self.0.send(&interface(name, IFF_UP).message(RTM_NEWLINK, CHANGE), 1)
    }

    pub fn add_address(&mut self, name: &str, address: Ipv4Addr, prefix: u8) -> io::Result<()> {
        let header = [[AF_INET, prefix, 0, RT_SCOPE_UNIVERSE], self.index(name)?].concat();
        let body = Body::new(&header).bytes(IFA_LOCAL, &address.octets());
        self.0.send(&body.message(RTM_NEWADDR, CREATE), 1)
    }

    pub fn add_default_route(&mut self, via: Ipv4Addr) -> io::Result<()> {
        let body = default_route(RT_TABLE_MAIN, RT_SCOPE_UNIVERSE, RTN_UNICAST);
        self.0.send(&body.bytes(RTA_GATEWAY, &via.octets()).message(RTM_NEWROUTE, CREATE), 1)
    }

    /// `ip route add local default dev lo`
    pub fn make_every_address_local(&mut self) -> io::Result<()> {
        let body = default_route(RT_TABLE_LOCAL, RT_SCOPE_HOST, RTN_LOCAL).bytes(RTA_OIF, &self.index("lo")?);
        self.0.send(&body.message(RTM_NEWROUTE, CREATE), 1)
    }

    fn index(&self, name: &str) -> io::Result<[u8; 4]> {
        Ok(rustix::net::netdevice::name_to_index(&self.0, name)?.to_ne_bytes())
    }
}

/// `struct ifinfomsg` that sets `flags` and leaves the others alone.
fn interface(name: &str, flags: u32) -> Body {
    Body::new([0, 0, flags, flags].map(u32::to_ne_bytes).as_flattened()).text(IFLA_IFNAME, name)
}

/// `struct rtmsg` for 0.0.0.0/0.
fn default_route(table: u8, scope: u8, kind: u8) -> Body {
    Body::new(&[AF_INET, 0, 0, 0, table, RTPROT_BOOT, scope, kind, 0, 0, 0, 0])
}
