//! Brings a box's changes into the workspace, and takes them back.
//!
//! An apply first copies both versions of every file into a journal, and only then touches the workspace.
//! Whatever follows can be done twice, so one that was cut off is finished by doing it again. The box must
//! be stopped, and its lock held.

mod journal;
mod layer;
mod plan;
mod replay;
mod swap;
mod tree;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use journal::{Entry, Journal, Shelf, Stage};
use layer::Layer;
use lbox_base::{Context, Move, Report, Result};
use plan::Plan;
use replay::Replay;
use serde::{Deserialize, Serialize};
use tree::{State, Tree};

use super::{Change, Review};

pub const HOST_CHANGED: &str = "the host has changed it meanwhile";

/// The paths are for showing.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub is_undo: bool,
    pub done: Vec<String>,
    /// Those of an apply's `done` that were conflicts.
    pub overwritten: Vec<String>,
    pub left: Vec<Left>,
}

/// A path that stays as the host has it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Left {
    pub path: String,
    pub reason: String,
}

impl Left {
    pub fn new(path: &Path, reason: impl Display) -> Self {
        Self { path: path.display().to_string(), reason: reason.to_string() }
    }
}

/// Whether an apply or undo in this review folder was cut off.
pub fn is_unfinished(folder: &Path) -> bool {
    shelf(folder).unfinished().is_some()
}

pub(super) fn follow(folder: &Path, moved: &Move) -> Result<()> {
    let shelf = shelf(folder);
    shelf.applied().into_iter().map(Stage::Applied).chain(shelf.unfinished()).try_for_each(|stage| {
        let journal = shelf.load(stage)?;
        shelf.save(stage, &Journal { workspace: moved.of(&journal.workspace), ..journal })
    })
}

fn shelf(folder: &Path) -> Shelf {
    Shelf(folder.join("applies"))
}

/// Belongs in U0.
#[derive(Debug)]
pub struct Applier<'a> {
    review: &'a Review,
    shelf: Shelf,
    workspace: Tree,
    layer: Layer,
}

impl<'a> Applier<'a> {
    /// `owner` gets what is made in the workspace, if that is not to be this process.
    pub fn new(review: &'a Review, owner: Option<u32>) -> Result<Self> {
        let cannot_open = |path: &Path| format!("cannot open {}", path.display());
        let upper = review.upper().canonicalize().and_then(|real| Tree::open(&real, None));
        Ok(Self {
            review,
            shelf: shelf(&review.folder),
            workspace: Tree::open(&review.workspace, owner)
                .with_context(|| cannot_open(&review.workspace))?,
            layer: Layer(upper.with_context(|| cannot_open(&review.upper()))?),
        })
    }

    /// `changes` are some of [`Review::changes`], in its order. One that is a conflict overwrites the host's file.
    pub fn apply(&self, changes: &[Change]) -> Result<Outcome> {
        let (mut plan, mut left) = (Plan::new(&self.workspace, &self.layer), Vec::new());
        for change in changes {
            match plan.add(change) {
                Ok(reason) => left.extend(reason.map(|reason| Left::new(&change.path, reason))),
                Err(error) => left.push(Left::new(&change.path, error)),
            }
        }
        let mut entries = plan.keep_copies(&self.shelf.begin()?, &mut left);

        // An edit of the host's either shows now, or came after the copy and shows when the file is swapped.
        let outdated = self.review.changes()?.into_iter().filter(|change| change.host_changed);
        let outdated: BTreeSet<_> = outdated.map(|change| change.path).collect();
        let conflicts: BTreeSet<_> =
            changes.iter().filter(|it| it.host_changed).map(|it| it.path.as_path()).collect();
        for entry in entries.iter_mut().filter(|it| !it.is_void && outdated.contains(it.path())) {
            entry.is_conflict = conflicts.contains(entry.path());
            if !entry.is_conflict {
                entry.is_void = true;
                left.push(Left::new(entry.path(), HOST_CHANGED));
            }
        }

        self.shelf.save(Stage::Scratch, &Journal::new(&self.review.workspace, entries)?)?;
        self.shelf.advance(Stage::Scratch, Stage::Applying)?;
        let mut outcome = self.finish(Stage::Applying)?;
        outcome.left.append(&mut left);
        Ok(outcome)
    }

