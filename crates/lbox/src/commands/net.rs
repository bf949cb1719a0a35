//! `lbox net`.

use clap::Subcommand;
use lbox_base::{Report, Result};
use lbox_net::Rule;
use lbox_plan::Settings;

use crate::context::Context;
use crate::{output, start};

/// Decide what the box may reach
#[derive(Debug, Subcommand)]
pub enum Net {
    /// Open a destination that is closed by default, at once and from now on
    Allow {
        /// A name, *.name, an address or a range, each with an optional :PORT; or host:PORT for a
        /// port on the host's loopback
        #[arg(value_name = "RULE", required = true)]
        rules: Vec<String>,
        /// For every project, not only this one
        #[arg(long)]
        global: bool,
        /// Take the rule away again
        #[arg(long)]
        remove: bool,
    },
}

impl Net {
    pub fn run(&self, context: &Context) -> Result<()> {
        let Self::Allow { rules, global, remove } = self;
        let rules = rules.iter().map(|rule| rule.parse()).collect::<Result<Vec<Rule>, _>>()?;
        let folder = if *global { None } else { Some(context.project_folder()?) };
        let scope = folder.as_ref().map_or("every project".into(), |folder| folder.display().to_string());

        let edit = if *remove { Settings::disallow } else { Settings::allow };
        let edited = rules.iter().try_for_each(|rule| {
            match (remove, edit(&context.dirs, &context.user.home, folder.as_deref(), &rule.to_string())?) {
                (false, _) => output::step(format!("Allowed {rule} for {scope}")),
                (true, true) => output::step(format!("No longer allowed {rule} for {scope}")),
                (true, false) => {
                    let report = Report::new(format!("your settings have no rule {rule} for {scope}"));
                    return Err(report.or_hint(
                        "a rule for every project needs --global; `lbox trust` revokes a project's own",
                    ));
                }
            }
            Ok(())
        });
        for (dir, record) in context.boxes()? {
            if folder.as_ref().is_none_or(|folder| *folder == record.project.folder) {
                start::refresh_network(context, &dir, &record)?;
            }
        }
        edited
    }
}
