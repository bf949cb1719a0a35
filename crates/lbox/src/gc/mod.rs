//! Frees the disk of what no box uses.
//!
//! | What | Is kept by |
//! |---|---|
//! | A box's images | Its record |
//! | What a box has mounted | Its supervisor's locks on those folders |
//! | What a pull, a build or a start is about to use | That command's [`Lease`] |
//! | A box's folder | Its record, or the lock of the command that works on it |

mod advice;
mod bin;
mod leftovers;
mod shared;

use std::fs::File;
use std::time::{Duration, Instant};

pub use advice::Advice;
use bin::Bin;
pub use bin::{Freed, Kind};
use lbox_base::in_use::Lease;
use lbox_base::{Context as _, Dirs, Report, Result};
use lbox_runtime::ids::Outer;
use lbox_runtime::init::Limit;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::{output, ssh, watched};

/// Enough for a start to end. A build may take an hour.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy)]
pub struct Options {
    pub dry_run: bool,
    /// Also what only saves time, or has only a name to keep it.
    pub all: bool,
    /// For pulls, builds and starts, however long they take.
    pub wait: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub freed: Freed,
    /// Each image that went, by its names, or else by its id.
    pub images: Vec<String>,
    /// What could not be looked at, and why.
    pub skipped: Vec<Report>,
    /// What could not be deleted.
    pub failures: Vec<Report>,
    pub advice: Vec<Advice>,
}

pub fn collect(context: &Context, options: Options) -> Result<Outcome> {
    let dirs = &context.dirs;
    let _turn = if options.dry_run { None } else { Some(take_turn(dirs)?) };
    // Layers and boxes have files of every id.
    let mut outcome = Outer::run(&dirs.data, || collect_in_outer(context, options))?;
    outcome.freed.add(Kind::SshEntries, ssh::count_stale(context), 0);
    if !options.dry_run {
        if outcome.freed.has(Kind::SshEntries) {
            ssh::refresh(context);
        }
        // The watch of a killed run ends with that run's folder.
        watched::tell_all(dirs);
    }
    Ok(outcome)
}

fn collect_in_outer(context: &Context, options: Options) -> Result<Outcome> {
    // Deleting takes a descriptor for each level of folders.
    Limit::open_files().apply()?;
    let (mut bin, mut outcome) = (Bin::new(options.dry_run), Outcome::default());
    let chosen = be_alone(&context.dirs, options.wait)
        .and_then(|_lease| shared::choose(context, options.all, &mut bin, &mut outcome));
    outcome.skipped.extend(chosen.err().map(|report| report.during("kept all images and caches")));
    bin.empty();
    if !options.dry_run && !outcome.images.is_empty() {
        bin.failures.extend(context.store().forget_deleted().err());
    }
    leftovers::clear(&context.dirs, &mut bin)?;
    outcome.advice.extend(advice::of_data(&context.dirs)?);
    Ok(Outcome { freed: bin.freed, failures: bin.failures, ..outcome })
}

/// Two at once would delete, and count, the same folders.
fn take_turn(dirs: &Dirs) -> Result<File> {
    let path = dirs.data.join("locks");
    Dirs::create_private(&path)?;
    let step = || format!("cannot lock {}", path.display());
    let folder = File::open(&path).with_context(step)?;
    if folder.try_lock().is_err() {
        output::step("Waiting for another `lbox gc`");
        folder.lock().with_context(step)?;
    }
    Ok(folder)
}

fn be_alone(dirs: &Dirs, waits: bool) -> Result<Lease> {
    let (start, mut has_told) = (Instant::now(), false);
    loop {
        if let Some(lease) = Lease::try_alone(dirs)? {
            return Ok(lease);
        }
        if !waits && start.elapsed() > PATIENCE {
            return Err(Report::new("a pull, a build or a start is under way")
                .or_hint("`lbox gc --wait` waits until it has ended"));
        }
        if waits && !std::mem::replace(&mut has_told, true) {
            output::step("Waiting for a pull, a build or a start to end");
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
