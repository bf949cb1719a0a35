//! Everything that the file, the image and the user ask for, substituted and merged.

use std::collections::BTreeSet;

use devcontainer_schema::{Config, Container, Label, Lbox, Merged, Metadata, Mount, merge};
use lbox_base::{Report, Result};
use serde_json::json;

use super::compose::{self, Stack, own};
use super::image;
use super::ledger::{Ledger, is_harmless};
use super::options::Options;
use crate::error::Error;
use crate::project::Parsed;
use crate::{ImageFacts, Project, Service, Source, box_path, values};

/// Properties that never reach the Plan, so that their variables are neither asked for nor given.
const UNPLANNED: &str = "build context dockerComposeFile dockerFile features name overrideFeatureInstallOrder runServices service";

pub(super) struct Wishes<'a> {
    pub project: &'a Project,
    pub image: &'a ImageFacts,
    pub parsed: Parsed<'a>,
    /// The file. Its `container` and `initialize_command` hold host variables that nobody granted.
    pub config: Config,
    pub merged: Merged<Source>,
    pub options: Options,
    pub workspace_folder: String,
    pub workspace_mount: Option<Mount>,
    /// With Compose, `options` are those of a service.
    pub stack: Option<Stack>,
}

impl<'a> Wishes<'a> {
    pub fn gather(project: &'a Project, image: &'a ImageFacts, ledger: &Ledger<'_>) -> Result<Self> {
        let parsed = project.parse()?;
        ledger.warnings(parsed.document.warnings());
        if project.image.is_none() {
            image::ask_for_variables(&parsed, ledger)?;
        }
        let mut config = parsed.resolve(&|name, property| file_variable(name, property, ledger))?.config;
        let (workspace_folder, workspace_mount) = workspace(project, parsed.folder, &config)?;

        let mut entries = Vec::new();
        if let Some(text) = image.labels.get(Label::KEY) {
            let label = Label::parse("the image", text).map_err(Error::from)?;
            ledger.warnings(label.warnings());
            let variable = |name: &str, _: &str| ledger.variable(name, Source::Image);
            let resolved =
                label.resolve(&parsed.variables(&variable), &workspace_folder).map_err(Error::from)?;
            entries.extend(resolved.into_iter().map(|entry| (Source::Image, entry)));
        }
        entries.push((Source::File, config.metadata.clone()));
        let merged = merge(entries);
        let mut stack = None;
        if project.uses_compose(&config) {
            stack = Stack::load(project, ledger)?;
            (config.run_args, config.app_ports) = Default::default();
        }
        let mut options = Options::read(&config.run_args, parsed.folder, ledger)?;
        if let Some(stack) = &stack {
            options = compose::options(&stack.own, stack, image, ledger)?;
            own::yield_to(&merged, &mut options);
        }
        Ok(Self { project, image, parsed, config, merged, options, workspace_folder, workspace_mount, stack })
    }

    pub fn source_of_options(&self) -> Source {
        if self.stack.is_some() { Source::Compose } else { Source::File }
    }

    /// Substitutes personal settings by the rules of the file, but with every host variable.
    pub fn personal(&self, properties: &serde_json::Value, ledger: &Ledger<'_>) -> Result<Metadata> {
        let variable = |name: &str, _: &str| {
            ledger.host.variable(name).inspect(|value| ledger.private.note(name, value))
        };
        let resolved = Label::parse(Source::Settings.name(), &properties.to_string())
            .and_then(|label| label.resolve(&self.parsed.variables(&variable), &self.workspace_folder));
        let in_settings = |error: devcontainer_schema::Error| {
            Report::from(Error::from(error.problem)).during(Source::Settings)
        };
        Ok(resolved.map_err(in_settings)?.pop().unwrap_or_default())
    }

