//! What a box's root filesystem is made from.

use std::collections::BTreeMap;

use lbox_base::{Report, Result};
use lbox_image::{Healthcheck, Image, Reference};
use lbox_plan::{HOST_IMAGE, Host, ImageFacts, ImageHealthCheck};
use lbox_supervisor::boxes::{PinnedImage, Record};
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
    /// Those of a Compose project's other services.
    pub siblings: BTreeMap<String, Base>,
}

impl Base {
    /// No reference stands for the host image.
    pub fn get(context: &Context, host: &Host, reference: Option<&Reference>) -> Result<Self> {
        reference.map_or_else(|| Self::of_host(host), |name| Self::of_name(context, name, false))
    }

    pub fn of_name(context: &Context, reference: &Reference, must_pull: bool) -> Result<Self> {
        let get = if must_pull { images::pull } else { images::find_or_pull };
        Ok(Self::of_image(reference.short(), get(context, reference)?))
    }

    /// The very images that the box was made from, whatever their names lead to now.
    pub fn of_record(context: &Context, host: &Host, record: &Record) -> Result<Self> {
        let mut base = match &record.image_id {
            Some(id) => Self::of_pinned(context, "the box", &record.image, id)?,
            None => Self::of_host(host)?,
        };
        for (service, PinnedImage { name, id }) in &record.service_images {
            base.add_sibling(service, Self::of_pinned(context, &format!("the service {service}"), name, id)?);
        }
        Ok(base)
    }

    pub fn of_built(image: Image) -> Self {
        Self::of_image(format!("{BUILT}{:.12}", image.id), image)
    }

    pub fn add_sibling(&mut self, service: &str, sibling: Self) {
        self.facts.services.insert(service.into(), sibling.facts.clone());
        self.siblings.insert(service.into(), sibling);
    }

    pub fn id(&self) -> Option<String> {
        match &self.root {
            RootSource::Image { id, .. } => Some(id.clone()),
            RootSource::Host { .. } => None,
        }
    }

    pub fn pinned_siblings(&self) -> BTreeMap<String, PinnedImage> {
        let pin = |base: &Self| Some(PinnedImage { name: base.name.clone(), id: base.id()? });
        self.siblings.iter().filter_map(|(service, base)| Some((service.clone(), pin(base)?))).collect()
    }

    fn of_pinned(context: &Context, owner: &str, name: &str, id: &str) -> Result<Self> {
        let image = context.store().get(id)?.ok_or_else(|| {
            let report = Report::new(format!("{owner}'s image, {name}, is no longer in the store"));
            if name.starts_with(BUILT) {
                return report.or_hint("`lbox rebuild` builds it again");
            }
            report.or_hint(format!(
                "`lbox pull {name}` restores it unless that name has moved on; else `lbox rebuild`"
            ))
        })?;
        Ok(Self::of_image(name.into(), image))
    }

    fn of_host(host: &Host) -> Result<Self> {
        Ok(Self {
            name: HOST_IMAGE.into(),
            facts: host_image::facts(host)?,
            root: RootSource::Host { user: host.user.clone() },
            siblings: BTreeMap::new(),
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
            health_check: config.healthcheck.map(health_check),
            stop_signal: config.stop_signal.unwrap_or_default(),
            services: BTreeMap::new(),
        };
        Self { name, facts, root: RootSource::Image { id, layers }, siblings: BTreeMap::new() }
    }
}

fn health_check(check: Healthcheck) -> ImageHealthCheck {
    ImageHealthCheck {
        test: check.test,
        interval: check.interval.unwrap_or_default(),
        timeout: check.timeout.unwrap_or_default(),
        start_period: check.start_period.unwrap_or_default(),
        start_interval: check.start_interval.unwrap_or_default(),
        retries: check.retries.unwrap_or_default(),
    }
}
