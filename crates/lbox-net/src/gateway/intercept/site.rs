//! The server that a client means, and whether a secret is for it.

use std::fmt::{self, Display};
use std::net::Ipv4Addr;

use super::Secret;
use crate::{Host, Rule};

const HTTPS_PORT: u16 = 443;

#[derive(Debug, Clone)]
pub struct Site {
    /// The address that was dialled, if the client named no server.
    pub host: Host,
    pub port: u16,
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

impl Display for Site {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}
