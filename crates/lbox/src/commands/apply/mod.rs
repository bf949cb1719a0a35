//! `lbox apply`.

mod choice;

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use clap::Args;
use lbox_base::text::one_line;
use lbox_base::{Report, Result};
use lbox_runtime::ids::{HOST_ROOT, Outer};
use lbox_supervisor::Running;
use lbox_supervisor::boxes::{BoxDir, Record};
use lbox_workspace::review::Review;
use lbox_workspace::review::apply::{self, Applier, Left, Outcome};
use serde_json::json;

use self::choice::Chooser;
use crate::commits::Pending;
use crate::context::Context;
use crate::{commits, output, review, start};

/// Bring the changes of a box in review mode into the workspace, and its commits onto a branch
#[derive(Debug, Args)]
pub struct Apply {
    /// Only these files and folders, and no commits [default: all that git does not ignore]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show each file's diff, and ask
    #[arg(short, long, conflicts_with = "json")]
    interactive: bool,
    /// Take files that the host runs by itself, such as .envrc, without asking
    #[arg(long)]
    allow_host_run: bool,
    /// Take the box's version of the named paths even where the host has changed them too; --undo brings yours back
    #[arg(long, requires = "paths")]
    overwrite: bool,
    /// Take back the last apply; its changes are pending again
    #[arg(long, conflicts_with_all = ["paths", "interactive", "allow_host_run", "overwrite"])]
    undo: bool,
    /// Print what was done as JSON
    #[arg(long)]
    json: bool,
}

impl Apply {
    pub fn run(&self, context: &Context) -> Result<()> {
        let (dir, record) = context.nearest_box()?;
        let review = review::of(&dir, &record)?;
        let chooser = Chooser::new(self, context, &record, &review)?;
        if !self.paths.is_empty() && dir.has_supervisor() {
            // A mistyped path is no reason to stop the box.
            Outer::run(&context.dirs.data, || chooser.changes().map(drop))?;
        }
        let _locks = hold(&dir, &record)?;

        let outcome = Outer::run(&context.dirs.data, || {
            let applier = applier(&review)?;
            if self.undo {
                return applier.undo();
            }
            let (chosen, mut left) = chooser.choose()?;
            let mut outcome = applier.apply(&chosen)?;
            outcome.left.append(&mut left);
            Ok(outcome)
        })?;
        if self.json {
            let done = if self.undo { "undone" } else { "applied" };
            output::json(
                &json!({ done: outcome.done, "overwritten": outcome.overwritten, "left": outcome.left }),
            )?;
        }
        tell(&outcome);
        if self.wants_commits(context, &review)? {
            commits::import(context, (&dir, &record), &review)?;
        }
        if outcome.left.is_empty() {
            return Ok(());
        }
        let hint = if outcome.left.iter().any(|left| left.reason.starts_with(apply::HOST_CHANGED)) {
            "`lbox diff PATH` compares the two; `lbox apply --overwrite PATH` takes the box's version, and \
             `lbox discard PATH` keeps yours"
        } else {
            "`lbox diff PATH` shows the box's version, and `lbox discard PATH` drops it"
        };
        Err(Report::new(format!("left {} untouched", review::count(outcome.left.len(), "file")))
            .or_hint(hint))
    }

    fn wants_commits(&self, context: &Context, review: &Review) -> Result<bool> {
        if self.undo || !self.paths.is_empty() {
            return Ok(false);
        } else if !self.interactive {
            return Ok(true);
        }
        let Some(pending) = Pending::of(&commits::open(context, review)?)?.phrase() else { return Ok(false) };
        output::confirm(&format!("The box has {pending}. Bring them out?"))
    }
}

/// Stops the box, and keeps it stopped until the files are dropped.
fn hold(dir: &BoxDir, record: &Record) -> Result<[File; 2]> {
    let stop = || {
        Running::find(dir)?.map_or(Ok(()), |running| {
            output::step(format!("Stopping the box {}, so that its files hold still", record.name));
            running.stop()
        })
    };
    // Stopping ends any lifecycle command that holds the lock. Another may start the box meanwhile.
    stop()?;
    let lock = start::lock(dir)?;
    stop()?;
    Ok([lock, dir.lock_run()?])
}

/// For whoever has just taken the box's lock: finishes an apply or undo that was cut off.
pub fn finish_interrupted(dir: &BoxDir) -> Result<()> {
    if !apply::is_unfinished(&dir.review()) {
        return Ok(());
    }
    // With the workspace gone there is nothing to finish, and the box must still be removable.
    let Some(review) = Review::open(&dir.review())?.filter(|review| review.workspace.is_dir()) else {
        return Ok(());
    };
    output::step("Finishing an `lbox apply` that was interrupted");
    let outcome = Outer::run(dir.data(), || applier(&review)?.recover())?;
    outcome.iter().for_each(tell);
    Ok(())
}

fn applier(review: &Review) -> Result<Applier<'_>> {
    // Only root's U0 has this id, and there a process is root's stand-in rather than root.
    let is_roots = review.workspace.metadata().is_ok_and(|it| it.uid() == HOST_ROOT);
    Applier::new(review, is_roots.then_some(HOST_ROOT))
}

fn tell(outcome: &Outcome) {
    output::step(match (outcome.is_undo, outcome.done.len()) {
        (false, 0) => "Applied no file".into(),
        (false, count) => {
            format!("Applied {}; `lbox apply --undo` takes that back", review::count(count, "file"))
        }
        (true, count) => {
            format!("Put back {}; the box's changes are pending again", review::count(count, "file"))
        }
    });
    for path in &outcome.overwritten {
        output::notice(format!("{}: overwrote the host's own change", one_line(path)));
    }
    for Left { path, reason } in &outcome.left {
        output::notice(format!("{}: {reason}", one_line(path)));
    }
}
