//! Forwarded ports, published ports and their attributes.

use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::InvalidValue;

/// An entry of `forwardPorts`: `3000` or `"db:5432"`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ForwardPort {
    /// As the container sees it. `None` is the container itself, also written `localhost`.
    pub host: Option<String>,
    pub port: u16,
}

impl FromStr for ForwardPort {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let (host, port) = text.split_once(':').unwrap_or(("localhost", text));
        let is_name =
            !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let port = number(port).filter(|_| is_name).ok_or_else(|| {
            InvalidValue::new(text, "a port", "write a number up to 65535, or a host and a port: `db:5432`")
        })?;
        Ok(Self { host: (!matches!(host, "localhost" | "127.0.0.1")).then(|| host.to_owned()), port })
    }
}

/// An entry of `appPort`, or the value of Docker's `--publish`: `[[ADDRESS:]HOST:]CONTAINER[/PROTOCOL]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PublishedPort {
    /// `None` where none is given, which to Docker means every address.
    pub host_address: Option<IpAddr>,
    /// `None` takes any free port. As many as `container_ports`, or a choice for a single one.
    pub host_ports: Option<RangeInclusive<u16>>,
    pub container_ports: RangeInclusive<u16>,
    pub transport: Transport,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Tcp,
    Udp,
    Sctp,
}

impl PublishedPort {
    /// What a bare number in `appPort` means: the same port on the host's loopback.
    pub fn on_loopback(port: u16) -> Self {
        Self {
            host_address: Some(Ipv4Addr::LOCALHOST.into()),
            host_ports: Some(port..=port),
            container_ports: port..=port,
            transport: Transport::Tcp,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let (mapping, transport) = text.split_once('/').unwrap_or((text, "tcp"));
        let transport = match transport.to_ascii_lowercase().as_str() {
            "tcp" => Transport::Tcp,
            "udp" => Transport::Udp,
            "sctp" => Transport::Sctp,
            _ => return None,
        };
        let mut parts = mapping.rsplitn(3, ':');
        let container_ports = range(parts.next()?).filter(|ports| *ports.start() > 0)?;
        let host_ports = match parts.next() {
            None | Some("" | "0") => None,
            Some(ports) => Some(range(ports)?),
        };
        let host_address = match parts.next() {
            None | Some("") => None,
            Some(address) => Some(address.trim_start_matches('[').trim_end_matches(']').parse().ok()?),
        };
        let pairs_up = |host: &RangeInclusive<u16>| [1, host.len()].contains(&container_ports.len());
        let valid = host_ports.as_ref().is_none_or(pairs_up);
        valid.then_some(Self { host_address, host_ports, container_ports, transport })
    }
}

impl FromStr for PublishedPort {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let hint = "write `8080`, `8080:80` or `127.0.0.1:8080:80`; two ranges must be equally long";
        Self::parse(text).ok_or_else(|| InvalidValue::new(text, "a port to publish", hint))
    }
}

/// A key of `portsAttributes`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum PortSelector {
    Port(ForwardPort),
    Range(RangeInclusive<u16>),
    /// A JavaScript regular expression, for the command line of the process that listens.
    Pattern(String),
}

impl From<&str> for PortSelector {
    fn from(key: &str) -> Self {
        // Files in use write "all the rest" with an end far above the last port.
        let open_range = || {
            let (start, end) = key.split_once('-')?;
            Some(number(start)?..=u16::try_from(number::<u64>(end)?).unwrap_or(u16::MAX))
        };
        let port = key.parse().ok().map(Self::Port);
        port.or_else(|| open_range().map(Self::Range)).unwrap_or_else(|| Self::Pattern(key.to_owned()))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PortAttributes {
    pub label: Option<String>,
    pub protocol: Option<PortProtocol>,
    pub on_auto_forward: OnAutoForward,
    pub require_local_port: bool,
    pub elevate_if_needed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PortProtocol {
    Http,
    Https,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnAutoForward {
    #[default]
    Notify,
    OpenBrowser,
    OpenBrowserOnce,
    OpenPreview,
    Silent,
    Ignore,
}

/// Digits only: `str::parse` would also take a sign.
fn number<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn range(text: &str) -> Option<RangeInclusive<u16>> {
    let (start, end) = text.split_once('-').unwrap_or((text, text));
    Some(number(start)?..=number(end)?).filter(|ports| !ports.is_empty())
}
