//! A whole build. As long as the cache has every step, it enters no namespace and writes nothing.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;

use lbox_base::stored::refuse_newer_beside;
use lbox_base::{Dirs, Report, Result};
use lbox_image::{Image, Reference, Store};
use lbox_limits::{Limiter, Tenant};
use lbox_recipe::{Recipe, Tree};

use crate::cache::Cache;
use crate::context::Context;
use crate::progress::Progress;
use crate::run::{RunSettings, all_caches};
use crate::schedule::Scheduler;
use crate::state::State;
use crate::step::Workshop;
use crate::{failure, namespace};

/// The kernel stacks 500, and a box adds some of its own.
const MAX_LAYERS: usize = 496;

#[derive(Debug)]
pub struct Build {
    pub recipe: Recipe,
    /// By the names that the recipe has for them.
    pub contexts: BTreeMap<String, Context>,
    /// Names the project's own part of the cache. It is not empty.
    pub project: String,
    pub name: Option<Reference>,
    pub no_cache: bool,
    pub run: RunSettings,
}

/// Call it on the host, in a process with one thread.
pub fn build(dirs: &Dirs, store: &Store, build: &Build, progress: &mut dyn Progress) -> Result<Image> {
    check_depth(&build.recipe)?;
    let mut state = State::new(dirs, build, Cache::new(store.builds(), build));
    if state.advance()?.is_empty() {
        return add_image(store, build, &state);
    }
    refuse_newer_beside(&all_caches(dirs))?;
    namespace::run(dirs, &build.run.caps, |caller: BorrowedFd, cgroup| {
        let mut notices = Vec::new();
        let limiter = Limiter::new(cgroup, build.run.caps.clone(), vec![Tenant::default()], &mut notices)?;
        notices.iter().for_each(|text| progress.notice(text));
        let workshop = Workshop::open(dirs, build, limiter)?;
        Scheduler::new(&mut state, &workshop, progress).run(caller)?;
        add_image(store, build, &state)
    })
}

/// Whether [`build`] would run no step, so that `cacheFrom` has nothing to add.
pub fn is_cached(dirs: &Dirs, store: &Store, build: &Build) -> Result<bool> {
    Ok(State::new(dirs, build, Cache::new(store.builds(), build)).advance()?.is_empty())
}

fn add_image(store: &Store, build: &Build, state: &State) -> Result<Image> {
    let last = build.recipe.stages.iter().enumerate().next_back();
    let built = last.and_then(|(index, stage)| Some((state.files(&Tree::Stage(index))?, &stage.config)));
    let (files, config) = built.ok_or_else(|| Report::new("the recipe leads to no image"))?;
    store.add_built(&files.layers, config, &files.steps, build.name.as_ref())
}

/// Fails before the first step, rather than after hundreds.
fn check_depth(recipe: &Recipe) -> Result<()> {
    let mut depths = Vec::new();
    for stage in &recipe.stages {
        let base = match &stage.base {
            Some(Tree::Image(image)) => image.layers.len(),
            Some(Tree::Stage(earlier)) => depths[*earlier],
            Some(Tree::Context(_)) => {
                return Err(Report::new("a stage cannot start from a folder")
                    .or_hint("use `FROM scratch`, and then `COPY --from`"));
            }
            None => 0,
        };
        if let Some(step) = stage.steps.get(MAX_LAYERS.saturating_sub(base)) {
            let report = Report::new(format!(
                "an image can have at most {MAX_LAYERS} layers, and this is one more"
            ))
            .or_hint(
                "each RUN, COPY, ADD and WORKDIR makes a layer: join some, or copy the result to a new stage",
            );
            return Err(failure::explain(&step.origin, report, &[]));
        }
        depths.push(base + stage.steps.len());
    }
    Ok(())
}
