//! What `lbox net allow` takes.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use ipnet::IpNet;
use lbox_base::Hinted;
use serde::{Deserialize, Serialize};

use super::class::{Class, embedded, is_loopback};
use super::{Name, NameError};

/// A name, `*.name`, address or range with an optional port, or `host:PORT`. A port may end in `/udp`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    subject: Subject,
    port: Option<u16>,
    transport: Transport,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    #[default]
    Tcp,
    Udp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Subject {
    Host,
    Name(Name),
    Below(Name),
    Range(IpNet),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a network rule: {why}")]
pub struct RuleError {
    pub(super) text: String,
    pub(super) why: &'static str,
}

impl Hinted for RuleError {
    fn hint(&self) -> Option<String> {
        Some(
            "write db.lan, '*.corp.example', 192.168.1.7:443, 10.0.0.0/8, '[fd00::1]:22' or host:5432".into(),
        )
    }
}

impl Rule {
    /// The narrowest rule that opens a destination.
    pub(crate) fn opening(name: Option<&Name>, address: IpAddr, port: u16) -> Self {
        match name {
            Some(name) => Self::for_name(name, port),
            None if is_loopback(address) => Self::tcp(Subject::Host, port),
            None => Self::tcp(Subject::Range(address.to_canonical().into()), port),
        }
    }

    pub(crate) fn for_name(name: &Name, port: u16) -> Self {
        Self::tcp(Subject::Name(name.clone()), port)
    }

    fn tcp(subject: Subject, port: u16) -> Self {
        Self { subject, port: Some(port), transport: Transport::Tcp }
    }

    pub(crate) fn over(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    pub(super) fn subject(&self) -> &Subject {
        &self.subject
    }

    /// Whether it is for TCP and, by its looks, for the public internet.
    pub fn is_public(&self) -> bool {
        self.transport == Transport::Tcp
            && match &self.subject {
                Subject::Host => false,
                Subject::Name(name) | Subject::Below(name) => !name.is_local(),
                Subject::Range(range) => [range.network(), range.broadcast()]
                    .iter()
                    .all(|end| Class::of(*end, &[]) == Class::Public),
            }
    }

    /// The command that adds it, quoted for a shell.
    pub fn allow_command(&self) -> String {
        let quote = if self.to_string().contains(['[', '*']) { "'" } else { "" };
        format!("lbox net allow {quote}{self}{quote}")
    }

    pub fn transport(&self) -> Transport {
        self.transport
    }

    /// Whether this, as a rule that allows, matches.
    pub(crate) fn opens(
        &self,
        names: &[Name],
        address: Option<IpAddr>,
        port: u16,
        transport: Transport,
    ) -> bool {
        self.transport == transport
            && self.port.is_none_or(|own| own == port)
            && (names.iter().any(|name| self.covers_name(name))
                || address.is_some_and(|address| self.covers_address(address)))
    }

    /// Whether this, as a rule that denies, matches. It then covers UDP too, and an address's other forms.
    pub(crate) fn closes(
        &self,
        names: &[Name],
        address: Option<IpAddr>,
        port: u16,
        transport: Transport,
    ) -> bool {
        // One service often listens on all of the loopback's addresses, so denying one denies them all.
        if let Subject::Range(range) = &self.subject
            && address.is_some_and(is_loopback)
            && (range.network().is_loopback() || range.contains(&IpAddr::from(Ipv4Addr::LOCALHOST)))
        {
            return Self { subject: Subject::Host, ..*self }.closes(names, address, port, transport);
        }
        let other_form = match address {
            Some(IpAddr::V6(address)) => embedded(address).map(IpAddr::V4),
            _ => None,
        };
        (self.transport == Transport::Tcp || transport == Transport::Udp)
            && [address, other_form].into_iter().any(|form| self.opens(names, form, port, self.transport))
    }

    pub fn port(&self) -> Option<u16> {
        self.port
    }

    pub(crate) fn covers_name(&self, name: &Name) -> bool {
        match &self.subject {
            Subject::Name(own) => own == name,
            Subject::Below(parent) => name.is_below(parent.as_str()),
            Subject::Host | Subject::Range(_) => false,
        }
    }

    pub(crate) fn covers_address(&self, address: IpAddr) -> bool {
        match &self.subject {
            Subject::Host => is_loopback(address),
            // Whoever opens 0.0.0.0/0 means networks, not the services on their own loopback.
            Subject::Range(range) if is_loopback(address) && !range.network().is_loopback() => false,
            Subject::Range(range) => range.contains(&address.to_canonical()),
            Subject::Name(_) | Subject::Below(_) => false,
        }
    }
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        parse(text).map_err(|why| RuleError { text: text.into(), why })
    }
}

fn parse(text: &str) -> Result<Rule, &'static str> {
    if text.contains("://") {
        return Err("it is a URL; give only its host and port");
    }
    let (text, transport) =
        text.strip_suffix("/udp").map_or((text, Transport::Tcp), |rest| (rest, Transport::Udp));
    let (subject, port) = split_port(text)?;
    let port = port.map(parse_port).transpose()?;
    let subject = parse_subject(subject)?;
    if subject == Subject::Host && port.is_none() {
        return Err("the host is opened one port at a time");
    }
    if transport == Transport::Udp && port.is_none() {
        return Err("UDP is opened one port at a time, as in time.example.com:123/udp");
    }
    Ok(Rule { subject, port, transport })
}

