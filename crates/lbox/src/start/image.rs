//! What a box's root filesystem is made from.

use lbox_base::{Report, Result};
use lbox_image::{Image, Reference};
use lbox_plan::{HOST_IMAGE, Host, ImageFacts};
use lbox_supervisor::boxes::Record;
use lbox_supervisor::{RootSource, host_image};

use crate::context::Context;
use crate::images;

/// An image built for a box has no name in the store, where another project could ask for it.
/// It is shown as this and the start of its id.
const BUILT: &str = "lbox-built:";

#[derive(Debug)]
pub struct Base {
    pub name: String,
    pub facts: ImageFacts,
    pub root: RootSource,
}

impl Base {
    /// No reference stands for the host image.
    pub fn get(context: &Context, host: &Host, reference: Option<&Reference>) -> Result<Self> {
        match reference {
            Some(reference) => {
                Ok(Self::of_image(reference.short(), images::find_or_pull(context, reference)?))
            }
            None => Self::of_host(host),
        }
    }

    /// The very image that the box was made from, whatever its name leads to now.
    pub fn of_record(context: &Context, host: &Host, record: &Record) -> Result<Self> {
        let Some(id) = &record.image_id else { return Self::of_host(host) };
        let image = context.store().get(id)?.ok_or_else(|| {
            let name = &record.image;
            let report = Report::new(format!("the box's image, {name}, is no longer in the store"));
            if name.starts_with(BUILT) {
                return report.or_hint("`lbox rebuild` builds it again");
            }
            report.or_hint(format!(
                "`lbox pull {name}` restores it unless that name has moved on; else `lbox rebuild`"
            ))
        })?;
        Ok(Self::of_image(record.image.clone(), image))
    }

    pub fn of_built(image: Image) -> Self {
        Self::of_image(format!("{BUILT}{:.12}", image.id), image)
    }

    pub fn id(&self) -> Option<String> {
        match &self.root {
            RootSource::Image { id, .. } => Some(id.clone()),
            RootSource::Host { .. } => None,
        }
    }

    fn of_host(host: &Host) -> Result<Self> {
        Ok(Self {
            name: HOST_IMAGE.into(),
            facts: host_image::facts(host)?,
            root: RootSource::Host { user: host.user.clone() },
        })
    }

    fn of_image(name: String, Image { id, layers, config, .. }: Image) -> Self {
        let facts = ImageFacts {
            user: config.user.unwrap_or_default(),
            env: config.env,
            entrypoint: config.entrypoint,
            cmd: config.cmd,
            working_dir: config.working_dir.unwrap_or_default(),
            labels: config.labels,
            volumes: config.volumes,
        };
        Self { name, facts, root: RootSource::Image { id, layers } }
    }
}
