//! Which image a project runs.

use std::cell::RefCell;
use std::collections::BTreeSet;

use devcontainer_schema::{Config, Container, LocalEnv};
use lbox_base::Result;

use super::compose::Stack;
use super::ledger::{Ledger, Phase, is_harmless};
use crate::error::Error;
use crate::project::Parsed;
use crate::{Decisions, Grant, Host, Project, Request, Source, State};

#[derive(Debug, Clone, PartialEq)]
pub enum ImageSource {
    Host,
    Registry(String),
    Dockerfile,
    /// The reference holds host variables, which a pull would send out. Get these answered first.
    NeedsGrants(Vec<Request>),
}

pub fn image_source(project: &Project, host: &Host, decisions: &Decisions) -> Result<ImageSource> {
    if project.uses_host_image() {
        return Ok(ImageSource::Host);
    }
    if let Some(reference) = &project.image {
        return Ok(ImageSource::Registry(reference.clone()));
    }
    let ledger = Ledger::new(host, decisions, Phase::Start);
    let parsed = project.parse()?;
    if project.is_composed()
        && let Some(stack) = Stack::load(project, &ledger)?
    {
        return of_service(stack);
    }
    let withheld = ask_for_variables(&parsed, &ledger)?;
    let mut undecided = ledger.close()?.requests;
    undecided.retain(|request| request.state == State::Undecided);
    if !undecided.is_empty() {
        return Ok(ImageSource::NeedsGrants(undecided));
    }
    let variable = |name: &str, property: &str| {
        ungranted(name, property, host).filter(|_| property != "image" || !withheld.contains(name))
    };
    let found = parsed.resolve(&variable).map(|file| reference(file.config));
    match (found, withheld.first()) {
        (Ok(None), _) => Ok(ImageSource::Dockerfile),
        (Ok(Some(reference)), _) if is_whole(&reference) => Ok(ImageSource::Registry(reference)),
        (_, Some(name)) => Err(Error::ImageVariableDeclined(name.clone()).into()),
        (Ok(Some(reference)), None) => {
            Err(Error::invalid("image", &reference, "a whole name, and set its variables").into())
        }
        (Err(error), None) => Err(error.into()),
    }
}

/// With Compose the answers come first, so an undecided request counts as declined.
fn of_service(stack: Stack) -> Result<ImageSource> {
    match stack.own.image.filter(|_| stack.own.build.is_none()) {
        Some(reference) if is_whole(&reference) => Ok(ImageSource::Registry(reference)),
        Some(reference) => {
            Err(Error::invalid("image", &reference, "a whole name, and set and approve its variables").into())
        }
        None => Ok(ImageSource::Dockerfile),
    }
}

/// Asks for each variable in the file's `image`, and gives those that may not be used.
pub(super) fn ask_for_variables(parsed: &Parsed<'_>, ledger: &Ledger<'_>) -> Result<BTreeSet<String>, Error> {
    let (config, mut names) =
        masked(parsed, "image", &|name, property| ungranted(name, property, ledger.host))?;
    let reference = reference(config).unwrap_or_default();
    names.retain(|name| {
        !ledger
            .granted(Grant::ImageVariable { name: name.clone(), reference: reference.clone() }, Source::File)
    });
    Ok(names)
}

/// The file with the private variables of one property left as written, and their names.
///
/// That property can then be shown and stored.
pub(super) fn masked(
    parsed: &Parsed<'_>,
    property: &str,
    variable: LocalEnv<'_>,
) -> Result<(Config, BTreeSet<String>), Error> {
    let names = RefCell::new(BTreeSet::new());
    let file = parsed.resolve(&|name, used_in| {
        let value = variable(name, used_in)?;
        if used_in != property || is_harmless(name) {
            return Some(value);
        }
        names.borrow_mut().insert(name.to_owned());
        Some(format!("${{localEnv:{name}}}"))
    })?;
    Ok((file.config, names.into_inner()))
}

/// A host variable, for a caller that takes one property and guards that one itself.
///
/// The rest get real values so that they parse, except where `${containerWorkspaceFolder}` would
/// carry one into that property.
pub(crate) fn ungranted(name: &str, property: &str, host: &Host) -> Option<String> {
    host.variable(name)
        .filter(|_| is_harmless(name) || !matches!(property, "workspaceFolder" | "workspaceMount"))
}

fn reference(config: Config) -> Option<String> {
    match config.container {
        Container::Image(reference) => Some(reference),
        Container::Build(_) | Container::Compose(_) => None,
    }
}

/// False where an empty variable has left a hole.
pub(super) fn is_whole(reference: &str) -> bool {
    reference.split(['/', ':', '@']).all(|part| !part.is_empty()) || reference.starts_with('[')
}
