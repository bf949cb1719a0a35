//! A pushed image has the layer of a `COPY --from`, but not those of the stage that it copies from.
//! Portable keys are known before anything is built, so `cacheFrom` can spare that stage too.

use lbox_recipe::{Action, Tree};

use super::State;
use crate::copy::Input;
use crate::image_files::ImageFiles;
use crate::key;

impl State<'_> {
    /// Takes a stage's next step from `cacheFrom` although it reads stages that are not built.
    pub(super) fn take_imported(&mut self, stage: usize) -> Option<()> {
        let track = &self.tracks[stage];
        let step = self.build.recipe.stages[stage].steps.get(track.done)?;
        let files = track.files.as_ref().filter(|_| !track.lacks_import && !self.build.no_cache)?;
        let key = self.foresee_step(&files.name, &step.action);
        let found = key.and_then(|key| Some((self.cache.find_imported(&key, files.last_step())?, key)));
        let track = &mut self.tracks[stage];
        track.lacks_import = found.is_none();
        let (layer, key) = found?;
        track.files.as_mut()?.add(layer, &key, &step.origin);
        track.done += 1;
        Some(())
    }

    /// For each stage, whether the result still waits for it.
    pub(super) fn needed_stages(&self) -> Vec<bool> {
        let stages = &self.build.recipe.stages;
        let mut needed: Vec<_> = (1..=stages.len()).map(|number| number == stages.len()).collect();
        for (index, stage) in stages.iter().enumerate().rev() {
            let left = &stage.steps[self.tracks[index].done..];
            let read = left.iter().flat_map(|step| key::reads(&step.action)).map(|(tree, _)| tree);
            for tree in read.chain(&stage.base) {
                if let Tree::Stage(earlier) = tree {
                    needed[*earlier] |= needed[index];
                }
            }
        }
        needed
    }

    /// The portable key that a step will have, unless that depends on a server.
    fn foresee_step(&self, below: &str, action: &Action) -> Option<String> {
        if !key::is_known_ahead(action) {
            return None;
        }
        let read = key::reads(action).into_iter().map(|(tree, wanted)| match self.input(tree).ok()? {
            Input::Context(context) => context.digest(wanted, self.dirs).ok(),
            Input::Layers(_) => self.foresee_name(tree),
        });
        let inputs: Option<Vec<_>> = [Some(below.to_owned())].into_iter().chain(read).collect();
        Some(key::of_step(action, &inputs?, &self.build.run))
    }

    fn foresee_name(&self, tree: &Tree) -> Option<String> {
        let Tree::Stage(index) = tree else { return self.files(tree).map(|files| files.name) };
        let (stage, track) = (&self.build.recipe.stages[*index], &self.tracks[*index]);
        let foresee = || {
            let name = match (&track.files, &stage.base) {
                (Some(files), _) => files.name.clone(),
                (None, Some(base)) => self.foresee_name(base)?,
                (None, None) => ImageFiles::default().name,
            };
            stage.steps[track.done..]
                .iter()
                .try_fold(name, |name, step| self.foresee_step(&name, &step.action))
        };
        track.foreseen.get_or_init(foresee).clone()
    }
}
