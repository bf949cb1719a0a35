//! `lbox config`.

use std::path::PathBuf;

use clap::Args;
use lbox_base::{Report, Result};
use lbox_supervisor::boxes::BoxDir;

use crate::context::{self, Context};
use crate::output;
use crate::start::{ProjectFlags, read_project};

/// Check the configuration, and show it with its variables filled in
#[derive(Debug, Args)]
pub struct Config {
    /// The project's folder
    pub dir: Option<PathBuf>,
    /// Use this devcontainer.json
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print `configuration` and `workspace` as one JSON object
    #[arg(long)]
    json: bool,
}

impl Config {
    pub fn run(&self, context: &Context) -> Result<()> {
        let folder = match &self.dir {
            Some(dir) => context::folder(&context.here.join(dir))?,
            None if context::has_config(&context.here) => context.here.clone(),
            None => context.project_folder()?,
        };
        // Of several configurations, the box's is the one in use. This command needs no box, though.
        let record = BoxDir::of(&context.dirs, &folder).record().ok().flatten();
        let flags = ProjectFlags { config: self.config.clone(), ..ProjectFlags::default() };
        let project = read_project(&folder, &flags, record.as_ref().map(|record| &record.project))?;
        let Some(file) = &project.config else {
            let report = Report::new(format!("{} has no devcontainer.json", folder.display()));
            return Err(report.or_hint("`lbox init` writes one; without one, `lbox up` uses the host image"));
        };

        let description = lbox_plan::describe(&project, &context.host(&folder)?)?;
        description.warnings.iter().for_each(output::notice);
        if self.json {
            return output::json(&description);
        }
        output::step(lbox_base::text::one_line(&format!("From {}:", file.path.display())));
        output::json(&description.configuration)
    }
}
