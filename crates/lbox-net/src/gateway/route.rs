//! Decides where a connection from the box goes. Whatever is checked here is what gets dialled.

use std::net::{IpAddr, SocketAddr, SocketAddrV4};
use std::time::Duration;

use tokio::time::timeout;

use super::Gateway;
use super::listen::Mark;
use super::proxy::Proxy;
use super::resolver::Unresolved;
use super::target::{Closed, Target};
use crate::policy::{Class, Grant, is_loopback};
use crate::{Decision, Host, Mode, Name, Refusal, Rule, Transport, Verdict, Why};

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

impl From<Refusal> for NoRoute {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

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

    pub(super) async fn route(&self, dialled: SocketAddrV4) -> Result<(Route<'_>, Target), NoRoute> {
        let target = self.admit(self.target(dialled)?).await?;
        Ok((self.way_to(&target).await?, target))
    }

    /// Datagrams always go directly, since a proxy carries none.
    pub(super) async fn route_udp(&self, dialled: SocketAddrV4) -> Result<Target, NoRoute> {
        let target = self.target(dialled)?;
        let described = format!("{}/udp", target.described);
        self.admit(Target { described, transport: Transport::Udp, ..target }).await
    }

    /// Gives the target with only its open addresses.
    async fn admit(&self, mut target: Target) -> Result<Target, NoRoute> {
        let verdict = self.judge(&mut target).map_err(|closed| target.refusal(closed))?;
        let stand_in_for = target.names.first().filter(|_| target.addresses.is_empty()).cloned();
        // Nobody is asked about an address that is closed anyway, and no name is looked up before the answer.
        if stand_in_for.is_none() {
            self.keep_open_addresses(&mut target).await.map_err(|closed| target.refusal(closed))?;
        }
        if verdict == Verdict::Ask {
            self.approve(&mut target).await.map_err(|closed| target.refusal(closed))?;
        }
        if let Some(name) = stand_in_for {
            target.addresses =
                self.resolve(&name).await.map_err(|error| NoRoute::Failed(error.to_string()))?;
            self.keep_open_addresses(&mut target).await.map_err(|closed| target.refusal(closed))?;
        }
        Ok(target)
    }

    /// Fails if a connection that is open could not be made now.
    pub(super) async fn check_again(&self, target: &Target) -> Result<(), Refusal> {
        let mut now = target.clone();
        let verdict = self.judge(&mut now).map_err(|closed| target.refusal(closed))?;
        let is_approved = |host: Host| now.approved.is_some() || self.asks.allows(&host.to_string());
        if verdict == Verdict::Ask && !now.host().is_some_and(is_approved) {
            return Err(target.refusal((Why::Mode(Mode::Ask).to_string(), now.rule())));
        }
        self.keep_open_addresses(&mut now).await.map_err(|closed| target.refusal(closed))
    }

    /// Keeps the names that fare best. Which of them the client means shows in what it sends.
    fn judge(&self, target: &mut Target) -> Result<Verdict, Closed> {
        let (policy, port) = (self.policy.borrow(), target.port);
        let decide = |names: &[Name]| {
            let each = target
                .addresses
                .iter()
                .map(|address| policy.decide(names, Some(*address), port, target.transport));
            each.min_by_key(|it| it.verdict)
                .unwrap_or_else(|| policy.decide(names, None, port, target.transport))
        };
        let each = target.names.chunks(1).map(decide);
        let Decision { verdict, why } = each.min_by_key(|it| it.verdict).unwrap_or_else(|| decide(&[]));
        if verdict == Verdict::Deny {
            return Err((why.to_string(), target.rule().filter(|_| why.yields_to_a_rule())));
        }
        target.names.retain(|name| decide(std::slice::from_ref(name)).verdict == verdict);
        Ok(verdict)
    }

    async fn approve(&self, target: &mut Target) -> Result<(), Closed> {
        target.names.truncate(1);
        let host = target.host().ok_or(("it has no address".into(), None))?;
        self.ask(&host.to_string(), target.port).await.map_err(|reason| (reason, target.rule()))?;
        target.approved = Some(host);
        // A denial may have come while the question was open.
        self.judge(target).map(drop)
    }

    /// Drops the closed addresses, and fails if that is all of them.
    pub(super) async fn keep_open_addresses(&self, target: &mut Target) -> Result<(), Closed> {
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

    async fn check(&self, target: &mut Target, address: IpAddr) -> Result<(), Closed> {
        let (class, port) = (self.class(address)?, target.port);
        let is_proxy = self.is_proxy(address, port).await;
        target.is_proxy |= is_proxy;
        let Decision { verdict, why } =
            self.policy.borrow().decide(&target.names, Some(address), port, target.transport);
        if verdict == Verdict::Deny {
            return Err((format!("it leads to {address}, and {why}"), None));
        }
        // The ports that lead on to somewhere else must be opened by number.
        let may_be_marked = target.transport == Transport::Tcp && is_loopback(address);
        let (needed, what) = match may_be_marked.then(|| Mark::on(port)).flatten() {
            Some(Mark::Editor) => return Err(("it is the editor of a box".into(), None)),
            // Any box could have taken the port while the service that a rule means was down.
            Some(Mark::Automatic) => {
                let reason = "it is a port forwarded from a box that nobody declared; \
                              `lbox ports add` in that box's folder lets a rule open it";
                return Err((reason.into(), None));
            }
            Some(Mark::Forward) => (Grant::ThisPort, "a port forwarded from a box"),
            None if is_proxy => (Grant::ThisPort, "the host's proxy"),
            None if class == Class::Public => (Grant::None, class.describe()),
            None => (Grant::AnyPort, class.describe()),
        };
        if self.policy.borrow().grant_over(target.transport, &target.names, Some(address), port) >= needed {
            return Ok(());
        }
        let name = target.names.first();
        let reason = match name {
            Some(_) => format!("it resolves to {address}, which is {what}"),
            None => format!("it is {what}"),
        };
        Err((reason, Some(Rule::opening(name, address, port).over(target.transport))))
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
        let Target { names, addresses, port, .. } = target;
        let direct = || addresses.iter().map(|address| SocketAddr::new(*address, *port)).collect::<Vec<_>>();
        let personal = names.iter().any(|name| self.policy.borrow().hosts.contains_key(name));
        let proxy = self.proxies.carrier(names.first(), addresses, *port);
        let Some(proxy) = proxy.filter(|_| !personal && self.all_public(addresses)) else {
            return Ok(Route::Direct(direct()));
        };
        let proxy = proxy.as_ref().map_err(|why| NoRoute::Failed(why.clone()))?;
        // The proxy picks among a name's addresses, so it gets the name only if any of them would do.
        let is_open = |address| {
            self.policy.borrow().decide(names, address, *port, Transport::Tcp).verdict != Verdict::Deny
        };
        if let Some(name) = names.first()
            && (target.approved.is_some() || self.policy.borrow().may_look_up(name))
            && is_open(None)
            && let Ok(all) = self.resolve(name).await
            && self.all_public(&all)
            && all.into_iter().map(Some).all(is_open)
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
