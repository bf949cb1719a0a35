//! What a box may reach. Nothing here does I/O.

mod claims;
mod class;
mod decide;
#[cfg(test)]
mod decide_tests;
mod explain;
mod name;
mod ports;
mod rule;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use serde::{Deserialize, Serialize};

pub(crate) use self::claims::{Claim, Reader as ClaimReader};
pub(crate) use self::class::{Class, is_loopback};
pub use self::decide::{Decision, Verdict, Why};
pub use self::explain::{Destination, Explanation, Host};
pub use self::name::{Name, NameError};
pub use self::ports::{PortAction, PortMatch, PortRules, PortTreatment};
pub use self::rule::{Rule, RuleError, Transport};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The public internet, and whatever else was granted.
    #[default]
    Open,
    /// What the rules allow, and what the user approves when the box connects.
    Ask,
    /// Only what the rules allow.
    Allowlist,
    /// Nothing, whatever was granted.
    None,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    pub mode: Mode,
    /// Grants: they open a destination wherever it lies, private addresses included.
    pub allow: Vec<Rule>,
    /// Rules that open public addresses only, as learnt and approved ones must: whoever owns such a
    /// name can point it at the user's network.
    #[serde(default)]
    pub allow_public: Vec<Rule>,
    /// Wins over everything else, in every mode.
    #[serde(default)]
    pub deny: Vec<Rule>,
    /// Opens every port of the host's loopback.
    pub host_loopback: bool,
    /// The user's own names, which are dialled wherever they point.
    pub hosts: BTreeMap<Name, IpAddr>,
    /// How ports that nobody declared are forwarded in mode `open`. Without this, none is.
    #[serde(default)]
    pub ports: Option<PortRules>,
}

/// How deliberately the user opened a destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grant {
    None,
    AnyPort,
    ThisPort,
}

impl Policy {
    /// Whether a rule opens this port of the host's loopback by its number.
    pub(crate) fn names_host_port(&self, port: u16) -> bool {
        self.grant(&[], Some(Ipv4Addr::LOCALHOST.into()), port) == Grant::ThisPort
    }

    /// The grant for an address, if known, which the box reached by any of `names`.
    pub(crate) fn grant(&self, names: &[Name], address: Option<IpAddr>, port: u16) -> Grant {
        self.grant_over(Transport::Tcp, names, address, port)
    }

    pub(crate) fn grant_over(
        &self,
        transport: Transport,
        names: &[Name],
        address: Option<IpAddr>,
        port: u16,
    ) -> Grant {
        let rules = self.allow.iter().filter(|rule| rule.opens(names, address, port, transport));
        let by_rule = rules.map(|rule| if rule.port().is_some() { Grant::ThisPort } else { Grant::AnyPort });
        let by_setting = transport == Transport::Tcp && self.is_opened_by_setting(names, address);
        by_rule.fold(if by_setting { Grant::AnyPort } else { Grant::None }, Grant::max)
    }

    fn is_opened_by_setting(&self, names: &[Name], address: Option<IpAddr>) -> bool {
        address.is_some_and(|address| {
            self.host_loopback && is_loopback(address)
                || names.iter().any(|name| self.hosts.get(name) == Some(&address))
        })
    }
}
