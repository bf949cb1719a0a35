//! Forwarded ports, as the gateway's callers see them.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use serde::{Deserialize, Serialize};

pub const LOW_PORT_ADVICE: &str = "Linux keeps the ports below 1024 for root, which lbox never asks for; \
    `sudo sysctl net.ipv4.ip_unprivileged_port_start=80` opens those from 80 up to every user";
pub(crate) const NEEDS_ROOT: &str = "needs root";

/// A port of the box to publish on the host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forward {
    /// The Compose service that has the port, unless it is the dev container's.
    #[serde(default)]
    pub service: Option<String>,
    pub box_port: u16,
    pub host_address: IpAddr,
    /// Zero takes any free port.
    pub host_port: u16,
    /// Fail, rather than move, when `host_port` cannot be had.
    pub required: bool,
    pub label: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forwarded {
    /// The Compose service that has the port, unless it is the dev container's.
    #[serde(default)]
    pub service: Option<String>,
    pub box_port: u16,
    /// Where the host listens.
    pub address: SocketAddr,
    pub label: Option<String>,
    /// Why the port is not the one that was asked for.
    pub moved: Option<String>,
    #[serde(default)]
    pub origin: Origin,
    #[serde(default)]
    pub is_https: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// By the configuration.
    #[default]
    Declared,
    /// By the user, while the box runs.
    Added,
    /// Something listens there.
    Auto,
}

/// A port on which something listens, and which is not forwarded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unforwarded {
    pub box_port: u16,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortList {
    pub forwards: Vec<Forwarded>,
    pub closed: Vec<Unforwarded>,
}

/// What the gateway has for the user.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Announcement {
    Note(String),
    Open {
        box_port: u16,
        url: String,
    },
    /// Connections to this name or address are held until [`crate::Client::answer`].
    Ask {
        host: String,
        port: u16,
    },
}

/// `5432`, or `db:5432`.
pub fn port_name(service: Option<&str>, port: u16) -> String {
    service.map_or_else(|| port.to_string(), |service| format!("{service}:{port}"))
}

impl Forwarded {
    pub fn name(&self) -> String {
        port_name(self.service.as_deref(), self.box_port)
    }

    /// The port, if it is the dev container's.
    pub fn own_port(&self) -> Option<u16> {
        self.service.is_none().then_some(self.box_port)
    }

    pub fn url(&self) -> String {
        let scheme = if self.is_https { "https" } else { "http" };
        if self.address.ip() == Ipv4Addr::LOCALHOST || self.address.ip().is_unspecified() {
            return format!("{scheme}://localhost:{}", self.address.port());
        }
        format!("{scheme}://{}", self.address)
    }

    /// Whether it moved for being below 1024.
    pub fn needed_root(&self) -> bool {
        self.moved.as_ref().is_some_and(|why| why.contains(NEEDS_ROOT))
    }
}

impl Display for Forwarded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = self.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
        write!(out, "port {}{label} is at {}", self.name(), self.url())?;
        self.moved.as_ref().map_or(Ok(()), |why| write!(out, " instead: {why}"))
    }
}

impl Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Declared => "declared",
            Self::Added => "added",
            Self::Auto => "auto",
        })
    }
}
