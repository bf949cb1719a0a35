//! `lbox rm`.

use std::path::PathBuf;

use clap::Args;
use lbox_base::text::one_line;
use lbox_base::{Report, Result};
use lbox_build::run::{caches_of, remove_caches};
use lbox_plan::Decisions;
use lbox_runtime::ids::Outer;
use lbox_supervisor::Running;
use lbox_supervisor::boxes::BoxDir;
use lbox_workspace::review::Review;
use lbox_workspace::review::commits::Commits;

use crate::commits::Pending;
use crate::context::Context;
use crate::review::{count, some_of};
use crate::{commits, output, ssh, start, watched};

/// Delete the box and its files; the workspace is never touched
#[derive(Debug, Args)]
pub struct Rm {
    /// A name from `lbox ls`, or an id from `lbox gc` [default: this folder's box]
    pub name: Option<String>,
    /// Stop the box if it is running, and drop changes and commits that were not applied
    #[arg(short, long)]
    force: bool,
    /// Delete the project's named volumes and the cache mounts of its builds too
    #[arg(long)]
    volumes: bool,
}

impl Rm {
    pub fn run(&self, context: &Context) -> Result<()> {
        let left_over = match &self.name {
            None => Some(context.box_dir(&context.here)),
            Some(id) => BoxDir::all_with_only_volumes(&context.dirs)?.into_iter().find(|dir| dir.id() == id),
        };
        if let Some(left_over) = left_over.filter(|_| self.volumes)
            && left_over.record()?.is_none()
            && (!left_over.volume_names()?.is_empty()
                || caches_of(&context.dirs, left_over.project_id()).exists())
        {
            let lock = start::lock(&left_over)?;
            self.finish_volumes(context, &left_over)?;
            return left_over.unlock_for_good(lock);
        }

        let is_named = |dir: &BoxDir| self.name.as_deref() == Some(dir.id()) && !dir.is_run();
        if let Some(dir) = BoxDir::all(&context.dirs)?.into_iter().find(is_named).filter(|_| self.force) {
            let lock = dir.lock(|| ())?;
            if dir.record()?.is_none() {
                dir.remove()?;
                output::step(format!("Removed what was left of the box {}", dir.id()));
                return dir.unlock_for_good(lock);
            }
        }

        let (dir, record) = context.chosen_box(self.name.as_deref())?;
        // Stopping ends any lifecycle command that holds the lock. Another may start the box meanwhile.
        self.stop(&dir, &record.name)?;
        let lock = start::lock(&dir)?;
        self.stop(&dir, &record.name)?;
        if !self.force {
            confirm_loss(context, &dir, &record.name)?;
        }
        watched::tell(&dir);
        if dir.others()?.is_empty() {
            dir.remove()?;
            dir.forget_traces()?;
            // Whatever is put in this folder next is another project.
            Decisions::load(&context.dirs, &record.project.folder)?.revoke_all()?;
        } else {
            dir.remove_leaving_traces(&record)?;
        }
        ssh::refresh(context);
        output::step(format!("Removed the box {}", record.name));
        self.finish_volumes(context, &dir)?;
        dir.unlock_for_good(lock)
    }

    fn stop(&self, dir: &BoxDir, name: &str) -> Result<()> {
        match Running::find(dir)? {
            Some(running) if self.force => running.stop(),
            Some(_) => {
                let force = if dir.review().exists() {
                    "; --force would also drop any work that was not applied"
                } else {
                    ", or add --force"
                };
                Err(Report::new(format!("the box {name} is running"))
                    .or_hint(format!("run `lbox stop {name}` first{force}")))
            }
            None => Ok(()),
        }
    }

    fn finish_volumes(&self, context: &Context, dir: &BoxDir) -> Result<()> {
        if self.volumes && dir.others()?.is_empty() && remove_caches(&context.dirs, dir.project_id())? {
            output::step("Removed the cache mounts of the project's builds");
        }
        let names = dir.volume_names()?.join(", ");
        if names.is_empty() {
            return Ok(());
        }
        if self.volumes {
            dir.remove_volumes()?;
            output::step(format!("Removed the volumes {names}"));
        } else {
            let flag = dir.label().map(|label| format!(" --name {label}")).unwrap_or_default();
            output::notice(format!(
                "kept the volumes {names}; `lbox rm --volumes{flag}` in the project's folder deletes them"
            ));
        }
        Ok(())
    }
}

fn confirm_loss(context: &Context, dir: &BoxDir, name: &str) -> Result<()> {
    let unapplied = unapplied(context, dir).map_err(|report| Report {
        hint: Some("--force removes it all the same".into()),
        ..report.during(format!("cannot tell whether the box {name} has work that was not applied"))
    })?;
    if unapplied.is_empty() {
        return Ok(());
    }
    let message = format!("the box {name} has work that was not applied: {}", unapplied.join("; "));
    if output::can_ask() && output::confirm(&format!("Delete it for good, though {message}?"))? {
        return Ok(());
    }
    Err(Report::new(message).or_hint(
        "`lbox diff` shows it, `lbox apply` takes it (an ignored file if you name it), and --force drops it",
    ))
}

/// What only the box's review layer has, a phrase for each kind. Ignored build output does not count.
fn unapplied(context: &Context, dir: &BoxDir) -> Result<Vec<String>> {
    let Some(review) = Review::open(&dir.review())? else { return Ok(Vec::new()) };
    let (files, ignored, nested): (usize, Vec<String>, Vec<String>) = Outer::run(&context.dirs.data, || {
        let changes = review.changes()?;
        let names = |paths: Vec<PathBuf>| paths.iter().map(|path| path.to_string_lossy().into()).collect();
        let files = changes.iter().filter(|change| !change.is_ignored).count();
        Ok((files, names(review.ignored_work(&changes)?), names(review.nested_repositories()?)))
    })?;
    let repositories = commits::open(context, &review)?;
    let lfs = repositories.iter().map(Commits::lfs_objects).sum::<Result<usize>>()?;
    let phrases = [
        (files > 0).then(|| count(files, "changed file")),
        (!ignored.is_empty())
            .then(|| format!("{} ({})", count(ignored.len(), "ignored file"), some_of(&ignored))),
        Pending::of(&repositories)?.phrase(),
        (lfs > 0).then(|| count(lfs, "LFS object")),
    ];
    let nested = nested.iter().map(|path| format!("git objects in {}/.git", one_line(path)));
    Ok(phrases.into_iter().flatten().chain(nested).collect())
}
