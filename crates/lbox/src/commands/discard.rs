//! `lbox discard`.

use std::path::PathBuf;

use clap::Args;
use lbox_base::{Report, Result};
use lbox_runtime::ids::Outer;
use lbox_supervisor::Running;
use lbox_workspace::review::Review;

use crate::context::Context;
use crate::review::{self, count};
use crate::{output, start};

/// Drop what a box in review mode has changed; the workspace is never touched
#[derive(Debug, Args)]
pub struct Discard {
    /// Only these files and folders [default: everything, ignored files and commits included]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Do not ask
    #[arg(short, long, visible_alias = "yes", short_alias = 'y')]
    force: bool,
}

impl Discard {
    pub fn run(&self, context: &Context) -> Result<()> {
        let (dir, record) = context.nearest_box()?;
        let review = review::of(&dir, &record)?;
        let mut chosen = review::paths(context, &review, &self.paths)?;
        if chosen.contains(&PathBuf::new()) {
            chosen.clear();
        }
        let data = &context.dirs.data;
        let _lock = start::lock(&dir)?;

        let what = if chosen.is_empty() {
            if Outer::run(data, || review.is_empty())? {
                output::step("No changes");
                return Ok(());
            }
            // A layer that cannot be read can still be dropped.
            let files = Outer::run(data, || changes_at(&review, &[])).ok();
            let files = match files {
                Some(0) => String::new(),
                Some(files) => count(files, "changed file") + " and ",
                None => "the changes and ".into(),
            };
            format!("{files}any commits of the box {}", record.name)
        } else {
            let files = Outer::run(data, || {
                let changes = review.changes()?;
                let is_idle = |path: &&PathBuf| !changes.iter().any(|change| change.path.starts_with(path));
                if let Some(path) = chosen.iter().find(is_idle) {
                    return Err(Report::new(format!("the box has not changed ./{}", path.display()))
                        .or_hint("`lbox diff --stat` lists its changes"));
                }
                Ok(changes.into_iter().filter(|change| review::is_chosen(&change.path, &chosen)).count())
            })?;
            count(files, "changed file")
        };
        self.confirm(&what, dir.has_supervisor())?;
        if let Some(running) = Running::find(&dir)? {
            output::step("Stopping the box; the next command in it starts it again");
            running.stop()?;
        }
        let _stopped = dir.lock_run()?;
        Outer::run(data, || drop_changes(&review, &chosen))?;
        output::step(format!("Discarded {what}"));
        Ok(())
    }

    fn confirm(&self, what: &str, is_running: bool) -> Result<()> {
        let stop = if is_running { "Stop the box and discard" } else { "Discard" };
        if self.force || (output::can_ask() && output::confirm(&format!("{stop} {what} for good?"))?) {
            return Ok(());
        }
        let report = Report::new(format!("kept {what}"));
        Err(if output::can_ask() { report } else { report.or_hint("answer in a terminal, or add --force") })
    }
}

fn changes_at(review: &Review, chosen: &[PathBuf]) -> Result<usize> {
    Ok(review.changes()?.iter().filter(|change| review::is_chosen(&change.path, chosen)).count())
}

fn drop_changes(review: &Review, chosen: &[PathBuf]) -> Result<()> {
    if chosen.is_empty() {
        return review.discard_all();
    }
    review.discard(chosen)?;
    if changes_at(review, chosen)? > 0 {
        return Err(Report::new(
            "some files cannot come back, since the box put a file in their folder's place",
        )
        .or_hint("discard that file too"));
    }
    Ok(())
}
