//! How the services are doing, as the CLI hears it.

use std::fmt::{self, Display};

use lbox_base::Result;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ServiceStatus {
    pub name: String,
    pub state: ServiceState,
    pub restarts: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ServiceState {
    /// For the services that it depends on.
    Waiting,
    /// Without a health check it has no health.
    Running {
        health: Option<Health>,
    },
    Restarting,
    Exited {
        status: u8,
    },
    /// It could not be started. `why` may quote the service.
    Failed {
        why: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Health {
    Starting,
    Healthy,
    Unhealthy,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The dev container comes first.
    pub services: Vec<ServiceStatus>,
    /// How the start went, once that is known.
    pub outcome: Option<Result<()>>,
}

impl Display for ServiceState {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting => out.write_str("waiting"),
            Self::Running { health: None } => out.write_str("running"),
            Self::Running { health: Some(Health::Starting) } => out.write_str("starting"),
            Self::Running { health: Some(Health::Healthy) } => out.write_str("healthy"),
            Self::Running { health: Some(Health::Unhealthy) } => out.write_str("unhealthy"),
            Self::Restarting => out.write_str("restarting"),
            Self::Exited { status } => write!(out, "exited ({status})"),
            Self::Failed { .. } => out.write_str("failed"),
        }
    }
}
