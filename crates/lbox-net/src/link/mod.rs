//! The wire between a box and its gateway.
//!
//! Every address is local to the gateway namespace, and that namespace has no other interface, so
//! nothing is ever forwarded: a packet reaches one of the [`Sockets`] or nothing.

mod datagrams;
mod layout;
pub(crate) mod listeners;
mod netlink;
mod offload;
mod packet;
mod redirect;
pub(crate) mod route;
mod switch;

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use ipnet::Ipv4Net;
use lbox_base::Hinted;
use rustix::io::Errno;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

pub(crate) use self::datagrams::Datagrams;
pub use self::layout::{Station, Wish, lay_out};
use self::netlink::Netlink;
pub(crate) use self::packet::{Datagram, MAX_PACKET};
use self::route::Routing;
pub use self::switch::Switch;

/// Part of the range set aside for benchmarks, which neither LANs nor container engines use.
/// Proxies that invent addresses take its other half, 198.18.0.0/16.
pub(crate) const OWN_RANGE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(198, 19, 64, 0), 18);
/// Addresses that stand for a name whose real address the box cannot use.
pub(crate) const STAND_INS: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(198, 19, 96, 0), 19);
pub const GATEWAY_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 19, 64, 1);
pub const BOX_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 19, 64, 2);
/// Stands for the host's loopback.
pub const HOST_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 19, 65, 1);
pub const HOST_NAMES: [&str; 3] = ["host.lbox.internal", "host.docker.internal", "host.containers.internal"];

pub(crate) const DNS_PORT: u16 = 53;
const CATCH_ALL_PORT: u16 = 1;
const PREFIX: u8 = 30;
const GATEWAY_INTERFACE: &str = "box";
const THIS_NAMESPACE: &str = "/proc/thread-self/ns/net";

/// The box's `/etc/resolv.conf`.
pub fn resolv_conf() -> String {
    format!("nameserver {GATEWAY_ADDRESS}\noptions edns0\n")
}

/// A finished link. It lasts as long as its namespaces, whatever becomes of this value.
#[derive(Debug)]
pub struct Link {
    pub sockets: Sockets,
    /// Closing this soon after a change can wait for the kernel's next RCU grace period.
    _netfilter: Option<Netlink>,
}

/// Where the box's traffic arrives.
#[derive(Debug)]
pub struct Sockets {
    /// Takes every TCP connection, DNS included. From a closed station it takes only DNS.
    pub(crate) tcp: TcpListener,
    pub(crate) dns: UdpSocket,
    /// For [`Datagrams`].
    pub(crate) raw: [OwnedFd; 2],
    /// Tells what listens in the box.
    pub(crate) listeners: OwnedFd,
}

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("cannot {step}: the kernel has not loaded {modules}")]
    Module { step: &'static str, modules: &'static str, source: io::Error },
    #[error("cannot {step}")]
    Step { step: &'static str, source: io::Error },
    #[error("the gateway takes 5 sockets, not {0}")]
    SocketCount(usize),
}

impl Hinted for LinkError {
    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Module { modules, .. } => {
                format!("run `sudo modprobe -a {modules}`; if the kernel was just upgraded, reboot instead")
            }
            _ => "run `lbox doctor`".into(),
        })
    }
}

fn failed(step: &'static str) -> impl FnOnce(io::Error) -> LinkError {
    move |source| LinkError::Step { step, source }
}

fn failed_for_lack_of(modules: &'static str, step: &'static str) -> impl FnOnce(io::Error) -> LinkError {
    move |source| match Errno::from_io_error(&source) {
        Some(Errno::OPNOTSUPP | Errno::NOENT | Errno::PROTONOSUPPORT | Errno::AFNOSUPPORT) => {
            LinkError::Module { step, modules, source }
        }
        _ => LinkError::Step { step, source },
    }
}

/// Joins the box's network namespace to the calling thread's, which must be a new one.
///
/// After an error the thread may be left in the box's namespace.
pub fn connect(box_netns: BorrowedFd<'_>) -> Result<Link, LinkError> {
    connect_station(&Station::default(), box_netns)
}

fn connect_station(station: &Station, box_netns: BorrowedFd<'_>) -> Result<Link, LinkError> {
    let interface = interface_name(station.addresses.len());
    let mut gateway = Routing::open().map_err(failed("open a netlink socket"))?;
    gateway
        .add_veth(GATEWAY_INTERFACE, &interface, box_netns)
        .map_err(failed_for_lack_of("veth", "make the box's network interface"))?;
    set_up_gateway(&mut gateway).map_err(failed("set up the gateway's network"))?;
    let listeners = inside(box_netns, || set_up_box(&interface, station).and_then(|()| listeners::open()))
        .map_err(failed("set up the box's network"))?;
    let netfilter = (!station.is_closed).then(|| redirect::install(CATCH_ALL_PORT)).transpose().map_err(
        failed_for_lack_of("nf_tables nft_chain_nat nft_redir", "send the box's connections to the gateway"),
    )?;
    let port = if station.is_closed { DNS_PORT } else { CATCH_ALL_PORT };
    let sockets = Sockets::listen(port, listeners).map_err(failed("listen for the box's traffic"))?;
    Ok(Link { sockets, _netfilter: netfilter })
}

