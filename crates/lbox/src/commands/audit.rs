//! `lbox audit`.

use clap::Args;
use lbox_base::Result;

use crate::context::Context;
use crate::{agent, output};

/// Show what the box has asked to have signed, and your answers
#[derive(Debug, Args)]
pub struct Audit {
    /// A name from `lbox ls` [default: this folder's box]
    pub name: Option<String>,
    /// Show the record of the agent's socket on the host instead
    #[arg(long, conflicts_with = "name")]
    pub host: bool,
    /// Print one JSON object for each event
    #[arg(long)]
    json: bool,
}

impl Audit {
    pub fn run(&self, context: &Context) -> Result<()> {
        let path = if self.host {
            agent::places(context).host_audit()
        } else {
            context.chosen_box(self.name.as_deref())?.0.audit()
        };
        let entries = lbox_audit::read(&path)?;
        if entries.is_empty() && !self.json {
            output::step("Nothing has been recorded yet");
        }
        entries
            .iter()
            .try_for_each(|entry| output::line(if self.json { entry.to_json() } else { entry.to_string() }))
    }
}
