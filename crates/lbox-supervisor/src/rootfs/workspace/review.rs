//! The overlay that keeps a box's changes from the workspace.

use std::fs;
use std::path::{Path, PathBuf};

use lbox_base::{Context, Report, Result};
use lbox_runtime::fs::{Overlay, Root, Stage, Upper};
use lbox_workspace::guard::layout::Repository;
use lbox_workspace::guard::{Folder, seed};
use lbox_workspace::masks::cover_file;
use lbox_workspace::review::{Review, main_repository};

use crate::boxes::BoxDir;

/// `staged`, which shows the host's `workspace`, and above it a layer without git's credentials if it has any.
pub(super) fn host_layers(
    staged: &Path,
    workspace: &Path,
    stage: &Stage,
    notices: &mut Vec<String>,
) -> Result<Vec<PathBuf>> {
    let find = |repository: Repository| {
        let git = repository.common.strip_prefix(workspace).ok()?;
        Some((git.to_owned(), seed::cleaned_configs(&Folder::open(staged).ok()?.child(git).ok()?)))
    };
    let Some((git, configs)) = Repository::of(workspace).and_then(find).filter(|(_, it)| !it.is_empty())
    else {
        return Ok(vec![staged.into()]);
    };
    let layer = stage.dir("git-configs")?;
    for (path, text) in configs {
        cover_file(staged, &git.join(&path), &layer, &text).context("cannot keep git's credentials back")?;
        notices.push(seed::credentials_notice(&path));
    }
    Ok(vec![staged.into(), layer])
}

/// One of the `layers` shows the host's `workspace`.
pub(super) fn mount(
    layers: &[PathBuf],
    workspace: &Path,
    dir: &BoxDir,
    stage: &Stage,
    notices: &mut Vec<String>,
) -> Result<Root> {
    let review = Review::begin(&dir.review(), workspace, notices)?;
    let upper = Upper { changes: &review.upper(), work: &review.work() };
    let mounted = Overlay { layers, upper: Some(upper) }.mount(stage, "review");
    let hint = "review mode needs a workspace that has no other filesystem mounted inside it, and that does \
                not hold lbox's data folder";
    mounted
        .map_err(|report| Report { hint: Some(hint.into()), ..report.during("cannot start in review mode") })
}

/// Gives the git folder `common` of a linked worktree's main repository, with an overlay of its own.
pub(super) fn over_main_repository(common: &Path, dir: &BoxDir, stage: &Stage) -> Result<Folder> {
    let [changes, work, _] = main_repository(&dir.review());
    let made = [&changes, &work].into_iter().try_for_each(fs::create_dir_all);
    made.with_context(|| format!("cannot create {}", changes.display()))?;
    let upper = Some(Upper { changes: &changes, work: &work });
    let view = Overlay { layers: &[common.into()], upper }.mount(stage, "review-git")?;
    Folder::open(view.path()).context("cannot open the overlay")
}
