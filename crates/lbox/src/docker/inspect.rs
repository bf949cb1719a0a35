//! Finding out what `inspect` tells.

use lbox_base::{Report, Result};
use lbox_image::{Image, Reference};
use lbox_plan::HOST_IMAGE;
use serde_json::Value;

use super::call::Kind;
use super::container::{Container, SHORT_ID};
use super::metadata;
use super::shapes::{self, Details};
use crate::context::Context;
use crate::{output, start};

pub fn inspect(context: &Context, kind: Option<Kind>, name: &str) -> Result<Value> {
    match (kind, Container::find(context, name)) {
        (Some(Kind::Image), _) => image(context, name),
        (_, Ok(found)) => container(context, &found),
        (Some(Kind::Container), Err(missing)) => Err(missing),
        (None, Err(missing)) => image(context, name).map_err(|_| missing),
    }
}

fn container(context: &Context, container: &Container) -> Result<Value> {
    let started = container.dir.started();
    let details = match container.running()? {
        Some(running) => {
            let forwards = running.gateway()?.status()?.forwards;
            let ports = forwards.iter().filter_map(|it| Some((it.own_port()?, it.address))).collect();
            Details { plan: running.describe()?.plan, is_running: true, started, finished: None, ports }
        }
        None => {
            // Callers keep what they learnt before they started the box.
            let plan = start::next_plan(context, &container.record)?;
            Details { plan, is_running: false, started, finished: container.dir.stopped(), ports: Vec::new() }
        }
    };
    let metadata = metadata::of(&details.plan);
    for what in metadata.left_out {
        output::notice(format!("the editor is not given {what}, which could act on the host"));
    }
    Ok(shapes::container(container, &details, metadata.label))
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
