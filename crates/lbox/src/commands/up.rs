//! `lbox up`, and what `open` and `rebuild` share with it.

use std::path::PathBuf;
use std::time::SystemTime;

use clap::Args;
use lbox_base::Result;
use lbox_base::text::one_line;
use lbox_plan::Stage;
use serde_json::{Value, json};

use crate::context::{self, Context};
use crate::output;
use crate::process::Remote;
use crate::start::{GrantFlags, ProjectFlags, Starter, lifecycle};

/// Create or start the project's box
#[derive(Debug, Args)]
pub struct Up {
    #[command(flatten)]
    pub start: Start,
}

#[derive(Debug, Args)]
pub struct Start {
    /// The project's folder [default: the nearest that has a box or a configuration]
    pub dir: Option<PathBuf>,
    #[command(flatten)]
    pub project: ProjectFlags,
    #[command(flatten)]
    pub grants: GrantFlags,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

impl Up {
    pub fn run(&self, context: &Context) -> Result<()> {
        let starter = self.start.starter(context)?;
        let remote = starter.up(&self.start.project, self.start.grants)?;
        self.start.finish(remote)
    }
}

impl Start {
    pub fn starter<'a>(&self, context: &'a Context) -> Result<Starter<'a>> {
        if let Some(dir) = &self.dir {
            return Starter::new(context, context::folder(&context.here.join(dir))?);
        }
        let folder = context.project_folder()?;
        if folder != context.here && context::has_config(&context.here) {
            output::notice(format!(
                "using the box of {}, which can write this folder's configuration; if you trust that, `lbox up .` \
                 makes a box from it",
                folder.display()
            ));
        }
        Starter::new(context, folder)
    }

    /// Runs the lifecycle commands, and reports the box.
    pub fn finish(&self, mut remote: Remote) -> Result<()> {
        let since = SystemTime::now();
        lifecycle::run_through(&mut remote, Stage::PostStart)
            .inspect_err(|_| remote.explain_failure(since))
            .inspect_err(|_| tell_service_troubles(&remote))?;
        let summary = summarize(&remote)?;
        if self.json { output::json(&summary) } else { Ok(()) }
    }
}

/// Says that the box runs, and gives the same as JSON.
pub fn summarize(remote: &Remote) -> Result<Value> {
    tell_service_troubles(remote);
    let (user, folder) = (remote.description.account.label(), &remote.plan().workspace_folder);
    output::step(one_line(&format!("Box {} is running, as {user} in {folder}", remote.record.name)));
    let forwards = remote.running.gateway()?.status()?.forwards;
    let mut ports = Vec::new();
    for port in forwards {
        let label = port.label.as_deref().map(|label| format!(" ({})", one_line(label)));
        output::step(format!("Port {}{} is at {}", port.name(), label.unwrap_or_default(), port.address));
        ports.push(json!({ "port": port.box_port, "service": port.service, "address": port.address, "label": port.label }));
    }
    Ok(
        json!({ "name": remote.record.name, "remoteUser": user, "remoteWorkspaceFolder": folder, "ports": ports }),
    )
}

/// Done last, since a service that nothing waits for may fail at any time.
fn tell_service_troubles(remote: &Remote) {
    if remote.plan().compose.is_some() {
        remote.running.service_troubles().iter().flatten().for_each(output::advice);
    }
}