/// Brings up the loopback of the calling thread's network namespace, for a box that gets no link.
pub fn loopback_only() -> Result<(), LinkError> {
    Routing::open()
        .and_then(|mut routing| routing.bring_up("lo"))
        .map_err(failed("set up the box's loopback"))
}

/// Like [`loopback_only`], for another network namespace.
pub fn loopback_only_in(box_netns: BorrowedFd<'_>) -> Result<(), LinkError> {
    inside(box_netns, || Routing::open()?.bring_up("lo")).map_err(failed("set up the box's loopback"))
}

fn set_up_gateway(routing: &mut Routing) -> io::Result<()> {
    tune(&format!("ipv6/conf/{GATEWAY_INTERFACE}/disable_ipv6"), "1");
    // The kernel refuses a closed station's datagrams. It must do so every time, or clients would wait.
    tune("ipv4/icmp_ratemask", "0");
    // Otherwise every address in the world would seem to answer a ping.
    tune("ipv4/icmp_echo_ignore_all", "1");
    routing.bring_up("lo")?;
    routing.bring_up(GATEWAY_INTERFACE)?;
    routing.add_address(GATEWAY_INTERFACE, GATEWAY_ADDRESS, PREFIX)?;
    routing.make_every_address_local()
}

fn set_up_box(interface: &str, station: &Station) -> io::Result<()> {
    tune(&format!("ipv6/conf/{interface}/disable_ipv6"), "1");
    let mut routing = Routing::open()?;
    routing.bring_up("lo")?;
    routing.bring_up(interface)?;
    routing.add_address(interface, BOX_ADDRESS, PREFIX)?;
    // Like a setting, this is no reason to stop a box.
    let _ = offload::send_datagrams_singly(interface);
    if station.is_closed { Ok(()) } else { routing.add_default_route(GATEWAY_ADDRESS) }
}

/// A station's networks come first, since programs take `eth0` for the one that their peers are on.
fn interface_name(index: usize) -> String {
    format!("eth{index}")
}

/// Isolation rests on none of these settings, so a kernel without IPv6 or a read-only `/proc/sys`
/// does not stop a box.
fn tune(setting: &str, value: &str) {
    let _ = fs::write(format!("/proc/sys/net/{setting}"), value);
}

pub(crate) fn inside<T>(netns: BorrowedFd<'_>, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let home = File::open(THIS_NAMESPACE)?;
    move_into_link_name_space(netns, Some(LinkNameSpaceType::Network))?;
    let outcome = work();
    move_into_link_name_space(home.as_fd(), Some(LinkNameSpaceType::Network))?;
    outcome
}

impl Sockets {
    fn listen(tcp_port: u16, listeners: OwnedFd) -> io::Result<Self> {
        let tcp = TcpListener::bind((GATEWAY_ADDRESS, tcp_port))?;
        // Package managers open hundreds of connections at once.
        rustix::net::listen(&tcp, 4096)?;
        Ok(Self {
            tcp,
            dns: UdpSocket::bind((GATEWAY_ADDRESS, DNS_PORT))?,
            raw: datagrams::open()?,
            listeners,
        })
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self {
            tcp: self.tcp.try_clone()?,
            dns: self.dns.try_clone()?,
            raw: [self.raw[0].try_clone()?, self.raw[1].try_clone()?],
            listeners: self.listeners.try_clone()?,
        })
    }

    /// For sending, in the order that `TryFrom<Vec<OwnedFd>>` expects.
    pub fn as_fds(&self) -> [BorrowedFd<'_>; 5] {
        let [incoming, outgoing] = &self.raw;
        [self.tcp.as_fd(), self.dns.as_fd(), incoming.as_fd(), outgoing.as_fd(), self.listeners.as_fd()]
    }
}

impl From<Sockets> for Vec<OwnedFd> {
    fn from(sockets: Sockets) -> Self {
        let [incoming, outgoing] = sockets.raw;
        vec![sockets.tcp.into(), sockets.dns.into(), incoming, outgoing, sockets.listeners]
    }
}

impl TryFrom<Vec<OwnedFd>> for Sockets {
    type Error = LinkError;

    fn try_from(fds: Vec<OwnedFd>) -> Result<Self, LinkError> {
        let [tcp, dns, incoming, outgoing, listeners] =
            <[OwnedFd; 5]>::try_from(fds).map_err(|fds| LinkError::SocketCount(fds.len()))?;
        Ok(Self { tcp: tcp.into(), dns: dns.into(), raw: [incoming, outgoing], listeners })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_module_asks_for_modprobe() {
        let hint = |errno: Errno| failed_for_lack_of("veth", "x")(errno.into()).hint().unwrap();
        assert!(hint(Errno::OPNOTSUPP).contains("sudo modprobe -a veth"));
        assert!(!hint(Errno::PERM).contains("modprobe"));
    }
}
