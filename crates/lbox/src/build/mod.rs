//! Making an image from a Dockerfile, Features or both. Where the [`BuildPlan`] comes from is not known here.

mod agent;
mod features;
mod progress;

use std::collections::BTreeMap;
use std::path::Path;

use clap::Args;
use lbox_base::Result;
use lbox_build::{Build, Context as Files, RunSettings};
use lbox_image::{Image, Reference};
use lbox_plan::{BuildBase, BuildPlan, DockerfilePlan, Fingerprint, NamedContext, StepSettings};
use lbox_recipe::{Dockerfile, MAIN_CONTEXT, Options, Recipe};
use lbox_runtime::init::Limit;
use lbox_supervisor::boxes::BoxDir;
use lbox_supervisor::gateway;

use self::agent::Agent;
use crate::context::Context;
use crate::{images, output};

#[derive(Debug, Clone, Copy, Default, Args)]
pub struct BuildFlags {
    /// Run every step again
    #[arg(long)]
    pub no_cache: bool,
    /// Look for newer base images and Features
    #[arg(long)]
    pub pull: bool,
    /// Fail unless devcontainer-lock.json names the Features as they are
    #[arg(long)]
    pub frozen_lockfile: bool,
    /// Take the newest Features that the configuration allows, and lock those
    #[arg(long, conflicts_with = "frozen_lockfile")]
    pub update_lockfile: bool,
    /// Neither read nor write devcontainer-lock.json
    #[arg(long, conflicts_with_all = ["frozen_lockfile", "update_lockfile"])]
    pub no_lockfile: bool,
    /// Review mode: the workspace gets no lock file unasked.
    #[arg(skip)]
    pub spares_workspace: bool,
}

#[derive(Debug)]
pub struct Builder<'a> {
    pub context: &'a Context,
    /// The project's folder. Its builds share cache mounts, and steps that others must not use.
    pub project: &'a Path,
    pub flags: BuildFlags,
    pub name: Option<Reference>,
    /// The configuration's own entry for the image's label. For a box it is empty, as the box has the file.
    pub metadata: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug)]
pub struct Built {
    pub image: Image,
    /// The Dockerfile and the local Features.
    pub inputs: Vec<Fingerprint>,
}

/// What is to be built, and the folders that it reads.
struct Draft {
    recipe: Recipe,
    contexts: BTreeMap<String, Files>,
    inputs: Vec<Fingerprint>,
}

impl Builder<'_> {
    pub fn build(&self, plan: &BuildPlan) -> Result<Built> {
        plan.notices.iter().for_each(output::notice);
        let flags = BuildFlags {
            no_cache: self.flags.no_cache || plan.no_cache,
            pull: self.flags.pull || plan.pull,
            ..self.flags
        };
        let mut find_image = self.image_finder(flags.pull);
        let mut draft = match &plan.base {
            BuildBase::Dockerfile(file) => from_dockerfile(file, &mut find_image)?,
            BuildBase::Image(name) => {
                let recipe = Recipe::of_image(find_image(name)?);
                Draft { recipe, contexts: BTreeMap::new(), inputs: Vec::new() }
            }
        };
        self.add_features(&plan.features, &gateway::policy(&plan.steps.network)?, flags, &mut draft)?;
        let mut hidden = crate::masks::hidden_paths(&self.context.dirs, self.project, &plan.hidden_lists)?;
        hidden.extend_from_slice(&plan.hidden);
        draft.contexts.values_mut().for_each(|files| files.hide(&hidden));

        // A first build comes before its box, whose record it begins.
        let dir = self.context.box_dir(self.project);
        lbox_base::Dirs::create_private(&dir.path())?;
        let agent = plan.steps.ssh.then(|| Agent::start(self.context, self.project)).transpose()?;
        let build = Build {
            recipe: draft.recipe,
            contexts: draft.contexts,
            project: dir.project_id().into(),
            name: self.name.clone(),
            no_cache: flags.no_cache,
            run: run_settings(&plan.steps, agent.as_ref(), &dir)?,
        };
        let (dirs, store) = (&self.context.dirs, self.context.store());
        let may_import = !plan.cache_from.is_empty() && !flags.no_cache;
        if may_import && !lbox_build::is_cached(dirs, &store, &build)? {
            plan.cache_from.iter().for_each(|name| self.import_cache(name, &build.project));
        }
        let image = lbox_build::build(dirs, &store, &build, &mut progress::Display::default())?;
        Ok(Built { image, inputs: draft.inputs })
    }

    /// No build fails for want of a cache, which often has not been pushed yet.
    fn import_cache(&self, name: &str, scope: &str) {
        let import = || images::import_cache(self.context, &name.parse()?, scope);
        if let Err(report) = import() {
            output::notice(report.during(format!("cacheFrom: {name} is not used")));
        }
    }

    /// Pulls an image once at most, however many stages name it.
    fn image_finder(&self, pull: bool) -> impl FnMut(&str) -> Result<Image> {
        let mut pulled = Vec::new();
        move |name| {
            let reference: Reference = name.parse()?;
            if !pull || pulled.contains(&reference) {
                return images::find_or_pull(self.context, &reference);
            }
            images::pull(self.context, &reference).inspect(|_| pulled.push(reference))
        }
    }
}

fn from_dockerfile(
    plan: &DockerfilePlan,
    find_image: &mut dyn FnMut(&str) -> Result<Image>,
) -> Result<Draft> {
    let dockerfile = Dockerfile::parse(&plan.file.real, &plan.text)?;
    let mut options = Options {
        target: plan.target.clone(),
        args: plan.args.clone(),
        labels: plan.labels.clone(),
        platform: plan.platform.clone(),
        ..Options::default()
    };
    let mut contexts =
        BTreeMap::from([(MAIN_CONTEXT.into(), Files::open(&plan.context, Some(&plan.file.real))?)]);
    for (name, context) in &plan.contexts {
        let kind = match context {
            NamedContext::Image(image) => lbox_recipe::NamedContext::Image(image.clone()),
            NamedContext::Folder(folder) => {
                contexts.insert(name.clone(), Files::open(folder, None)?);
                lbox_recipe::NamedContext::Folder
            }
        };
        options.contexts.insert(name.clone(), kind);
    }
    let (recipe, warnings) = dockerfile.recipe(&options, find_image)?;
    warnings.iter().for_each(output::notice);
    let file = (!plan.is_inline).then(|| Fingerprint::of_text(&plan.file, &plan.text));
    Ok(Draft { recipe, contexts, inputs: file.into_iter().collect() })
}

fn run_settings(steps: &StepSettings, agent: Option<&Agent>, dir: &BoxDir) -> Result<RunSettings> {
    Ok(RunSettings {
        policy: lbox_net::Policy { ports: None, ..gateway::policy(&steps.network)? },
        record: Some(dir.audit()),
        extra_hosts: steps.network.extra_hosts.clone(),
        secrets: steps.secrets.iter().map(|(id, secret)| (id.clone(), secret.0.clone())).collect(),
        ssh_agent: agent.map(Agent::socket),
        shm_size: steps.shm_size,
        caps: steps.caps.clone(),
        ulimits: steps
            .ulimits
            .iter()
            .map(|it| Limit { name: it.name.clone(), soft: it.soft, hard: it.hard })
            .collect(),
    })
}