    /// Takes back the last apply that still stands.
    pub fn undo(&self) -> Result<Outcome> {
        let Some(last) = self.shelf.applied().first().copied().map(Stage::Applied) else {
            return Err(Report::new("there is no apply to undo").or_hint("`lbox diff` shows what is pending"));
        };
        self.load(last)?;
        self.shelf.advance(last, Stage::Undoing)?;
        self.finish(Stage::Undoing)
    }

    /// Finishes an apply or undo that was cut off.
    pub fn recover(&self) -> Result<Option<Outcome>> {
        self.shelf.unfinished().map(|stage| self.finish(stage)).transpose()
    }

    fn load(&self, stage: Stage) -> Result<Journal> {
        let journal = self.shelf.load(stage)?;
        if journal.workspace != self.review.workspace {
            return Err(Report::new(format!("the last apply was to {}", journal.workspace.display()))
                .or_hint("give the box that workspace again to undo it"));
        }
        Ok(journal)
    }

    fn finish(&self, stage: Stage) -> Result<Outcome> {
        let (mut journal, copies) = (self.load(stage)?, self.shelf.copies(stage)?);
        let is_undo = stage == Stage::Undoing;
        let replay =
            Replay { journal: &journal, workspace: &self.workspace, copies: &copies, is_forward: !is_undo };
        let results = replay.run();

        let mut outcome = Outcome { is_undo, ..Outcome::default() };
        let (mut done, mut outdated) = (Vec::<PathBuf>::new(), Vec::<PathBuf>::new());
        for (index, entry) in journal.live() {
            let result = &results[index];
            let is_only_copy = entry.is_conflict && matches!(entry.before, State::File { .. });
            if is_undo && is_only_copy && matches!(result, Ok(false)) {
                let place = self.shelf.rescue(&journal, index)?;
                let reason = format!("{HOST_CHANGED}; what the apply overwrote is in {}", place.display());
                outcome.left.push(Left::new(entry.path(), reason));
            } else {
                outcome.tell(entry, result);
            }
            match result {
                Ok(true) if is_undo && entry.is_conflict => outdated.push(entry.path().into()),
                Ok(true) => done.push(entry.path().into()),
                Ok(false) => outdated.push(entry.path().into()),
                Err(_) => {}
            }
        }
        if is_undo {
            self.review.accept_host(&done)?;
            self.mark_outdated(&outdated)?;
            self.layer
                .restore(&journal, &copies, &self.workspace)
                .context("cannot give the box its changes back")?;
        } else {
            self.review.forget(&done)?;
        }

        for (entry, result) in journal.entries.iter_mut().zip(&results) {
            // What an undo failed at, as on a full disk, is kept for another try.
            entry.is_void |= if is_undo { result.is_ok() } else { !matches!(result, Ok(true)) };
        }
        self.shelf.file_away(stage, &journal).map(|()| outcome)
    }

    /// The box's versions of these files lack an edit of the host's, so no later apply may take them.
    fn mark_outdated(&self, paths: &[PathBuf]) -> Result<()> {
        let mut manifest = self.review.manifest()?;
        paths.iter().for_each(|path| manifest.outdate(path));
        manifest.write(&self.review.folder)
    }
}

impl Outcome {
    /// Folders only come and go with their files, and are not worth a word unless that fails.
    fn tell(&mut self, entry: &Entry, result: &io::Result<bool>) {
        let found = if self.is_undo { &entry.after } else { &entry.before };
        match result {
            Err(error) => self.left.push(Left::new(entry.path(), error)),
            Ok(_) if entry.is_only_folder() => {}
            Ok(true) => {
                let path = entry.path().display().to_string();
                self.overwritten.extend((entry.is_conflict && !self.is_undo).then(|| path.clone()));
                self.done.push(path);
            }
            Ok(false) if found.is_folder() => {
                self.left.push(Left::new(entry.path(), "the host has a folder there that is not empty"));
            }
            Ok(false) => self.left.push(Left::new(entry.path(), HOST_CHANGED)),
        }
    }
}
