//! `lbox build`.

use clap::Args;
use indicatif::HumanBytes;
use lbox_base::Result;
use lbox_image::Reference;
use lbox_plan::Project;
use serde_json::json;

use super::up::Start;
use crate::build::BuildFlags;
use crate::context::Context;
use crate::start::read_project;
use crate::{images, output};

/// Build the project's image from its Dockerfile and Features, without making a box
///
/// The image has the configuration in its devcontainer.metadata label, so it can serve as a prebuild.
/// A Compose project's other services are built too, but only the dev container's image is tagged and pushed.
#[derive(Debug, Args)]
pub struct Build {
    #[command(flatten)]
    pub start: Start,
    #[command(flatten)]
    flags: BuildFlags,
    /// Keep the image under this name
    #[arg(long, value_name = "REF")]
    tag: Option<Reference>,
    /// Publish the image to a registry under this name; may be repeated
    #[arg(long, value_name = "REF")]
    push: Vec<Reference>,
}

impl Build {
    pub fn run(&self, context: &Context) -> Result<()> {
        let starter = self.start.starter(context)?;
        // The box's --net binds this build too. Its --image is no part of the project.
        let kept = starter.record.as_ref().map(|record| Project { image: None, ..record.project.clone() });
        let project = read_project(&starter.folder, &self.start.project, kept.as_ref())?;
        let _lease = context.lease()?;
        let name = self.tag.as_ref().or(self.push.first());
        let image = starter.build_alone(project, self.start.grants, self.flags, name.cloned())?;
        let shown = name.map_or_else(|| image.id.chars().take(12).collect(), Reference::short);
        output::step(format!("Built {shown} ({})", HumanBytes(image.size)));

        let mut pushed = Vec::new();
        for reference in &self.push {
            let digest = images::push(context, &image, reference)?;
            pushed.push(json!({ "reference": reference.short(), "digest": digest.to_string() }));
        }
        if !self.start.json {
            return Ok(());
        }
        let mut summary = super::images::as_json(&image);
        summary["pushed"] = pushed.into();
        output::json(&summary)
    }
}
