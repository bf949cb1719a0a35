//! The part of a Plan that only a Compose project has.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Env, Kernel, MainCommand, Mount, Port};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Compose {
    /// The dev container. All else about it is in the Plan itself.
    pub own: Member,
    /// The other services that run, each after those that it depends on.
    pub siblings: Vec<Sibling>,
    /// One for each network namespace. The first is the dev container's.
    pub stations: Vec<Station>,
}

/// What every service has, the dev container included.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Safe as a file name, and to print.
    pub name: String,
    /// An index into [`Compose::stations`]. `network_mode: service:…` shares one.
    pub station: usize,
    pub depends_on: Vec<Dependency>,
    pub health_check: Option<HealthCheck>,
    pub restart: Restart,
    pub stop_signal: i32,
    pub stop_grace: Duration,
    /// Its command runs on a terminal.
    #[serde(default)]
    pub tty: bool,
    /// Its command's input never ends.
    #[serde(default)]
    pub stdin_open: bool,
}

/// A service that runs beside the dev container, in the same user namespace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sibling {
    pub member: Member,
    pub hostname: String,
    pub user: String,
    pub extra_groups: Vec<String>,
    pub env: Env,
    pub command: MainCommand,
    /// Parents before their children.
    pub mounts: Vec<Mount>,
    pub kernel: Kernel,
    /// Lines for its `/etc/hosts`, as in [`crate::Network::extra_hosts`].
    pub extra_hosts: Vec<(String, Option<std::net::IpAddr>)>,
}

/// A network namespace.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Station {
    /// For each network that it is on, the names that lead to it there.
    pub networks: BTreeMap<String, Vec<String>>,
    /// It has no way out: `network_mode: none`, or only `internal` networks.
    pub is_closed: bool,
    /// Offered on the host. The first station's are in [`crate::Network::ports`] instead.
    pub ports: Vec<Port>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    pub service: String,
    pub condition: Condition,
    /// Otherwise its failure is only a notice.
    pub required: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Condition {
    Started,
    Healthy,
    Completed,
}

/// The service's own, or else its image's, with Docker's defaults filled in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HealthCheck {
    pub argv: Vec<String>,
    pub interval: Duration,
    pub timeout: Duration,
    pub start_period: Duration,
    pub start_interval: Duration,
    pub retries: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Restart {
    Never,
    OnFailure {
        limit: Option<u32>,
    },
    /// `always` and `unless-stopped`.
    Always,
}
