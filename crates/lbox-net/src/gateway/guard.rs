//! Holds an open connection to the policy: the hosts that its client names, and later changes.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::Gateway;
use super::relay::relay_from;
use super::stream::Stream;
use super::target::Target;
use crate::policy::{Claim, ClaimReader};
use crate::{Decision, Destination, Host, Policy, Refusal, Transport, Verdict};

/// For a TLS hello or the head of a request to arrive whole.
const PATIENCE: Duration = Duration::from_secs(30);
const CLAIMS_KEPT: usize = 32;

pub struct Guard<'a> {
    gateway: &'a Gateway,
    target: Target,
    /// The latest different ones, each with whether the user approved it.
    claims: RefCell<VecDeque<(Claim, bool)>>,
}

/// A refusal in the middle of a connection, with the bytes that were kept from the server.
pub type Stopped = Box<(Refusal, Vec<u8>)>;

impl<'a> Guard<'a> {
    pub fn new(gateway: &'a Gateway, target: Target) -> Self {
        Self { gateway, target, claims: RefCell::default() }
    }

    /// Waits for a policy that no longer allows the connection.
    pub async fn revoked(&self, mut changes: watch::Receiver<Policy>) -> Refusal {
        loop {
            // The sender is the gateway's, which outlives this.
            let _ = changes.changed().await;
            if let Err(refusal) = Box::pin(self.gateway.check_again(&self.target)).await {
                return refusal;
            }
            for (claim, is_approved) in self.claims.borrow().iter() {
                match self.judge(claim) {
                    Err((Verdict::Ask, _)) if *is_approved => {}
                    Err((_, refusal)) => return *refusal,
                    Ok(()) => {}
                }
            }
        }
    }

    /// Relays until either side ends or the client names a closed host. `first` is what it has sent so far.
    pub async fn relay(&self, client: &Stream, server: &Stream, first: Vec<u8>) -> Result<(), Stopped> {
        let stopped = Cell::new(None);
        let mut first = Some(first).filter(|bytes| !bytes.is_empty());
        let mut reader = ClaimReader::new(self.target.port);
        let mut held = Vec::new();
        let next = async || loop {
            let deadline = Instant::now() + PATIENCE;
            let passed = loop {
                let bytes = match first.take() {
                    Some(bytes) => bytes,
                    None if held.is_empty() => client.receive().await?,
                    None => timeout_at(deadline, client.receive()).await??,
                };
                if bytes.is_empty() {
                    return Ok(bytes);
                }
                let claims = reader.read(&bytes);
                let was_idle = held.is_empty();
                held = if was_idle { bytes } else { [std::mem::take(&mut held), bytes].concat() };
                for claim in claims {
                    if let Err(refusal) = Box::pin(self.admit(claim)).await {
                        stopped.set(Some(Box::new((refusal, std::mem::take(&mut held)))));
                        return Err(io::ErrorKind::PermissionDenied.into());
                    }
                }
                let undecided = if self.gateway.policy.borrow().restricts() { reader.undecided() } else { 0 };
                let rest = held.split_off(held.len().saturating_sub(undecided));
                let passed = std::mem::replace(&mut held, rest);
                if was_idle || !passed.is_empty() {
                    break passed;
                }
            };
            if !passed.is_empty() {
                return Ok(passed);
            }
        };
        relay_from(next, client, server).await;
        stopped.take().map_or(Ok(()), Err)
    }

    /// Fails unless the policy, or the user whom it says to ask, allows what the client named.
    pub async fn admit(&self, claim: Claim) -> Result<(), Refusal> {
        if self.claims.borrow().iter().any(|(earlier, _)| *earlier == claim) {
            return Ok(());
        }
        let is_approved = match (self.judge(&claim), self.named(&claim)) {
            (Ok(()), _) => false,
            (Err((Verdict::Ask, refusal)), Some((host, port))) => {
                if self.target.approved.as_ref() != Some(host) {
                    let answer = self.gateway.ask(&host.to_string(), port).await;
                    answer.map_err(|reason| Refusal { reason, ..*refusal })?;
                }
                // A denial may have come while the question was open.
                if let Err((Verdict::Deny, refusal)) = self.judge(&claim) {
                    return Err(*refusal);
                }
                true
            }
            (Err((Verdict::Ask, _)), None) if matches!(self.target.approved, Some(Host::Address(_))) => true,
            (Err((_, refusal)), _) => return Err(*refusal),
        };
        let mut claims = self.claims.borrow_mut();
        if claims.len() == CLAIMS_KEPT {
            claims.pop_front();
        }
        claims.push_back((claim, is_approved));
        Ok(())
    }

    fn named<'c>(&self, claim: &'c Claim) -> Option<(&'c Host, u16)> {
        match claim {
            Claim::Site(host) => Some((host, self.target.port)),
            Claim::Onward(host, port) => Some((host, *port)),
            Claim::AnySite(_) | Claim::Unreadable(_) => None,
        }
    }

    fn judge(&self, claim: &Claim) -> Result<(), (Verdict, Box<Refusal>)> {
        // A rule for an address opens all of its sites, but a proxy's sites are the whole internet.
        let server = self.target.addresses.first().copied().filter(|_| !self.target.is_proxy);
        let Some(Decision { verdict, why }) =
            self.gateway.policy.borrow().decide_claim(claim, server, self.target.port)
        else {
            return Err((Verdict::Deny, Box::new(self.refusal(claim, None, false))));
        };
        let is_approved = |(host, _): (&Host, _)| self.gateway.asks.allows(&host.to_string());
        if verdict == Verdict::Allow || verdict == Verdict::Ask && self.named(claim).is_some_and(is_approved)
        {
            return Ok(());
        }
        Err((verdict, Box::new(self.refusal(claim, Some(why.to_string()), why.yields_to_a_rule()))))
    }

    fn refusal(&self, claim: &Claim, why: Option<String>, can_open: bool) -> Refusal {
        let (host, port) = self.named(claim).map_or_else(
            || (self.target.addresses.first().copied().map(Host::Address), self.target.port),
            |(host, port)| (Some(host.clone()), port),
        );
        let wanted = host.map(|host| Destination { host, port, transport: Transport::Tcp });
        let own = self.target.described.clone();
        let (destination, reason) = match claim {
            Claim::AnySite(what) => (own, format!("{what} could reach any site at its address")),
            Claim::Unreadable(why) => (own, why.to_string()),
            Claim::Site(_) | Claim::Onward(..) => {
                (wanted.as_ref().map_or(own, Destination::to_string), why.unwrap_or_default())
            }
        };
        let rule = wanted.filter(|_| can_open).map(|wanted| wanted.rule());
        Refusal { destination, reason, rule, at: SystemTime::now() }
    }
}
