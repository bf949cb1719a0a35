//! The way to a target that is admitted: direct, or through the proxy. What was checked is what gets dialled.

use std::net::{IpAddr, SocketAddr, SocketAddrV4};
use std::time::Duration;

use tokio::time::timeout;

use super::Gateway;
use super::proxy::Proxy;
use super::resolver::Unresolved;
use super::target::Target;
use crate::policy::Class;
use crate::{Name, Refusal, Transport, Verdict};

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
