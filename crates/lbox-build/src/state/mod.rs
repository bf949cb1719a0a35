//! How far each stage has come. It starts on the host, and goes on in the process that runs the steps.

mod imported;

use std::cell::OnceCell;
use std::path::PathBuf;

use lbox_base::{Dirs, Report, Result};
use lbox_image::Draft;
use lbox_recipe::{Action, Step, Tree};

use crate::Build;
use crate::cache::{Cache, Layer};
use crate::copy::Input;
use crate::image_files::{ImageFiles, layer_names};
use crate::key::{self, Audience, Key};
use crate::progress::Heading;

/// A step that has all of its inputs, and no layer.
#[derive(Debug, Clone)]
pub struct Due {
    pub stage: usize,
    pub step: usize,
    /// For each of [`key::reads`], its digest or name.
    pub inputs: Vec<String>,
    /// Lacks the digests of downloads, which are known only once the step runs.
    pub key: Key,
}

#[derive(Debug, Default)]
struct Track {
    /// `None` until its base is built.
    files: Option<ImageFiles>,
    done: usize,
    /// Kept, so that a context is hashed only once.
    due: Option<Due>,
    /// Its next step is running, so a layer that another build makes for it comes too late.
    is_busy: bool,
    /// `cacheFrom` has been asked for a step ahead of its inputs, in vain.
    lacks_import: bool,
    /// The name that its files will have in the end.
    foreseen: OnceCell<Option<String>>,
}

#[derive(Debug)]
pub struct State<'a> {
    dirs: &'a Dirs,
    build: &'a Build,
    cache: Cache<'a>,
    tracks: Vec<Track>,
}

impl<'a> State<'a> {
    pub fn new(dirs: &'a Dirs, build: &'a Build, cache: Cache<'a>) -> Self {
        Self { dirs, build, cache, tracks: build.recipe.stages.iter().map(|_| Track::default()).collect() }
    }

    /// Takes every stage as far as the cache reaches, and tells which steps can run now.
    pub fn advance(&mut self) -> Result<Vec<Due>> {
        for (index, stage) in self.build.recipe.stages.iter().enumerate() {
            if self.tracks[index].is_busy {
                continue;
            }
            if self.tracks[index].files.is_none() {
                self.tracks[index].files =
                    stage.base.as_ref().map_or_else(|| Some(ImageFiles::default()), |base| self.files(base));
            }
            self.follow_cache(index)?;
        }
        let needed = self.tracks.iter().zip(self.needed_stages()).filter(|(_, is_needed)| *is_needed);
        Ok(needed.filter_map(|(track, _)| track.due.clone()).collect())
    }

    fn follow_cache(&mut self, stage: usize) -> Result<()> {
        loop {
            let Some(due) = self.next(stage)? else {
                match self.take_imported(stage) {
                    Some(()) => continue,
                    None => return Ok(()),
                }
            };
            let Some(layer) = self.find(&due, &due.key).filter(|_| key::is_known_ahead(self.action(&due)))
            else {
                self.tracks[stage].due = Some(due);
                return Ok(());
            };
            self.add(&due, &due.key, layer);
        }
    }

    /// `None` if the stage is done, or waits for another.
    fn next(&mut self, stage: usize) -> Result<Option<Due>> {
        let track = &mut self.tracks[stage];
        let (step, Some(_), None) = (track.done, &track.files, &track.due) else {
            return Ok(track.due.take());
        };
        let Some(Step { origin, action }) = self.build.recipe.stages[stage].steps.get(step) else {
            return Ok(None);
        };
        let reads = key::reads(action);
        if reads.iter().any(|(tree, _)| matches!(tree, Tree::Stage(other) if !self.is_done(*other))) {
            return Ok(None);
        }
        let name = |(tree, wanted)| match self.input(tree)? {
            Input::Context(context) => context.digest(wanted, self.dirs),
            Input::Layers(_) => Ok(self.files(tree).unwrap_or_default().name),
        };
        let inputs: Result<Vec<_>> = reads.into_iter().map(name).collect();
        let inputs = inputs.map_err(|report| crate::failure::explain(origin, report, &[]))?;
        Ok(Some(Due { stage, step, key: self.key(stage, action, &inputs), inputs }))
    }

    /// The key of a stage's next step.
    pub fn key(&self, stage: usize, action: &Action, inputs: &[String]) -> Key {
        let below = self.tracks[stage].files.as_ref();
        let named: Vec<_> = below.map(|files| &files.name).into_iter().chain(inputs).cloned().collect();
        let mut exact = [&[key::hash(&layer_names(self.below(stage)))], inputs].concat();
        for (input, (tree, _)) in exact[1..].iter_mut().zip(key::reads(action)) {
            if let Some(files) = self.files(tree) {
                *input = key::hash(&layer_names(&files.layers));
            }
        }
        let of = |inputs| key::of_step(action, inputs, &self.build.run);
        Key { portable: of(&named), exact: key::hash(&of(&exact)) }
    }

