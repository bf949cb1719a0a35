//! What the planner is told about the machine and the image, so that it looks up nothing itself.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use lbox_base::{Dirs, Result};

use crate::{Env, Settings};

/// The user who starts the box.
#[derive(Debug, Clone)]
pub struct Host {
    pub home: PathBuf,
    /// The login name.
    pub user: String,
    pub dirs: Dirs,
    pub env: Env,
    /// Already merged for the project.
    pub settings: Settings,
    /// By the name of their variable.
    pub secrets: BTreeMap<String, ManagedSecret>,
    /// Where any of the user's boxes can write, or could. Slow, so called only for a path with a link in it.
    pub box_places: fn(&Dirs) -> Vec<PathBuf>,
    /// Whether a network rule asks for no more than the mode `open` gives. Fails if it is not a rule.
    pub is_public_rule: fn(&str) -> Result<bool>,
}

/// A secret that only the box's gateway has the value of.
#[derive(Debug, Clone)]
pub struct ManagedSecret {
    pub placeholder: String,
    /// The network rules that open its hosts.
    pub rules: Vec<String>,
}

impl Host {
    pub(crate) fn placeholder(&self, name: &str) -> Option<String> {
        self.secrets.get(name).map(|secret| secret.placeholder.clone())
    }

    /// `HOME` and `USER` have a value even where a service manager or `sudo` left them out.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        self.placeholder(name).or_else(|| self.env.get(name).cloned()).or_else(|| match name {
            "HOME" => self.home.to_str().map(Into::into),
            "USER" => Some(self.user.clone()),
            _ => None,
        })
    }
}

/// An image's configuration. Empty means not set.
#[derive(Debug, Clone, Default)]
pub struct ImageFacts {
    pub user: String,
    /// As `NAME=value`.
    pub env: Vec<String>,
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    pub working_dir: String,
    pub labels: BTreeMap<String, String>,
    pub volumes: Vec<String>,
    pub health_check: Option<ImageHealthCheck>,
    pub stop_signal: String,
    /// Beside a dev container's image: those of the other Compose services, by service.
    pub services: BTreeMap<String, ImageFacts>,
}

/// An image's `HEALTHCHECK`. Zero means not set.
#[derive(Debug, Clone, Default)]
pub struct ImageHealthCheck {
    /// Starts with `NONE`, `CMD` or `CMD-SHELL`.
    pub test: Vec<String>,
    pub interval: Duration,
    pub timeout: Duration,
    pub start_period: Duration,
    pub start_interval: Duration,
    pub retries: u32,
}
