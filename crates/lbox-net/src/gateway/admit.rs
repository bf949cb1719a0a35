//! Holds a target against the policy, the user's answers and what its addresses turn out to be.

use std::net::IpAddr;

use super::Gateway;
use super::listen::Mark;
use super::route::NoRoute;
use super::target::{Closed, Target};
use crate::policy::{Class, Grant, is_loopback};
use crate::{Decision, Host, Mode, Name, Refusal, Rule, Transport, Verdict, Why};

impl Gateway {
    /// Gives the target with only its open addresses.
    pub(super) async fn admit(&self, mut target: Target) -> Result<Target, NoRoute> {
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

    pub(super) fn class(&self, address: IpAddr) -> Result<Class, Closed> {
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
}
