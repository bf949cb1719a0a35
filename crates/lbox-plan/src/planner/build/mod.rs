//! From a project to what is built for it.

mod features;
mod hidden;
pub(super) mod options;
mod paths;
mod steps;

use std::collections::BTreeMap;
use std::path::Path;

use devcontainer_schema::{Build, Container};
use lbox_base::Result;

use self::features::features;
use self::hidden::hidden;
use self::options::{BuildOptions, SecretSource, cache_image};
use self::paths::Place;
use self::steps::{narrowed, read_secrets};
use super::compose::{Stack, build_terms};
use super::image::ungranted;
use super::ledger::{Ledger, Phase};
use super::network;
use super::wishes::Wishes;
use crate::error::Error;
use crate::host_path::Resolved;
use crate::{
    BuildBase, BuildInput, BuildOutline, BuildPlan, Decisions, DockerfilePlan, FeaturePlan, Grant, Host,
    ImageFacts, ImageSource, MaskLists, NamedContext, Project, Service, Source, StepSettings,
};

const MAX_FILE_SIZE: usize = 1 << 20;

/// Plans the build, and reads the Dockerfile and the secrets. `None` for the host image.
///
/// `old_image` is that of the project's box, whose label may narrow the network for the build too.
pub fn build_plan(
    project: &Project,
    old_image: Option<&ImageFacts>,
    host: &Host,
    decisions: &Decisions,
) -> Result<Option<BuildPlan>> {
    let ledger = Ledger::new(host, decisions, Phase::Start);
    let Some(wanted) = Wanted::gather(project, &ledger)? else { return Ok(None) };
    wanted.plan(project, old_image, ledger, decisions).map(Some)
}

/// `None` if a box needs only an image as it is. With it come the notices. No Dockerfile is read.
pub fn build_outline(project: &Project, host: &Host) -> Result<Option<(BuildOutline, Vec<String>)>> {
    // A Compose file outside the project is read only if granted.
    let decisions = Decisions::load(&host.dirs, &project.folder)?;
    let ledger = Ledger::new(host, &decisions, Phase::Survey);
    let outline = Wanted::gather(project, &ledger)?.and_then(Wanted::outline);
    Ok(outline.zip(Some(ledger.close()?.notices)))
}

/// All that the build asks of the host, with no file read yet.
pub(super) struct Wanted {
    build: Option<Build>,
    options: BuildOptions,
    places: Places,
    features: FeaturePlan,
}

#[derive(Default)]
struct Places {
    /// The Dockerfile and its context.
    main: Option<(Place, Place)>,
    /// A folder, or else an image.
    contexts: BTreeMap<String, Result<Place, String>>,
    secrets: BTreeMap<String, Place>,
}

impl Wanted {
    pub fn gather(project: &Project, ledger: &Ledger<'_>) -> Result<Option<Self>> {
        if project.uses_host_image() {
            return Ok(None);
        }
        let config = project.parse()?.resolve(&|name, property| match property {
            "features" | "overrideFeatureInstallOrder" => ledger.build_variable(name),
            "build" | "context" | "dockerFile" if project.image.is_none() => ledger.build_variable(name),
            _ => ungranted(name, property, ledger.host),
        })?;
        let features = features(project, &config.config, ledger)?;
        let build = match config.config.container {
            Container::Build(build) if project.image.is_none() => Some(build),
            _ => None,
        };
        if let Some(stack) = Stack::load(project, ledger)?
            && let Some(build) = &stack.own.build
        {
            return ledger.for_service(&stack.own.name, || {
                let (build, options) = build_terms(build, &stack, ledger)?;
                Self::new(Some(build), options, features, project, ledger).map(Some)
            });
        }
        let options = BuildOptions::read(build.as_ref().map_or(&[], |build| &build.options), ledger)?;
        Self::new(build, options, features, project, ledger).map(Some)
    }

    /// Only the dev container gets Features.
    pub fn of_sibling(
        (build, options): (Build, BuildOptions),
        project: &Project,
        ledger: &Ledger<'_>,
    ) -> Result<Self> {
        let config = project.config.as_ref().map(|config| config.path.clone()).unwrap_or_default();
        Self::new(Some(build), options, FeaturePlan { config, ..FeaturePlan::default() }, project, ledger)
    }

    fn new(
        build: Option<Build>,
        options: BuildOptions,
        features: FeaturePlan,
        project: &Project,
        ledger: &Ledger<'_>,
    ) -> Result<Self> {
        let places = match &build {
            Some(build) => Places::find(build, &options, features.folder(), &project.folder, ledger)?,
            None => Places::default(),
        };
        for source in options.secrets.values() {
            if let SecretSource::Variable(name) = source {
                ledger.build_variable(name);
            }
        }
        if options.network.as_deref() == Some("host") {
            ledger.ask(Grant::BuildHostLoopback, Source::File);
        }
        Ok(Self { build, options, places, features })
    }

