//! The networks of a Compose project.
//!
//! Each is a bridge in a namespace that has no address, no process and no firewall rule, so frames
//! pass whether or not `br_netfilter` shows them to the firewall. Each station also has a gateway
//! namespace to itself: the socket at which a packet arrives tells who sent it, whatever it claims.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, BorrowedFd};

use nix::sched::{CloneFlags, unshare};

use super::route::Routing;
use super::{Link, LinkError, Station, THIS_NAMESPACE, connect_station, failed, failed_for_lack_of};
use super::{inside, interface_name, tune};

const PREFIX: u8 = 24;

/// The networks last as long as this value.
#[derive(Debug)]
pub struct Switch {
    namespace: File,
    routing: Routing,
    bridges: BTreeSet<String>,
}

impl Switch {
    pub fn new() -> Result<Self, LinkError> {
        let open = || {
            let namespace = new_namespace()?;
            let routing = inside(namespace.as_fd(), || {
                tune("ipv6/conf/default/disable_ipv6", "1");
                Routing::open()
            })?;
            Ok(Self { namespace, routing, bridges: BTreeSet::new() })
        };
        open().map_err(failed("make a namespace for the project's networks"))
    }

    /// Puts a station on its networks, and links it to the gateway.
    pub fn connect(&mut self, station: &Station, netns: BorrowedFd<'_>) -> Result<Link, LinkError> {
        for (index, address) in station.addresses.iter().enumerate() {
            self.plug(*address, &interface_name(index), netns)?;
        }
        inside(netns, || set_up(station)).map_err(failed("set up a service's network"))?;
        new_namespace()
            .and_then(|far_end| inside(far_end.as_fd(), || Ok(connect_station(station, netns))))
            .map_err(failed("make a namespace for a service's gateway"))?
    }

    /// Does nothing if it is there already.
    pub fn add_bridge(&mut self, name: &str) -> Result<(), LinkError> {
        if !self.bridges.insert(name.into()) {
            return Ok(());
        }
        self.routing.add_bridge(name).map_err(failed_for_lack_of("bridge", "make a Compose network"))
    }

    fn plug(&mut self, address: Ipv4Addr, interface: &str, netns: BorrowedFd<'_>) -> Result<(), LinkError> {
        let [_, _, subnet, host] = address.octets();
        let (bridge, port) = (format!("net{subnet}"), format!("net{subnet}-{host}"));
        self.add_bridge(&bridge)?;
        self.routing
            .add_veth(&port, interface, netns)
            .map_err(failed_for_lack_of("veth", "make a service's network interface"))?;
        self.routing.join_bridge(&port, &bridge).map_err(failed("put a service on its network"))
    }
}

impl AsFd for Switch {
    /// Its namespace.
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.namespace.as_fd()
    }
}

fn set_up(station: &Station) -> io::Result<()> {
    // A new namespace copies these from the host. A service on two networks must not join them, nor
    // pass a neighbour's packets on as those of its own containers once Podman turns forwarding on.
    tune("ipv4/ip_forward", "0");
    tune("ipv4/conf/all/rp_filter", "0");
    let mut routing = Routing::open()?;
    for (index, address) in station.addresses.iter().enumerate() {
        let name = interface_name(index);
        tune(&format!("ipv4/conf/{name}/rp_filter"), "1");
        tune(&format!("ipv6/conf/{name}/disable_ipv6"), "1");
        routing.bring_up(&name)?;
        routing.add_address(&name, *address, PREFIX)?;
    }
    Ok(())
}

/// It belongs to the caller's user namespace, over which no service has any power.
fn new_namespace() -> io::Result<File> {
    inside(File::open(THIS_NAMESPACE)?.as_fd(), || {
        unshare(CloneFlags::CLONE_NEWNET)?;
        File::open(THIS_NAMESPACE)
    })
}
