//! What a box can reach, and which of its ports the host gets.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub mode: NetMode,
    /// Rules as `lbox net allow` takes them.
    pub allow: Vec<String>,
    /// Rules that open public addresses only.
    #[serde(default)]
    pub allow_public: Vec<String>,
    /// These win over every other rule.
    #[serde(default)]
    pub deny: Vec<String>,
    /// Every port of the host's loopback is open, as `--network=host` expects.
    pub host_loopback: bool,
    /// Names that the user mapped to addresses. The gateway dials them wherever they point.
    pub personal_hosts: BTreeMap<String, IpAddr>,
    /// Lines for the box's `/etc/hosts`, which open nothing. `None` stands for the host.
    pub extra_hosts: Vec<(String, Option<IpAddr>)>,
    pub ports: Vec<Port>,
    /// For ports that start listening. The first that matches decides.
    #[serde(default)]
    pub port_rules: Vec<PortRule>,
}

/// From the loosest to the strictest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NetMode {
    #[default]
    Open,
    Ask,
    Allowlist,
    None,
}

impl NetMode {
    /// As settings and `--net` spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Ask => "ask",
            Self::Allowlist => "allowlist",
            Self::None => "none",
        }
    }
}

/// A TCP port of the box, offered on the host.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub box_port: u16,
    /// Loopback, unless more was granted.
    pub host_address: IpAddr,
    /// Zero takes any free port.
    pub host_port: u16,
    /// Fail, rather than move, when `host_port` is taken.
    pub required: bool,
    pub label: Option<String>,
}

/// An entry of `portsAttributes`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PortRule {
    pub key: PortKey,
    pub label: Option<String>,
    pub is_https: bool,
    /// Stay closed, rather than move, when the host's port is taken.
    pub required: bool,
    pub on_listen: OnListen,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum PortKey {
    Numbers(RangeInclusive<u16>),
    /// A regular expression, for the command line of the process that listens.
    Command(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum OnListen {
    Ignore,
    Silent,
    Notify,
    Open,
    OpenOnce,
}
