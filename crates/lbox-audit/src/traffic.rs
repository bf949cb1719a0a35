//! Where a box's traffic went, and who sent it.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    Tcp,
    Udp,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Destination {
    /// The name that the box looked up, or else the address.
    pub host: String,
    pub port: u16,
    pub transport: Transport,
}

impl Destination {
    /// Reads `name:port` or `address:port`, with an optional `/udp`. Without a port, it is 0.
    pub fn parse(text: &str) -> Self {
        let (text, transport) =
            text.strip_suffix("/udp").map_or((text, Transport::Tcp), |text| (text, Transport::Udp));
        let split = text.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) = split.unwrap_or((text, 0));
        Self { host: host.trim_matches(['[', ']']).into(), port, transport }
    }
}

impl Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, transport } = self;
        let suffix = if *transport == Transport::Udp { "/udp" } else { "" };
        if host.contains(':') {
            write!(out, "[{host}]:{port}{suffix}")
        } else {
            write!(out, "{host}:{port}{suffix}")
        }
    }
}

/// The default is a box without Compose.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// Services that share a network namespace cannot be told apart, and are joined with commas.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub build: bool,
}

/// The end of a sentence, or nothing.
impl Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.service {
            _ if self.build => out.write_str(" from a build"),
            Some(service) => write!(out, " from {service}"),
            None => Ok(()),
        }
    }
}

/// A number of bytes, for people, in the units that every command uses.
#[derive(Debug, Clone, Copy)]
pub struct Bytes(pub u64);

impl Display for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1_u64 << 40, "TiB"), (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
        match units.into_iter().find(|(size, _)| self.0 >= *size) {
            Some((size, unit)) => write!(out, "{:.2} {unit}", self.0 as f64 / size as f64),
            None => write!(out, "{} B", self.0),
        }
    }
}
