//! The images of a Compose project's other services.

use lbox_base::Result;
use lbox_plan::{BuildPlan, Fingerprint, ImageFacts, ServiceImage};

use super::grants::Grants;
use super::image::Base;
use crate::build::{BuildFlags, Builder, Built};
use crate::output;

/// Pulls or builds each, and adds it to the dev container's. `inputs` gains what the builds were made from.
pub(super) fn add_images(
    builder: &Builder<'_>,
    grants: &Grants<'_>,
    base: &mut Base,
    inputs: &mut Vec<Fingerprint>,
) -> Result<()> {
    let mut pulled = Vec::new();
    for (service, image) in grants.service_images(&base.facts)? {
        let sibling = match image {
            ServiceImage::Registry(name) => {
                let must_pull = builder.flags.pull && !pulled.contains(&name);
                pulled.push(name.clone());
                let get = || Base::of_name(builder.context, &name.parse()?, must_pull);
                get().map_err(|report| report.during(format!("the service {service} has no image")))?
            }
            ServiceImage::Build(plan) => {
                let Built { image, inputs: mut own } = build(builder, &service, &plan)?;
                // Services often share a Dockerfile.
                own.retain(|input| !inputs.contains(input));
                inputs.extend(own);
                Base::of_built(image)
            }
        };
        base.add_sibling(&service, sibling);
    }
    Ok(())
}

/// For `lbox build`, which pulls only what a build needs.
pub(super) fn build_all(builder: &Builder<'_>, grants: &Grants<'_>, dev_image: &ImageFacts) -> Result<()> {
    for (service, image) in grants.service_images(dev_image)? {
        if let ServiceImage::Build(plan) = image {
            build(builder, &service, &plan)?;
        }
    }
    Ok(())
}

/// The name, the label and the lockfile are the dev container's alone.
fn build(builder: &Builder<'_>, service: &str, plan: &BuildPlan) -> Result<Built> {
    output::step(format!("Building the service {service}"));
    let flags =
        BuildFlags { no_lockfile: true, frozen_lockfile: false, update_lockfile: false, ..builder.flags };
    Builder { flags, name: None, metadata: Default::default(), ..*builder }
        .build(plan)
        .map_err(|report| report.during(format!("cannot build the service {service}")))
}
