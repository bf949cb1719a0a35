//! What `lbox net check` asks, and is told.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::rule::Subject;
use super::{Class, Decision, Grant, Name, Policy, Rule, RuleError, Transport, Verdict};

const HTTPS_PORT: u16 = 443;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Host {
    Name(Name),
    Address(IpAddr),
}

/// Written like a rule for one host. The port is 443 unless it is given.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    pub host: Host,
    pub port: u16,
    pub transport: Transport,
}

/// Its text is safe to print.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Explanation {
    pub verdict: Verdict,
    pub reason: String,
    /// The rule that would open it, if it is not open and one can.
    pub rule: Option<Rule>,
    /// Where a connection would go. Empty if the name was not looked up.
    pub addresses: Vec<IpAddr>,
}

impl Host {
    pub(crate) fn name(&self) -> Option<&Name> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }

    pub(crate) fn names(&self) -> &[Name] {
        self.name().map_or(&[], std::slice::from_ref)
    }

    pub(crate) fn address(&self) -> Option<IpAddr> {
        if let Self::Address(address) = self { Some(*address) } else { None }
    }
}

impl Destination {
    /// The narrowest rule that opens it.
    pub fn rule(&self) -> Rule {
        let rule = match &self.host {
            Host::Name(name) => Rule::for_name(name, self.port),
            Host::Address(address) => Rule::opening(None, *address, self.port),
        };
        rule.over(self.transport)
    }
}

impl Policy {
    /// Explains without a gateway, and so without looking a name up.
    pub fn explain(&self, destination: &Destination) -> Explanation {
        let Destination { host, port, transport } = destination;
        let address = host.address().or_else(|| self.hosts.get(host.name()?).copied());
        let Decision { mut verdict, why } = self.decide(host.names(), address, *port, *transport);
        let (mut reason, mut can_open) = (why.to_string(), why.yields_to_a_rule());
        if let Some(class) = address.map(|address| Class::of(address, &[]))
            && class != Class::Public
            && verdict != Verdict::Deny
            && self.grant_over(*transport, host.names(), address, *port) == Grant::None
        {
            (verdict, reason, can_open) = (Verdict::Deny, format!("it is {}", class.describe()), true);
        }
        let rule = can_open.then(|| destination.rule());
        Explanation { verdict, reason, rule, addresses: address.into_iter().collect() }
    }
}

impl FromStr for Destination {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let rule: Rule = text.parse()?;
        let host = match rule.subject() {
            Subject::Host => Host::Address(Ipv4Addr::LOCALHOST.into()),
            Subject::Name(name) => Host::Name(name.clone()),
            Subject::Range(range) if range.prefix_len() == range.max_prefix_len() => {
                Host::Address(range.addr())
            }
            Subject::Range(_) | Subject::Below(_) => {
                return Err(RuleError { text: text.into(), why: "only one host can be checked at a time" });
            }
        };
        Ok(Self { host, port: rule.port().unwrap_or(HTTPS_PORT), transport: rule.transport() })
    }
}

impl Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rule().fmt(out)
    }
}

impl Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(out),
            Self::Address(address) => address.fmt(out),
        }
    }
}