fn split_port(text: &str) -> Result<(&str, Option<&str>), &'static str> {
    if let Some(bracketed) = text.strip_prefix('[') {
        return match bracketed.split_once(']').filter(|(inside, _)| inside.contains(':')) {
            Some((inside, "")) => Ok((inside, None)),
            Some((inside, rest)) if rest.starts_with(':') => Ok((inside, Some(&rest[1..]))),
            _ => Err("brackets hold an IPv6 address or range"),
        };
    }
    Ok(match text.split_once(':') {
        Some((subject, port)) if !port.contains(':') => (subject, Some(port)),
        _ => (text, None),
    })
}

fn parse_port(text: &str) -> Result<u16, &'static str> {
    let port = text.parse().ok().filter(|port| *port != 0 && !text.starts_with('+'));
    port.ok_or("a port is a number from 1 to 65535")
}

fn parse_subject(text: &str) -> Result<Subject, &'static str> {
    let name = |text: &str| text.parse::<Name>().map_err(|error: NameError| error.why);
    if let Ok(address) = text.parse::<IpAddr>() {
        return Ok(Subject::Range(address.to_canonical().into()));
    }
    if text.contains(['/', ':']) {
        return parse_range(text).map(Subject::Range).ok_or("it is neither an address nor a range");
    }
    if let Some(parent) = text.strip_prefix("*.") {
        return name(parent).map(Subject::Below);
    }
    let name = name(text)?;
    let is_host = name.means_the_host() || matches!(name.as_str(), "host" | "localhost");
    Ok(if is_host { Subject::Host } else { Subject::Name(name) })
}

fn parse_range(text: &str) -> Option<IpNet> {
    let (address, prefix) = text.split_once('/')?;
    let range = IpNet::new(address.parse().ok()?, prefix.parse().ok()?).ok()?.trunc();
    // Addresses are compared in their IPv4 form, so a range of mapped ones must take it too.
    let network = range.network().to_canonical();
    let dropped_bits = if network == range.network() { 0 } else { 96 };
    IpNet::new(network, range.prefix_len().checked_sub(dropped_bits)?).ok()
}

impl Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = match &self.subject {
            Subject::Host => "host".into(),
            Subject::Name(name) => name.to_string(),
            Subject::Below(parent) => format!("*.{parent}"),
            Subject::Range(range) if range.prefix_len() == range.max_prefix_len() => range.addr().to_string(),
            Subject::Range(range) => range.to_string(),
        };
        let udp = if self.transport == Transport::Udp { "/udp" } else { "" };
        match self.port {
            Some(port) if subject.contains(':') => write!(out, "[{subject}]:{port}{udp}"),
            Some(port) => write!(out, "{subject}:{port}{udp}"),
            None => out.write_str(&subject),
        }
    }
}

impl TryFrom<String> for Rule {
    type Error = RuleError;

    fn try_from(text: String) -> Result<Self, RuleError> {
        text.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.to_string()
    }
}
