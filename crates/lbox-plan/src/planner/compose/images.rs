//! Where each service's image comes from.

use std::collections::BTreeMap;

use devcontainer_schema::Build;
use lbox_base::{Report, Result};
use lbox_compose::model::{self, FileSource, Service};

use super::Stack;
use super::terms::extra_hosts;
use crate::error::Error;
use crate::planner::build::Wanted;
use crate::planner::build::options::{BuildOptions, SecretSource};
use crate::planner::image::is_whole;
use crate::planner::ledger::{Ledger, Phase};
use crate::{BuildPlan, Decisions, Host, ImageFacts, Project, values};

#[derive(Debug, Clone)]
pub enum ServiceImage {
    Registry(String),
    Build(Box<BuildPlan>),
}

/// Those of the dev container's siblings, by service. Empty without Compose.
/// The limits in the label of `dev_image` bind their builds.
pub fn service_images(
    project: &Project,
    dev_image: &ImageFacts,
    host: &Host,
    decisions: &Decisions,
) -> Result<BTreeMap<String, ServiceImage>> {
    let new_ledger = || Ledger::new(host, decisions, Phase::Start);
    let Some(stack) = Stack::load(project, &new_ledger())? else { return Ok(BTreeMap::new()) };
    let image = |service: &Service| {
        let ledger = new_ledger();
        if let Some(wanted) = wanted(service, &stack, project, &ledger)? {
            return Ok(ServiceImage::Build(Box::new(wanted.plan(
                project,
                Some(dev_image),
                ledger,
                decisions,
            )?)));
        }
        let reference = service.image.clone().unwrap_or_default();
        if !is_whole(&reference) {
            return Err(Error::invalid("image", &reference, "a whole name, and set its variables").into());
        }
        Ok(ServiceImage::Registry(reference))
    };
    let named = |service: &Service| {
        let in_service = |report: Report| report.during(format!("service {}", service.name));
        Ok((service.name.clone(), image(service).map_err(in_service)?))
    };
    stack.siblings.iter().map(named).collect()
}

/// Asks for all that the siblings' builds need.
pub(in crate::planner) fn ask_for_builds(project: &Project, ledger: &Ledger<'_>) -> Result<()> {
    let Some(stack) = Stack::load(project, ledger)? else { return Ok(()) };
    stack.siblings.iter().try_for_each(|service| {
        ledger.for_service(&service.name, || wanted(service, &stack, project, ledger).map(drop))
    })
}

/// A service may name, as its image, what another one builds.
fn wanted(
    service: &Service,
    stack: &Stack,
    project: &Project,
    ledger: &Ledger<'_>,
) -> Result<Option<Wanted>> {
    let namesakes = stack.services().filter(|other| other.image == service.image);
    let Some(build) = [service].into_iter().chain(namesakes).find_map(|it| it.build.as_ref()) else {
        return Ok(None);
    };
    Wanted::of_sibling(build_terms(build, stack, ledger)?, project, ledger).map(Some)
}

/// A service's `build` in the terms of `devcontainer.json`.
pub(in crate::planner) fn build_terms(
    build: &model::Build,
    stack: &Stack,
    ledger: &Ledger<'_>,
) -> Result<(Build, BuildOptions), Error> {
    let context = &build.context;
    if !context.starts_with(['/', '~']) {
        return Err(Error::invalid("build context", context, "a folder; clone the repository first"));
    }
    let mut options = BuildOptions {
        inline: build.dockerfile_inline.clone(),
        labels: build.labels.clone(),
        contexts: build.additional_contexts.clone(),
        network: build.network.clone(),
        extra_hosts: extra_hosts(&build.extra_hosts)?,
        no_cache: build.no_cache,
        pull: build.pull,
        ..BuildOptions::default()
    };
    for (name, value) in &build.args {
        if let Some(value) = value.clone().or_else(|| stack.variable(name, ledger)) {
            options.args.insert(values::variable_name(name)?, value);
        }
    }
    for used in &build.secrets {
        let source = match stack.model.secrets.get(&used.source) {
            Some(FileSource::File(path)) => SecretSource::File(path.to_string_lossy().into()),
            Some(FileSource::Environment(name)) => SecretSource::Known(stack.variable(name, ledger)),
            Some(FileSource::Content(text)) => SecretSource::Known(Some(text.clone())),
            Some(FileSource::External) | None => SecretSource::Known(None),
        };
        options.secrets.insert(used.target.clone(), source);
    }
    let dockerfile = match build.dockerfile.as_deref().unwrap_or("Dockerfile") {
        absolute if absolute.starts_with('/') => absolute.into(),
        relative => format!("{context}/{relative}"),
    };
    let (context, target, cache_from) =
        (Some(context.clone()), build.target.clone(), build.cache_from.clone());
    Ok((Build { dockerfile, context, target, cache_from, ..Build::default() }, options))
}
