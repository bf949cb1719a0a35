//! `lbox status`, the one command that also works inside a box.

use clap::Args;
use lbox_base::Result;
use lbox_supervisor::gateway;

use crate::context::Context;
use crate::{start, status};

/// Show what the box may reach, and what it was just refused; this also works inside the box
#[derive(Debug, Args)]
pub struct Status {
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn run(&self, context: &Context) -> Result<()> {
        let (dir, record) = context.nearest_box()?;
        let (name, folder) = (&record.name, &record.project.folder);
        let status = if dir.has_supervisor() {
            status::Status::of_running(context, name, folder)?
        } else {
            let policy = gateway::policy(&start::next_plan(context, &record)?.network)?;
            status::Status::of_stopped(context, name, folder, policy)?
        };
        status.print(self.json)
    }

    pub fn run_in_box(&self) -> Result<()> {
        status::ask_host()?.print(self.json)
    }
}
