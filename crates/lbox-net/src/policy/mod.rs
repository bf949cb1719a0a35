//! What a box may reach. Nothing here does I/O.

mod class;
mod name;
mod ports;
mod rule;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use serde::{Deserialize, Serialize};

pub(crate) use self::class::{Class, is_loopback};
pub use self::name::{Name, NameError};
pub use self::ports::{PortAction, PortMatch, PortRules, PortTreatment};
pub use self::rule::{Rule, RuleError};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The public internet, and whatever else was granted.
    #[default]
    Open,
    /// Nothing, whatever was granted.
    None,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    pub mode: Mode,
    pub allow: Vec<Rule>,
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
        let covers = |rule: &&Rule| {
            names.iter().any(|name| rule.covers_name(name))
                || address.is_some_and(|address| rule.covers_address(address))
        };
        let by_rule = self.allow.iter().filter(covers).map(|rule| match rule.port() {
            None => Grant::AnyPort,
            Some(own) if own == port => Grant::ThisPort,
            Some(_) => Grant::None,
        });
        let by_setting = address.is_some_and(|address| {
            self.host_loopback && is_loopback(address)
                || names.iter().any(|name| self.hosts.get(name) == Some(&address))
        });
        by_rule.fold(if by_setting { Grant::AnyPort } else { Grant::None }, Grant::max)
    }
}
