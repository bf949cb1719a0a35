//! The server that a client means, and whether a secret is for it.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr};

use super::Secret;
use crate::{Name, Rule};

const HTTPS_PORT: u16 = 443;

#[derive(Debug, Clone)]
pub struct Site {
    pub host: Host,
    pub port: u16,
}

#[derive(Debug, Clone)]
pub enum Host {
    Name(Name),
    /// What was dialled, by a client that named no server.
    Address(IpAddr),
}

impl Site {
    pub fn may_have(&self, secret: &Secret) -> bool {
        secret.hosts.iter().filter(|rule| port_of(rule) == self.port).any(|rule| match &self.host {
            Host::Name(name) if name.means_the_host() => rule.covers_address(Ipv4Addr::LOCALHOST.into()),
            Host::Name(name) => rule.covers_name(name),
            Host::Address(address) => rule.covers_address(*address),
        })
    }

    /// Whether a `Host` header or an `:authority` means this site.
    pub fn is_called(&self, authority: &str) -> bool {
        let host = authority.strip_suffix(&format!(":{}", self.port)).unwrap_or(authority);
        host.strip_suffix('.').unwrap_or(host).eq_ignore_ascii_case(&self.host.to_string())
    }
}

pub fn port_of(rule: &Rule) -> u16 {
    rule.port().unwrap_or(HTTPS_PORT)
}

impl Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(out),
            Self::Address(address) => address.fmt(out),
        }
    }
}

impl Display for Site {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}
