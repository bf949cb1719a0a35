//! Finding out what `inspect` tells.

use lbox_base::{Report, Result};
use lbox_image::{Image, Reference};
use lbox_plan::{Decisions, HOST_IMAGE, ImageFacts, Plan};
use lbox_supervisor::boxes::Record;
use lbox_supervisor::host_image;
use serde_json::Value;

use super::call::Kind;
use super::container::{Container, SHORT_ID};
use super::metadata;
use super::shapes::{self, Details};
use crate::context::Context;
use crate::output;

pub fn inspect(context: &Context, kind: Option<Kind>, name: &str) -> Result<Value> {
    match (kind, Container::find(context, name)) {
        (Some(Kind::Image), _) => image(context, name),
        (_, Ok(found)) => container(context, &found),
        (Some(Kind::Container), Err(missing)) => Err(missing),
        (None, Err(missing)) => image(context, name).map_err(|_| missing),
    }
}

fn container(context: &Context, container: &Container) -> Result<Value> {
    let started = container.started();
    let details = match container.running()? {
        Some(running) => {
            let forwards = running.gateway()?.status()?.forwards;
            let ports = forwards.iter().map(|forward| (forward.box_port, forward.address)).collect();
            Details { plan: running.describe()?.plan, is_running: true, started, finished: None, ports }
        }
        None => {
            let plan = next_plan(context, &container.record)?;
            Details { plan, is_running: false, started, finished: container.finished(), ports: Vec::new() }
        }
    };
    let metadata = metadata::of(&details.plan);
    for what in metadata.left_out {
        output::notice(format!("the editor is not given {what}, which could act on the host"));
    }
    Ok(shapes::container(container, &details, metadata.label))
}

/// What a stopped box would start with. Callers keep what they learnt before they started it.
fn next_plan(context: &Context, record: &Record) -> Result<Plan> {
    let host = context.host(&record.project.folder)?;
    let facts = match &record.image_id {
        Some(id) => context.store().get(id)?.map(facts),
        None => Some(host_image::facts(&host)?),
    };
    let decisions = Decisions::load(&context.dirs, &record.project.folder)?;
    Ok(lbox_plan::plan(&record.project, facts.as_ref(), &host, &decisions)?.plan)
}

fn facts(Image { config, .. }: Image) -> ImageFacts {
    ImageFacts {
        user: config.user.unwrap_or_default(),
        env: config.env,
        entrypoint: config.entrypoint,
        cmd: config.cmd,
        working_dir: config.working_dir.unwrap_or_default(),
        labels: config.labels,
        volumes: config.volumes,
    }
}

fn image(context: &Context, name: &str) -> Result<Value> {
    if name == HOST_IMAGE {
        return Ok(shapes::host_image());
    }
    let (reference, id) = (name.parse::<Reference>().ok(), name.trim_start_matches("sha256:"));
    let is_wanted = |image: &&Image| {
        reference.as_ref().is_some_and(|reference| image.references.contains(reference))
            || (id.len() >= SHORT_ID && image.id.starts_with(id))
    };
    let missing = || Report::new(format!("No such image: {name}")).or_hint("`lbox images` lists your images");
    context.store().list()?.iter().find(is_wanted).map(shapes::image).ok_or_else(missing)
}
