//! Whether the lists and the mode let a destination through.
//!
//! An address that is not public needs a grant as well, which [`Policy::grant`] looks for.

use std::fmt::{self, Display};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::{Claim, Host, Mode, Name, Policy, Rule, Transport};

/// Ordered from the most open to the most closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    pub verdict: Verdict,
    pub why: Why,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Why {
    Allowed(Rule),
    Denied(Rule),
    /// `host_loopback`, or one of the user's own names.
    Setting,
    /// No rule grants this UDP port.
    Udp,
    /// No rule speaks of it.
    Mode(Mode),
}

impl Policy {
    /// Judges an address, if known, which goes by all of `names`.
    pub fn decide(
        &self,
        names: &[Name],
        address: Option<IpAddr>,
        port: u16,
        transport: Transport,
    ) -> Decision {
        let opens = |rule: &&Rule| rule.opens(names, address, port, transport);
        let (verdict, why) = if self.mode == Mode::None {
            (Verdict::Deny, Why::Mode(Mode::None))
        } else if let Some(rule) = self.deny.iter().find(|rule| rule.closes(names, address, port, transport))
        {
            (Verdict::Deny, Why::Denied(rule.clone()))
        } else if let Some(rule) = self.allow.iter().chain(&self.allow_public).find(opens) {
            (Verdict::Allow, Why::Allowed(rule.clone()))
        } else if transport == Transport::Udp {
            (Verdict::Deny, Why::Udp)
        } else if self.is_opened_by_setting(names, address) {
            (Verdict::Allow, Why::Setting)
        } else {
            let verdict = match self.mode {
                Mode::Open => Verdict::Allow,
                Mode::Ask => Verdict::Ask,
                Mode::Allowlist | Mode::None => Verdict::Deny,
            };
            (verdict, Why::Mode(self.mode))
        };
        Decision { verdict, why }
    }

    /// Judges what a client named on a connection to `server`. `None` refuses what cannot be read.
    pub(crate) fn decide_claim(&self, claim: &Claim, server: Option<IpAddr>, port: u16) -> Option<Decision> {
        let decide = |names, address, port| self.decide(names, address, port, Transport::Tcp);
        Some(match claim {
            Claim::Site(Host::Address(named)) => match decide(&[], Some(*named), port) {
                decision @ Decision { verdict: Verdict::Allow, .. }
                | decision @ Decision { why: Why::Denied(_), .. } => decision,
                _ => decide(&[], server, port),
            },
            Claim::Site(host) => decide(host.names(), server, port),
            Claim::Onward(host, port) => decide(host.names(), host.address(), *port),
            Claim::Unreadable(_) if self.restricts() => return None,
            Claim::AnySite(_) | Claim::Unreadable(_) => decide(&[], server, port),
        })
    }

    /// Whether some port of this name is allowed. A query for any other name could carry data out.
    pub fn may_look_up(&self, name: &Name) -> bool {
        let rules = self.allow.iter().chain(&self.allow_public);
        let named = rules.filter(|rule| rule.covers_name(name)).filter_map(Rule::port);
        // No rule can name port 0, so it stands for all the others.
        named.chain([0]).any(|port| {
            [Transport::Tcp, Transport::Udp].into_iter().any(|transport| {
                self.decide(std::slice::from_ref(name), None, port, transport).verdict == Verdict::Allow
            })
        })
    }

    /// Whether any part of the public internet is closed.
    pub fn restricts(&self) -> bool {
        self.mode != Mode::Open || !self.deny.is_empty()
    }
}

impl Why {
    /// Whether one more `allow` rule would open what this closes.
    pub fn yields_to_a_rule(&self) -> bool {
        matches!(self, Self::Udp | Self::Mode(Mode::Ask | Mode::Allowlist))
    }
}

impl Display for Why {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Allowed(rule) => return write!(out, "the rule `{rule}` allows it"),
            Self::Denied(rule) => return write!(out, "the rule `{rule}` denies it"),
            Self::Setting => "your settings open it",
            Self::Udp => "UDP is closed unless a rule names the host and the port",
            Self::Mode(Mode::Open) => "the public internet is open",
            Self::Mode(Mode::Ask) => "it is not on the allowlist, so it needs approval",
            Self::Mode(Mode::Allowlist) => "it is not on the allowlist",
            Self::Mode(Mode::None) => "the box has no network (`lbox up --net open` gives it one)",
        })
    }
}