    pub fn personal_mounts(&self, ledger: &Ledger<'_>) -> Result<Vec<Mount>> {
        let mut mounts = Vec::new();
        for text in &ledger.host.settings.mounts {
            if text.contains("${") {
                mounts.extend(self.personal(&json!({ "mounts": [text] }), ledger)?.mounts);
            } else {
                mounts.push(values::either_mount(text)?);
            }
        }
        Ok(mounts)
    }

    /// The team's, then the user's, who can take one back with `-id`.
    pub fn extensions(&self, ledger: &Ledger<'_>) -> Vec<String> {
        let entry = |extensions: &[String]| {
            let mut entry = Metadata::default();
            entry.customizations.vscode.extensions = extensions.to_vec();
            ((), entry)
        };
        let lists = [entry(&self.merged.vscode.extensions), entry(&ledger.host.settings.extensions)];
        merge(lists).vscode.extensions
    }

    /// Each is on unless the user, the file or the image switches it off.
    pub fn services(&self, ledger: &Ledger<'_>) -> BTreeSet<Service> {
        let is_on = |personal, switch: fn(&Lbox) -> Option<bool>| {
            self.merged
                .lbox
                .iter()
                .map(|team| switch(&team.value))
                .chain([personal])
                .all(|on| on != Some(false))
        };
        let settings = &ledger.host.settings;
        let agent = is_on(settings.ssh_agent, |team| team.ssh_agent).then_some(Service::Agent);
        let engine =
            is_on(settings.engine.enabled, |team| team.engine).then_some([Service::Engine, Service::Clients]);
        agent.into_iter().chain(engine.into_iter().flatten()).collect()
    }

    pub fn name_the_unsupported(&self, ledger: &Ledger<'_>) {
        match self.config.container {
            Container::Image(_) => {}
            Container::Build(_) if self.project.image.is_none() => {}
            Container::Build(_) => ledger.notice("the Dockerfile is not built: --image takes its place"),
            Container::Compose(_) if self.project.image.is_none() => {
                self.stack.iter().for_each(|stack| own::name_the_unhonoured(self, stack, ledger))
            }
            Container::Compose(_) => {
                ledger.notice("the Compose services are not started: --image takes their place")
            }
        }
        let team = self.config.features.iter().map(|feature| feature.id.as_str());
        let features: Vec<_> = team.chain(ledger.host.settings.features.keys().map(String::as_str)).collect();
        for feature in features.iter().filter(|_| self.project.uses_host_image()) {
            ledger.notice(format!("the Feature {feature} is not installed: the host image takes none"));
        }
        if self.merged.update_remote_user_uid == Some(false) {
            ledger.notice(
                "updateRemoteUserUID is ignored: the remote user always owns your files, and keeps its uid",
            );
        }
    }
}

pub(super) fn file_variable(name: &str, property: &str, ledger: &Ledger<'_>) -> Option<String> {
    match property {
        // The first has a grant of its own, and the second runs where it can read them all anyway.
        "image" | "initializeCommand" => ledger.host.variable(name),
        "mounts" | "runArgs" if let Some(display) = super::desktop::display_name(name, ledger.host) => {
            Some(display)
        }
        _ if !is_harmless(name) && UNPLANNED.split(' ').any(|unplanned| unplanned == property) => None,
        _ => ledger.variable(name, Source::File),
    }
}

fn workspace(project: &Project, folder: &str, config: &Config) -> Result<(String, Option<Mount>), Error> {
    let usual = format!("/workspaces/{}", project.folder_name());
    let base = config.workspace_mount.as_ref().map_or(&usual, |mount| &mount.target);
    let in_box = box_path::folder(&config.workspace_folder, base)?;
    if !matches!(config.container, Container::Compose(_)) || project.uses_compose(config) {
        return Ok((in_box, config.workspace_mount.clone()));
    }
    // With --image in Compose's place, nothing else mounts the project.
    let target = if in_box == "/" { usual } else { in_box };
    let kind = devcontainer_schema::MountKind::Bind;
    Ok((target.clone(), Some(Mount { kind, source: Some(folder.into()), target, ..Mount::default() })))
}