    pub fn find(&self, due: &Due, key: &Key) -> Option<Layer> {
        self.cache.find(key, self.parent(due).as_deref(), self.audience(due))
    }

    pub fn begin(&mut self, due: &Due) {
        let track = &mut self.tracks[due.stage];
        (track.due, track.is_busy) = (None, true);
    }

    pub fn draft(&self) -> Result<Draft> {
        self.cache.builds.draft()
    }

    pub fn commit(&mut self, due: &Due, key: &Key, draft: &Draft) -> Result<()> {
        let layer = self.cache.commit(draft, key, self.parent(due).as_deref(), self.audience(due))?;
        self.add(due, key, layer);
        Ok(())
    }

    /// Like [`Self::commit`], unless a layer with this digest already lies on the same layers. Then that one
    /// serves, and so does all that was built on it.
    pub fn commit_unless_known(&mut self, due: &Due, key: &Key, draft: &Draft, digest: &str) -> Result<()> {
        let (parent, audience) = (self.parent(due), self.audience(due));
        let content = key::hash(&(layer_names(self.below(due.stage)), digest));
        let content = Key { portable: content.clone(), exact: content };
        let layer = match self.find(due, &content) {
            Some(known) => known,
            None => self.cache.commit(draft, &content, parent.as_deref(), audience)?,
        };
        let layer = self.cache.assign(layer, key, parent.as_deref(), audience)?;
        self.add(due, key, layer);
        Ok(())
    }

    /// For a step whose downloads turned out to be unchanged.
    pub fn reuse(&mut self, due: &Due, key: &Key) -> Result<()> {
        let layer = self.find(due, key).ok_or_else(|| Report::new("its layer has left the cache"))?;
        self.add(due, key, layer);
        Ok(())
    }

    pub fn flush(&self) -> Result<()> {
        self.cache.builds.flush()
    }

    fn add(&mut self, due: &Due, key: &Key, layer: Layer) {
        let origin = &self.step(due).origin;
        let track = &mut self.tracks[due.stage];
        (track.done, track.is_busy) = (due.step + 1, false);
        track.files.get_or_insert_default().add(layer, &key.portable, origin);
    }

    fn parent(&self, due: &Due) -> Option<PathBuf> {
        self.tracks[due.stage].files.as_ref()?.last_step().map(Into::into)
    }

    fn audience(&self, due: &Due) -> Audience {
        let action = self.action(due);
        let mut inputs = self.read_by(action).chain(self.tracks[due.stage].files.clone());
        if inputs.any(|files| files.is_private) {
            Audience::Project
        } else {
            key::audience(action, &self.build.run)
        }
    }

    fn read_by(&self, action: &Action) -> impl Iterator<Item = ImageFiles> {
        key::reads(action).into_iter().filter_map(|(tree, _)| self.files(tree))
    }

    /// `None` for a context, and for a stage that is not built yet.
    pub fn files(&self, tree: &Tree) -> Option<ImageFiles> {
        match tree {
            Tree::Image(image) => Some(ImageFiles::of_image(image)),
            Tree::Stage(stage) => self.tracks[*stage].files.clone().filter(|_| self.is_done(*stage)),
            Tree::Context(_) => None,
        }
    }

    pub fn input<'t>(&'t self, tree: &'t Tree) -> Result<Input<'t>> {
        match tree {
            Tree::Image(image) => Ok(Input::Layers(&image.layers)),
            Tree::Stage(stage) => Ok(Input::Layers(self.below(*stage))),
            Tree::Context(name) => (self.build.contexts.get(name).map(Input::Context))
                .ok_or_else(|| Report::new(format!("the build has no context named {name:?}"))),
        }
    }

    /// A stage's layers so far.
    pub fn below(&self, stage: usize) -> &[PathBuf] {
        self.tracks[stage].files.as_ref().map_or(&[], |files| &files.layers)
    }

    fn is_done(&self, stage: usize) -> bool {
        let track = &self.tracks[stage];
        track.files.is_some() && track.done == self.build.recipe.stages[stage].steps.len()
    }

    fn step(&self, due: &Due) -> &'a Step {
        &self.build.recipe.stages[due.stage].steps[due.step]
    }

    pub fn action(&self, due: &Due) -> &'a Action {
        &self.step(due).action
    }

    pub fn heading(&self, due: &Due) -> Heading<'a> {
        Heading::of(&self.build.recipe, due.stage, due.step)
    }
}
