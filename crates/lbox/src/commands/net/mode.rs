//! `lbox net mode`.

use clap::Args;
use lbox_base::Result;
use lbox_plan::NetMode;

use super::scope::Scope;
use crate::context::Context;
use crate::{output, start};

/// Change the mode, at once and from now on
#[derive(Debug, Args)]
pub struct Mode {
    mode: start::Mode,
    /// For every project that has no mode of its own
    #[arg(long)]
    global: bool,
}

impl Mode {
    pub fn run(&self, context: &Context) -> Result<()> {
        let (scope, mode) = (Scope::new(context, self.global)?, NetMode::from(self.mode));
        scope.set_mode(mode)?;
        output::step(format!("The mode is {} for {scope}", mode.name()));
        scope.apply()?;
        for (_, record) in scope.boxes()? {
            // A stopped box that cannot be planned says so when it starts.
            let Ok(plan) = start::next_plan(context, &record) else { continue };
            if plan.network.mode != mode {
                let why = match record.project.net {
                    Some(_) => "it was started with --net",
                    None => "its project has a mode of its own",
                };
                output::notice(format!(
                    "the box {} is in mode {}: {why}; `lbox up --net {}` outranks that",
                    record.name,
                    plan.network.mode.name(),
                    mode.name()
                ));
            }
        }
        Ok(())
    }
}
