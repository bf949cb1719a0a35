//! `lbox config`.

use std::path::PathBuf;

use clap::Args;
use lbox_base::text::one_line;
use lbox_base::{Report, Result};
use lbox_plan::{BuildOutline, ComposeOutline, Description, ServiceOutline};
use serde::Serialize;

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
    /// Print `configuration`, `workspace` and any `build` and `compose` as one JSON object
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
        let record = context.box_dir(&folder).record().ok().flatten();
        let flags = ProjectFlags { config: self.config.clone(), ..ProjectFlags::default() };
        let project = read_project(&folder, &flags, record.as_ref().map(|record| &record.project))?;
        let Some(file) = &project.config else {
            let report = Report::new(format!("{} has no devcontainer.json", folder.display()));
            return Err(report.or_hint("`lbox init` writes one; without one, `lbox up` uses the host image"));
        };

        let host = context.host(&folder)?;
        let description = lbox_plan::describe(&project, &host)?;
        let compose = lbox_plan::compose_outline(&project, &host)?;
        let is_unread = compose.as_ref().is_some_and(|compose| compose.services.is_empty());
        let (build, notices) =
            if is_unread { None } else { lbox_plan::build_outline(&project, &host)? }.unzip();
        description.warnings.iter().chain(notices.iter().flatten()).for_each(output::notice);
        compose.iter().flat_map(|compose| &compose.notices).for_each(output::notice);
        if self.json {
            return output::json(&Shown { description, build, compose });
        }
        output::step(one_line(&format!("From {}:", file.path.display())));
        output::json(&description.configuration)?;
        build.into_iter().for_each(show_build);
        compose.filter(|_| !is_unread).into_iter().for_each(show_services);
        Ok(())
    }
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    description: Description,
    #[serde(skip_serializing_if = "Option::is_none")]
    build: Option<BuildOutline>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compose: Option<ComposeOutline>,
}

fn show_services(compose: ComposeOutline) {
    output::step("The Compose services, the dev container first:");
    for ServiceOutline { name, image, build_context, .. } in compose.services {
        let source = build_context.map(|context| format!("built in {context}")).or(image);
        output::step(format!("  {name:10}  {}", one_line(&source.unwrap_or_default())));
    }
}

fn show_build(BuildOutline { dockerfile, context, target, features }: BuildOutline) {
    let text = |path: PathBuf| path.display().to_string();
    let parts = [("Dockerfile", dockerfile.map(text)), ("Context", context.map(text)), ("Target", target)];
    output::step("The build:");
    for (name, value) in parts.into_iter().chain(features.into_iter().map(|id| ("Feature", Some(id)))) {
        if let Some(value) = value {
            output::step(format!("  {name:10}  {}", one_line(&value)));
        }
    }
}
