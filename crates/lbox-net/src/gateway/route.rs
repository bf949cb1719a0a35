//! Decides where a connection from the box goes. Whatever is checked here is what gets dialled.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4};
use std::time::{Duration, SystemTime};

use tokio::time::timeout;

use super::Gateway;
use super::listen::Mark;
use super::proxy::Proxy;
use super::resolver::Unresolved;
use crate::link::{HOST_ADDRESS, HOST_NAMES, OWN_RANGE};
use crate::policy::{Class, Grant, is_loopback};
use crate::{Mode, Name, Refusal, Rule};

/// Behind a proxy the host often has no working name server, and the box's resolver soon gives up.
const PATIENCE_BEHIND_PROXY: Duration = Duration::from_secs(2);

pub enum Route<'a> {
    /// The first of these that answers.
    Direct(Vec<SocketAddr>),
    /// `CONNECT` to this `host:port`.
    Proxy(&'a Proxy, String),
}

pub enum NoRoute {
    Refused(Refusal),
    Failed(String),
}

/// What the box means by an address that it dialled.
struct Target {
    /// The names that led to it, latest first.
    names: Vec<Name>,
    /// Empty if only a proxy can tell.
    addresses: Vec<IpAddr>,
    port: u16,
}

/// Why an address is closed, and the rule that would open it.
type Closed = (String, Option<Rule>);

impl Gateway {
    /// A name's addresses, or none if that is left to the proxy.
    pub(super) async fn resolve(&self, name: &Name) -> Result<Vec<IpAddr>, Unresolved> {
        if let Some(address) = self.policy.borrow().hosts.get(name) {
            return Ok(vec![*address]);
        }
        if !self.proxies.may_carry(name) {
            return self.resolver.addresses(name).await;
        }
        if self.proxies.lately_unanswered(name) {
            return Ok(Vec::new());
        }
        let found = timeout(PATIENCE_BEHIND_PROXY, self.resolver.addresses(name)).await;
        if found.is_err() {
            self.proxies.note_unanswered(name);
        }
        Ok(found.ok().and_then(Result::ok).unwrap_or_default())
    }

    pub(super) fn describe(&self, dialled: SocketAddrV4) -> String {
        let (address, port, names) = (*dialled.ip(), dialled.port(), self.names.borrow());
        match names.behind(address).or_else(|| names.that_gave(address).into_iter().next()) {
            Some(name) => format!("{name}:{port}"),
            None if address == HOST_ADDRESS => format!("{}:{port}", HOST_NAMES[0]),
            None => dialled.to_string(),
        }
    }