    /// Reads the Dockerfile and the secrets.
    pub fn plan(
        self,
        project: &Project,
        old_image: Option<&ImageFacts>,
        ledger: Ledger<'_>,
        decisions: &Decisions,
    ) -> Result<BuildPlan> {
        let (Wanted { build, options, places, mut features }, host) = (self, ledger.host);

        // What there is to say about the box is said when it starts.
        let (of_box, no_image) = (Ledger::new(host, decisions, Phase::Start), ImageFacts::default());
        let wishes = Wishes::gather(project, old_image.unwrap_or(&no_image), &of_box)?;
        let has_agent = wishes.services(&of_box).contains(&Service::Agent);
        if options.ssh && !has_agent {
            ledger.notice("build.options: --ssh is ignored: the confirming SSH agent is switched off");
        }
        let of_service = wishes.stack.as_ref().and_then(|stack| stack.own.user.clone());
        features.container_user = wishes.config.metadata.container_user.clone().or(of_service);
        features.remote_user.clone_from(&wishes.config.metadata.remote_user);
        let steps = StepSettings {
            network: narrowed(network::network(&wishes, &of_box)?, &options, &ledger),
            secrets: read_secrets(&options, places.secrets, project, &ledger)?,
            ssh: options.ssh && has_agent,
            shm_size: options.shm_size,
            ulimits: options.ulimits.clone(),
            caps: host.settings.limits.caps(),
        };

        let hidden = hidden(&wishes, &features.config, &of_box)?;
        let hidden_lists = MaskLists::in_force(project, host)?.hidden;

        let entries = build.iter().flat_map(|build| &build.cache_from).chain(&options.cache_from);
        let cache_from = entries.filter_map(|entry| cache_image(entry, &ledger)).collect();
        let (no_cache, pull) = (options.no_cache, options.pull);
        let base = match build.zip(places.main) {
            Some((build, main)) => dockerfile(build, options, main, places.contexts)?,
            None => match super::image_source(project, host, decisions)? {
                ImageSource::Registry(name) => BuildBase::Image(name),
                _ => return Err(Error::ImageNotGranted.into()),
            },
        };
        let notices = ledger.close()?.notices;
        Ok(BuildPlan { base, features, steps, hidden, hidden_lists, cache_from, no_cache, pull, notices })
    }

    pub fn outline(self) -> Option<BuildOutline> {
        let (dockerfile, context) =
            self.places.main.map(|(file, folder)| (file.path.real, folder.path.real)).unzip();
        let target = self.options.target.or(self.build.and_then(|build| build.target));
        let features = self.features.team.into_iter().chain(self.features.personal).map(|it| it.id).collect();
        let outline = BuildOutline { dockerfile, context, target, features };
        Some(outline).filter(|outline| outline.dockerfile.is_some() || !outline.features.is_empty())
    }
}

impl Places {
    /// The keys are relative to the configuration, and the options to the project, where Docker would run.
    fn find(
        build: &Build,
        options: &BuildOptions,
        beside: &Path,
        project: &Path,
        ledger: &Ledger<'_>,
    ) -> Result<Self, Error> {
        let find = |role, written: &str, from| Place::find(role, written.as_ref(), from, project, ledger);
        let file = find(BuildInput::Dockerfile, &build.dockerfile, beside)?;
        let context = match &build.context {
            Some(context) => find(BuildInput::Context, context, beside)?,
            None => {
                let folder = file.path.named.parent().unwrap_or(beside);
                Place::find(BuildInput::Context, folder, beside, project, ledger)?
            }
        };
        let mut places = Self { main: Some((file, context)), ..Self::default() };
        for (name, written) in &options.contexts {
            let context = match written.split_once("://") {
                Some(("docker-image" | "container-image" | "docker", image)) => Err(image.into()),
                Some(_) => return Err(Error::invalid("context", written, "a folder, or docker-image://REF")),
                None => Ok(find(BuildInput::Context, written, project)?),
            };
            places.contexts.insert(name.clone(), context);
        }
        for (id, source) in &options.secrets {
            if let SecretSource::File(path) = source {
                places.secrets.insert(id.clone(), find(BuildInput::Secret, path, project)?);
            }
        }
        Ok(places)
    }
}

fn dockerfile(
    build: Build,
    options: BuildOptions,
    (file, context): (Place, Place),
    named: BTreeMap<String, Result<Place, String>>,
) -> Result<BuildBase, Error> {
    let is_inline = options.inline.is_some();
    let (text, file) = match options.inline {
        Some(text) => (text, file.path),
        None => {
            let file = file.required()?;
            (Resolved::linkless(&file.real).read_text(MAX_FILE_SIZE)?, file)
        }
    };
    let context = context.required()?.real;
    let mut contexts = BTreeMap::new();
    for (name, context) in named {
        let context = match context {
            Ok(folder) => NamedContext::Folder(folder.required()?.real),
            Err(image) => NamedContext::Image(image),
        };
        contexts.insert(name, context);
    }
    Ok(BuildBase::Dockerfile(Box::new(DockerfilePlan {
        text,
        is_inline,
        file,
        context,
        contexts,
        target: options.target.or(build.target).filter(|target| !target.is_empty()),
        args: build.args.into_iter().chain(options.args).collect(),
        labels: options.labels,
        platform: options.platform,
    })))
}
