//! The overlay that keeps a box's changes from the workspace.

use std::path::{Path, PathBuf};

use lbox_base::{Report, Result};
use lbox_runtime::fs::{Overlay, Root, Stage, Upper};
use lbox_workspace::review::Review;

use crate::boxes::BoxDir;

/// The lowest of the `layers` shows the host's `workspace`.
pub(super) fn mount(layers: &[PathBuf], workspace: &Path, dir: &BoxDir, stage: &Stage) -> Result<Root> {
    let review = Review::begin(&dir.review(), workspace)?;
    let upper = Upper { changes: &review.upper(), work: &review.work() };
    let mounted = Overlay { layers, upper: Some(upper) }.mount(stage, "review");
    let hint = "review mode needs a workspace that has no other filesystem mounted inside it, and that does \
                not hold lbox's data folder";
    mounted
        .map_err(|report| Report { hint: Some(hint.into()), ..report.during("cannot start in review mode") })
}
