//! `lbox rebuild`.

use clap::Args;
use lbox_base::Result;
use lbox_plan::Project;

use super::up::Start;
use crate::build::BuildFlags;
use crate::context::Context;
use crate::output;
use crate::start::read_project;

/// Make the box anew from the configuration as it is now
///
/// The workspace, named volumes, the editor's data and the paths in `keep_home` survive, and so do the
/// changes and commits of review mode.
/// If the new box cannot start, the old one stays.
#[derive(Debug, Args)]
pub struct Rebuild {
    #[command(flatten)]
    pub start: Start,
    #[command(flatten)]
    build: BuildFlags,
    /// Forget the --image and --net that the box was made with
    #[arg(long)]
    forget_flags: bool,
}

impl Rebuild {
    pub fn run(&self, context: &Context) -> Result<()> {
        let starter = self.start.starter(context)?;
        let made_from = starter.record.as_ref().map(|record| &record.project);
        let kept = made_from
            .cloned()
            .map(|old| if self.forget_flags { Project { image: None, net: None, ..old } } else { old });
        let project = read_project(&starter.folder, &self.start.project, kept.as_ref())?;

        for change in made_from.map(|old| lbox_plan::changes(old, &project)).unwrap_or_default() {
            output::step(format!("Applying: {change}"));
        }
        if let (Some(image), None) = (&project.image, &self.start.project.image) {
            output::notice(format!("keeping --image {image}; --forget-flags drops it"));
        }
        self.start.finish(starter.create(project, self.start.grants, self.build)?)
    }
}
