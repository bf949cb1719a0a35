//! `lbox stop`.

use std::thread;
use std::time::Duration;

use clap::Args;
use lbox_base::Result;
use lbox_supervisor::Running;

use crate::context::Context;
use crate::{output, watched};

/// Stop the box; it keeps its files
#[derive(Debug, Args)]
pub struct Stop {
    /// A name from `lbox ls` [default: this folder's box]
    pub name: Option<String>,
}

impl Stop {
    pub fn run(&self, context: &Context) -> Result<()> {
        // It takes no lock, so that it can end a lifecycle command that hangs.
        let (dir, record) = context.chosen_box(self.name.as_deref())?;
        if record.service.is_some() && dir.has_supervisor() {
            output::step("Stopping the services");
        }
        let mut running = Running::find(&dir)?;
        // A box that is starting cannot be reached yet, nor one whose services are in their grace periods.
        while running.is_none() && dir.has_supervisor() {
            thread::sleep(Duration::from_millis(20));
            running = Running::find(&dir)?;
        }
        running.map_or(Ok(()), Running::stop)?;
        watched::tell(&dir);
        output::step(format!("Box {} is stopped", record.name));
        Ok(())
    }
}
