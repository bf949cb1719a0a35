//! What `lbox status` shows, on the host and in the box.
//!
//! The box reads all of it, so it names no path, address or value of the host's beyond the rules.

mod socket;
mod text;

use std::path::Path;
use std::time::{Duration, SystemTime};

use lbox_base::Result;
use lbox_net::{Mode, Policy, Refusal, Rule};
use lbox_supervisor::gateway;
use serde::{Deserialize, Serialize};

pub use self::socket::{ask_host, serve};
use crate::context::Context;
use crate::output;
use crate::secrets::Store;

/// What "just refused" means.
const RECENT: Duration = Duration::from_secs(15 * 60);
const MAX_REFUSALS: usize = 20;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    name: String,
    running: bool,
    mode: Mode,
    allow: Vec<Rule>,
    deny: Vec<Rule>,
    host_loopback: bool,
    /// The names that the user mapped to addresses.
    hosts: Vec<String>,
    secrets: Vec<SecretUse>,
    /// The latest first.
    refused: Vec<Refused>,
}

#[derive(Debug, Serialize, Deserialize)]
struct SecretUse {
    name: String,
    hosts: Vec<Rule>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Refused {
    destination: String,
    reason: String,
    seconds_ago: u64,
    /// What the user can run on the host to open it.
    command: Option<String>,
}

impl Status {
    pub fn of_stopped(context: &Context, name: &str, project: &Path, policy: Policy) -> Result<Self> {
        let secrets = Store::in_force(&context.dirs, project)?.into_iter();
        Ok(Self {
            name: name.into(),
            running: false,
            mode: policy.mode,
            allow: [policy.allow, policy.allow_public].concat(),
            deny: policy.deny,
            host_loopback: policy.host_loopback,
            hosts: policy.hosts.keys().map(ToString::to_string).collect(),
            secrets: secrets.map(|(name, entry)| SecretUse { name, hosts: entry.hosts }).collect(),
            refused: Vec::new(),
        })
    }

    /// What the gateway enforces, which an edit to the settings does not change by itself.
    pub fn of_running(context: &Context, name: &str, project: &Path) -> Result<Self> {
        let gateway = gateway::connect(&context.box_dir(project))?;
        let refusals = gateway.refusals(SystemTime::now() - RECENT)?;
        let refused = refusals.into_iter().rev().take(MAX_REFUSALS).map(Refused::from).collect();
        Ok(Self { running: true, refused, ..Self::of_stopped(context, name, project, gateway.policy()?)? })
    }

    pub fn print(&self, json: bool) -> Result<()> {
        if json { output::json(self) } else { output::line(self.lines().join("\n")) }
    }
}

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        Self {
            command: refusal.command(),
            seconds_ago: refusal.at.elapsed().unwrap_or_default().as_secs(),
            destination: refusal.destination,
            reason: refusal.reason,
        }
    }
}
