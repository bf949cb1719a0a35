//! Traces an address that the box dialled back to what it means.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddrV4};
use std::time::SystemTime;

use super::Gateway;
use super::route::NoRoute;
use crate::link::{HOST_ADDRESS, HOST_NAMES, OWN_RANGE};
use crate::policy::is_loopback;
use crate::{Destination, Host, Name, Refusal, Rule, Transport};

/// Why an address is closed, and the rule that would open it.
pub type Closed = (String, Option<Rule>);

/// What the box means by an address that it dialled.
#[derive(Clone)]
pub struct Target {
    /// `host:port`.
    pub described: String,
    /// The names that led to it, latest first.
    pub names: Vec<Name>,
    /// Empty if only a proxy can tell.
    pub addresses: Vec<IpAddr>,
    pub port: u16,
    pub transport: Transport,
    /// What the user was asked about, and allowed.
    pub approved: Option<Host>,
    /// Whether it is the host's proxy.
    pub is_proxy: bool,
}

impl Target {
    pub fn new(described: String, names: Vec<Name>, addresses: Vec<IpAddr>, port: u16) -> Self {
        Self { described, names, addresses, port, transport: Transport::Tcp, approved: None, is_proxy: false }
    }

    pub fn host(&self) -> Option<Host> {
        self.names.first().cloned().map(Host::Name).or(self.addresses.first().copied().map(Host::Address))
    }

    pub fn rule(&self) -> Option<Rule> {
        self.host().map(|host| Destination { host, port: self.port, transport: self.transport }.rule())
    }

    pub fn refusal(&self, (reason, rule): Closed) -> Refusal {
        Refusal { destination: self.described.clone(), reason, rule, at: SystemTime::now() }
    }
}

impl Gateway {
    pub(super) fn describe(&self, dialled: SocketAddrV4) -> String {
        let (address, port, names) = (*dialled.ip(), dialled.port(), self.names.borrow());
        match names.behind(address).or_else(|| names.that_gave(address).into_iter().next()) {
            Some(name) => format!("{name}:{port}"),
            None if address == HOST_ADDRESS => format!("{}:{port}", HOST_NAMES[0]),
            None => dialled.to_string(),
        }
    }

    /// A stand-in's addresses are left empty, unless the user's own names give one.
    pub(super) fn target(&self, dialled: SocketAddrV4) -> Result<Target, NoRoute> {
        let (address, policy) = (*dialled.ip(), self.policy.borrow());
        let (names, addresses) = if address == HOST_ADDRESS {
            (Vec::new(), vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
        } else if OWN_RANGE.contains(&address) {
            let name = self.names.borrow().behind(address);
            let name = name.ok_or_else(|| NoRoute::Failed("the address stands for nothing".into()))?;
            let personal = policy.hosts.get(&name).copied();
            (vec![name], personal.into_iter().collect())
        } else {
            let mut names = self.names.borrow().that_gave(address);
            // A client may hold on to an address for longer than the gateway remembers giving it.
            let personal = policy.hosts.iter().filter(|(_, own)| **own == address && !is_loopback(**own));
            names.extend(personal.map(|(name, _)| name.clone()));
            (names, vec![address.into()])
        };
        Ok(Target::new(self.describe(dialled), names, addresses, dialled.port()))
    }
}
