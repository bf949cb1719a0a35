//! Chooses among what boxes share: images, layers and caches.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lbox_base::in_use::is_held;
use lbox_base::stored::{paths_in, refuse_newer_beside};
use lbox_base::{Report, Result};
use lbox_build::run::{all_caches, caches_of};
use lbox_image::{Image, Reference, Wanted};
use lbox_supervisor::boxes::{BoxDir, Record};
use lbox_tools::{DOCKER_IMAGE, EDITOR_IMAGE, PODMAN_IMAGE};

use super::{Advice, Bin, Kind, Outcome};
use crate::context::Context;

/// Call it while no other process has a lease.
pub(super) fn choose(context: &Context, all: bool, bin: &mut Bin, outcome: &mut Outcome) -> Result<()> {
    let dirs = &context.dirs;
    let (mut wanted, mut mounts) = (Wanted { named_builds: !all, ..Wanted::default() }, BTreeSet::new());
    for dir in BoxDir::all(dirs)?.iter().filter(|dir| !dir.is_run() || dir.has_supervisor()) {
        let unknown = |report: Report| report.during("cannot tell what a box uses");
        let Some(record) = dir.record().map_err(unknown)? else { continue };
        wanted
            .ids
            .extend(record.image_id.iter().chain(record.service_images.values().map(|it| &it.id)).cloned());
        if !all || dir.has_supervisor() {
            wanted.names.extend(tool_images(context, &record)?);
        }
        if !all {
            mounts.insert(caches_of(dirs, dir.project_id()));
        }
    }
    let (all_mounts, all_reowned) = (all_caches(dirs), lbox_supervisor::reowned_layers(dirs));
    refuse_newer_beside(&all_mounts)?;
    refuse_newer_beside(&all_reowned)?;

    let mut unused = context.store().unused(&wanted)?;
    outcome.images = unused.images.iter().map(|(image, _)| title(image)).collect();
    outcome.advice.extend(unused.spared.iter().map(Advice::of_named_build));
    bin.set_aside(Kind::Images, unused.images.drain(..).map(|(_, record)| record))?;
    bin.set_aside(Kind::CachedSteps, unused.steps.drain(..))?;
    bin.set_aside(Kind::BuiltLayers, unused.built.drain(..))?;
    bin.set_aside(Kind::Layers, unused.layers.drain(..))?;
    bin.set_aside(Kind::Unfinished, unused.unfinished.drain(..))?;

    let has_box = |layer: &Path| wanted.ids.contains(stem(layer));
    bin.set_aside(Kind::ReownedLayers, all_but(&all_reowned, |layer| has_box(layer) || is_held(layer))?)?;
    bin.set_aside(Kind::CacheMounts, all_but(&all_mounts, |folder| mounts.contains(folder))?)?;
    bin.set_aside(Kind::Features, paths_in(&dirs.cache.join(lbox_features::CACHE_FOLDER))?)?;
    bin.set_aside(Kind::ContextHashes, paths_in(&dirs.cache.join(lbox_build::context::HASHES_FOLDER))?)?;

    let bundles = dirs.cache.join("tools").join(lbox_tools::BUCKET);
    let mounted = all_but(&bundles, |bundle| !is_held(bundle))?;
    // A bundle's index has the start of its name.
    let is_index = |path: &Path| path.is_file() && mounted.iter().any(|bundle| stem(bundle) == stem(path));
    bin.set_aside(
        Kind::Tools,
        all_but(&bundles, |path| mounted.iter().any(|it| it == path) || is_index(path))?,
    )
}

/// Those that the box gets its editor, its Podman and their clients from, unless the host has them.
fn tool_images(context: &Context, record: &Record) -> Result<Vec<Reference>> {
    let settings = context.settings(Some(&record.project.folder))?;
    let names = [
        settings.editor.image.as_deref().unwrap_or(EDITOR_IMAGE),
        settings.engine.image.as_deref().unwrap_or(PODMAN_IMAGE),
        settings.engine.docker_image.as_deref().unwrap_or(DOCKER_IMAGE),
    ];
    Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
}

fn all_but(folder: &Path, stays: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    Ok(paths_in(folder)?.into_iter().filter(|path| !stays(path)).collect())
}

/// The name up to its first dash or dot.
fn stem(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()?.split(['-', '.']).next()).unwrap_or_default()
}

fn title(image: &Image) -> String {
    let names: Vec<_> = image.references.iter().map(Reference::short).collect();
    if names.is_empty() { format!("{:.12}", image.id) } else { names.join(", ") }
}
