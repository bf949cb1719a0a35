//! Makes one step's layer, in a process that ends with the step.

use std::os::fd::OwnedFd;

use lbox_base::{Dirs, Report, Result};
use lbox_image::Draft;
use lbox_limits::Limiter;
use lbox_recipe::{Action, Copy, Run, Tree};
use lbox_runtime::Worker;
use lbox_runtime::fs::{Overlay, Root, Stage, Upper};
use lbox_runtime::init::Exit;
use serde::{Deserialize, Serialize};

use crate::copy::{self, Input};
use crate::key::{self, Key};
use crate::remote::{self, Fetched};
use crate::run::{Sandbox, empty_caches, own_stage};
use crate::state::{Due, State};
use crate::{Build, content, failure};

/// Its key is that of what the step really read, since a file may have changed after it was hashed.
#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    Made(Key),
    /// It copied from a stage or an image, and this is the [`content::digest`] of its layer.
    Copied(Key, String),
    /// What it downloads has not changed, so the cache has its layer.
    Cached(Key),
}

/// What the steps of a build share.
#[derive(Debug)]
pub struct Workshop {
    /// A build that only copies has no use for a gateway.
    sandbox: Option<Sandbox>,
}

impl Workshop {
    /// Call it as PID 1 in U0.
    pub fn open(dirs: &Dirs, build: &Build, limiter: Limiter) -> Result<Self> {
        let stage = Stage::create()?;
        stage.mount_proc()?;
        let mut actions = build.recipe.stages.iter().flat_map(|stage| &stage.steps).map(|step| &step.action);
        let is_needed =
            actions.any(|action| matches!(action, Action::Run(_)) || !key::downloads(action).is_empty());
        let sandbox = is_needed
            .then(|| Sandbox::open(dirs, &build.project, &build.run, limiter, &stage))
            .transpose()?;
        if build.no_cache {
            empty_caches(dirs, &build.project, &build.recipe)?;
        }
        Ok(Self { sandbox })
    }

    pub fn make(&self, state: &State, due: &Due, draft: &Draft, output: OwnedFd) -> Result<Outcome> {
        match state.action(due) {
            Action::Run(run) => self.run(run, state, due, draft, output),
            Action::Copy(copy) => self.copy(copy, state, due, draft),
            Action::MakeFolder { path, user } => {
                copy::make_folder(path, user, &mount(state, due, draft)?.0)?;
                Ok(Outcome::Made(due.key.clone()))
            }
        }
    }

    fn run(&self, run: &Run, state: &State, due: &Due, draft: &Draft, output: OwnedFd) -> Result<Outcome> {
        let upper = (draft.changes.as_path(), draft.work.as_path());
        let input = |wanted: &Tree| {
            let mount = run.mounts.iter().filter_map(key::read_by).find(|(tree, _)| *tree == wanted);
            state.input(mount.ok_or_else(|| Report::new("no mount of the step has these files"))?.0)
        };
        let ended = self.sandbox()?.run(run, state.below(due.stage), upper, &input, output)?;
        if ended.exit != Exit::Code(0) {
            return Err(failure::of_command(&ended));
        }
        let reading = (0..run.mounts.len()).filter(|index| key::read_by(&run.mounts[*index]).is_some());
        let read =
            reading.zip(&due.inputs).map(|(index, hashed)| ended.digests.get(&index).unwrap_or(hashed));
        Ok(Outcome::Made(state.key(due.stage, state.action(due), &read.cloned().collect::<Vec<_>>())))
    }

    fn copy(&self, copy: &Copy, state: &State, due: &Due, draft: &Draft) -> Result<Outcome> {
        let action = state.action(due);
        // Each download lies in a draft that is never committed.
        let (mut places, mut fetched, mut digests) = (Vec::new(), Vec::new(), Vec::new());
        for source in key::downloads(action) {
            let place = state.draft()?;
            let download: Fetched =
                Worker::spawn(|_| remote::fetch(source, self.sandbox()?, &place.changes))?.result()?;
            if !key::is_pinned(source) {
                digests.push(download.digest.clone());
            }
            places.push(place);
            fetched.push(download);
        }
        let key_with = |inputs: &[String]| state.key(due.stage, action, &[inputs, &digests].concat());
        let key = key_with(&due.inputs);
        if !digests.is_empty() && state.find(due, &key).is_some() {
            return Ok(Outcome::Cached(key));
        }
        let input = if due.inputs.is_empty() { Input::Layers(&[]) } else { state.input(&copy.from)? };
        let (root, stage) = mount(state, due, draft)?;
        let read = copy::copy(copy, input, &fetched, &root, &stage)?;
        Ok(match read {
            Some(digest) => Outcome::Made(key_with(&[digest])),
            None if due.inputs.is_empty() => Outcome::Made(key),
            // A tree that is too deep to read by its paths is still a good layer.
            None => match content::digest(&draft.changes) {
                Ok(digest) => Outcome::Copied(key, digest),
                Err(_) => Outcome::Made(key),
            },
        })
    }

    fn sandbox(&self) -> Result<&Sandbox> {
        self.sandbox.as_ref().ok_or_else(|| Report::new("the build has no gateway"))
    }
}

/// The stage's files with the draft on top, where no other step sees them.
fn mount(state: &State, due: &Due, draft: &Draft) -> Result<(Root, Stage)> {
    let stage = own_stage()?;
    let upper = Some(Upper { changes: &draft.changes, work: &draft.work });
    Ok((Overlay { layers: state.below(due.stage), upper }.mount_volatile(&stage, "root")?, stage))
}
