//! Getting images, with progress bars, and looking into them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};
use lbox_base::{Context as _, Result};
use lbox_image::{Digest, Image, Progress, Reference, Registries, Source};
use lbox_runtime::fs::{Overlay, Stage};
use lbox_runtime::ids::Outer;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::context::Context;
use crate::output;

/// The stored image of this name, pulled if there is none.
pub fn find_or_pull(context: &Context, reference: &Reference) -> Result<Image> {
    context.store().find(reference)?.map_or_else(|| pull(context, reference), Ok)
}

pub fn pull(context: &Context, reference: &Reference) -> Result<Image> {
    let source = Source::prepare(reference, &registries(context)?, &context.user.home)?;
    output::step(format!("Pulling {}", reference.short()));
    let image =
        Outer::run(&context.dirs.data, || lbox_image::pull(&context.store(), &source, &Bars::default()))?;
    output::step(format!("Pulled {} ({} unpacked)", reference.short(), HumanBytes(image.size)));
    Ok(image)
}

pub fn push(context: &Context, image: &Image, reference: &Reference) -> Result<Digest> {
    let source = Source::prepare(reference, &registries(context)?, &context.user.home)?;
    output::step(format!("Pushing {}", reference.short()));
    let digest = Outer::run(&context.dirs.data, || {
        lbox_image::push(&context.store(), image, &source, &Bars::default())
    })?;
    output::step(format!("Pushed {} as {digest}", reference.short()));
    Ok(digest)
}

/// Makes the steps of a pushed image part of one project's cache, and counts them.
pub fn import_cache(context: &Context, reference: &Reference, scope: &str) -> Result<usize> {
    let source = Source::prepare(reference, &registries(context)?, &context.user.home)?;
    output::step(format!("Looking for built steps in {}", reference.short()));
    Outer::run(&context.dirs.data, || {
        lbox_image::import_cache(&context.store(), &source, scope, &Bars::default())
    })
}

pub fn registries(context: &Context) -> Result<Registries> {
    let step = || format!("cannot use [registries] in {}", context.dirs.config.join("config.toml").display());
    context.settings(None)?.registries.try_into().with_context(step)
}

/// Does `work` in U0, on the path at which the image is mounted there.
pub fn look_into<T: Serialize + DeserializeOwned>(
    context: &Context,
    image: &Image,
    work: impl FnOnce(&Path) -> Result<T>,
) -> Result<T> {
    Outer::run(&context.dirs.data, || {
        work(Overlay { layers: &image.layers, upper: None }.mount(&Stage::create()?, "image")?.path())
    })
}

/// A bar for each layer. They stay hidden unless stderr is a terminal.
#[derive(Default)]
struct Bars {
    screen: MultiProgress,
    layers: Mutex<HashMap<String, ProgressBar>>,
}

impl Bars {
    fn with_bar(&self, id: &str, act: impl FnOnce(&ProgressBar)) {
        let mut layers = self.layers.lock().unwrap_or_else(PoisonError::into_inner);
        act(layers.entry(id.into()).or_insert_with(|| {
            let style =
                ProgressStyle::with_template("  {prefix} [{bar:30}] {bytes}/{total_bytes} {bytes_per_sec}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
            self.screen.add(ProgressBar::no_length().with_style(style).with_prefix(id.to_owned()))
        }));
    }
}

impl Progress for Bars {
    fn layer_started(&self, id: &str, total: u64) {
        self.with_bar(id, |bar| {
            bar.set_length(total);
            bar.set_position(0);
        });
    }

    fn layer_advanced(&self, id: &str, bytes: u64) {
        self.with_bar(id, |bar| bar.inc(bytes));
    }

    fn layer_retrying(&self, id: &str, cause: &str) {
        self.warning(&format!("trying layer {id} again: {cause}"));
    }

    fn layer_finished(&self, id: &str) {
        self.with_bar(id, ProgressBar::finish_and_clear);
    }

    fn warning(&self, message: &str) {
        self.screen.suspend(|| output::notice(message));
    }
}