    pub(super) async fn route(&self, dialled: SocketAddrV4) -> Result<Route<'_>, NoRoute> {
        let refuse = |(reason, rule): Closed| {
            NoRoute::Refused(Refusal {
                destination: self.describe(dialled),
                reason,
                rule,
                at: SystemTime::now(),
            })
        };
        if self.policy.borrow().mode == Mode::None {
            return Err(refuse(("the box has no network (`lbox up --net open` gives it one)".into(), None)));
        }
        let mut target = self.target(dialled).await?;
        self.keep_open_addresses(&mut target).await.map_err(refuse)?;
        self.way_to(&target).await
    }

    async fn target(&self, dialled: SocketAddrV4) -> Result<Target, NoRoute> {
        let (address, port) = (*dialled.ip(), dialled.port());
        if address == HOST_ADDRESS {
            let addresses = vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
            return Ok(Target { names: Vec::new(), addresses, port });
        }
        if !OWN_RANGE.contains(&address) {
            let mut names = self.names.borrow().that_gave(address);
            // A client may hold on to an address for longer than the gateway remembers giving it.
            let policy = self.policy.borrow();
            let personal = policy.hosts.iter().filter(|(_, own)| **own == address && !is_loopback(**own));
            names.extend(personal.map(|(name, _)| name.clone()));
            return Ok(Target { names, addresses: vec![address.into()], port });
        }
        let name = self.names.borrow().behind(address);
        let name = name.ok_or_else(|| NoRoute::Failed("the address stands for nothing".into()))?;
        let addresses = self.resolve(&name).await.map_err(|error| NoRoute::Failed(error.to_string()))?;
        Ok(Target { names: vec![name], addresses, port })
    }

    /// Drops the closed addresses, and fails if that is all of them.
    async fn keep_open_addresses(&self, target: &mut Target) -> Result<(), Closed> {
        if target.addresses.is_empty() {
            return self.check_unresolved(target);
        }
        let mut first_closed = None;
        for address in std::mem::take(&mut target.addresses) {
            match self.check(target, address).await {
                Ok(()) => target.addresses.push(address),
                Err(closed) => first_closed = first_closed.or(Some(closed)),
            }
        }
        first_closed.filter(|_| target.addresses.is_empty()).map_or(Ok(()), Err)
    }

    async fn check(&self, target: &Target, address: IpAddr) -> Result<(), Closed> {
        let (class, port) = (self.class(address)?, target.port);
        // The ports that lead on to somewhere else must be opened by number.
        let (needed, what) = match is_loopback(address).then(|| Mark::on(port)).flatten() {
            Some(Mark::Editor) => return Err(("it is the editor of a box".into(), None)),
            // Any box could have taken the port while the service that a rule means was down.
            Some(Mark::Automatic) => {
                let reason = "it is a port forwarded from a box that nobody declared; \
                              `lbox ports add` in that box's folder lets a rule open it";
                return Err((reason.into(), None));
            }
            Some(Mark::Forward) => (Grant::ThisPort, "a port forwarded from a box"),
            None if self.is_proxy(address, port).await => (Grant::ThisPort, "the host's proxy"),
            None if class == Class::Public => (Grant::None, class.describe()),
            None => (Grant::AnyPort, class.describe()),
        };
        if self.policy.borrow().grant(&target.names, Some(address), port) >= needed {
            return Ok(());
        }
        let name = target.names.first();
        let reason = match name {
            Some(_) => format!("it resolves to {address}, which is {what}"),
            None => format!("it is {what}"),
        };
        Err((reason, Some(Rule::opening(name, address, port))))
    }

    /// The proxy would look such a name up on its own network.
    fn check_unresolved(&self, target: &Target) -> Result<(), Closed> {
        let granted = self.policy.borrow().grant(&target.names, None, target.port) > Grant::None;
        match target.names.iter().find(|name| name.is_local() || self.proxies.is_named(name)) {
            Some(name) if !granted => {
                Err(("it is a name on a local network".into(), Some(Rule::for_name(name, target.port))))
            }
            _ => Ok(()),
        }
    }

    fn class(&self, address: IpAddr) -> Result<Class, Closed> {
        match self.interfaces.borrow_mut().current() {
            Ok(interfaces) => Ok(Class::of(address, interfaces)),
            Err(error) => Err((format!("the host's own addresses cannot be read: {error}"), None)),
        }
    }

    async fn is_proxy(&self, address: IpAddr, port: u16) -> bool {
        let same = |own: &IpAddr| *own == address.to_canonical() || is_loopback(*own) && is_loopback(address);
        for proxy in self.proxies.all().filter(|proxy| proxy.port == port) {
            if proxy.addresses(&self.resolver).await.unwrap_or_default().iter().any(same) {
                return true;
            }
        }
        false
    }

    /// Chooses between the proxy and a direct connection, for a target that is open.
    async fn way_to(&self, target: &Target) -> Result<Route<'_>, NoRoute> {
        let Target { names, addresses, port } = target;
        let direct = || addresses.iter().map(|address| SocketAddr::new(*address, *port)).collect::<Vec<_>>();
        let personal = names.iter().any(|name| self.policy.borrow().hosts.contains_key(name));
        let proxy = self.proxies.carrier(names.first(), addresses, *port);
        let Some(proxy) = proxy.filter(|_| !personal && self.all_public(addresses)) else {
            return Ok(Route::Direct(direct()));
        };
        let proxy = proxy.as_ref().map_err(|why| NoRoute::Failed(why.clone()))?;
        // The proxy picks among a name's addresses, so it gets the name only if any of them would do.
        if let Some(name) = names.first()
            && self.resolve(name).await.is_ok_and(|all| self.all_public(&all))
        {
            return Ok(Route::Proxy(proxy, format!("{name}:{port}")));
        }
        let address = direct().first().map(SocketAddr::to_string);
        Ok(Route::Proxy(proxy, address.ok_or_else(|| NoRoute::Failed("its addresses changed".into()))?))
    }

    fn all_public(&self, addresses: &[IpAddr]) -> bool {
        addresses.iter().all(|address| self.class(*address) == Ok(Class::Public))
    }
}
