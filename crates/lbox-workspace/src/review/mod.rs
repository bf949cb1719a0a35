//! Review mode: an overlay keeps a box's changes from the workspace until the user applies them.
//!
//! ```text
//! review/
//!     changes/ work/          the overlay's upper layer
//!     manifest.json, stamps   which version of each of the host's files the box started from
//!     main-repository/        for a linked worktree, what the box has done to its repository
//! ```
//!
//! The layer's files may belong to any of the box's ids, so all but [`Review::open`] belongs in U0.

pub mod apply;
mod build_output;
mod changes;
pub mod commits;
pub mod diff;
mod forget;
mod ignored;
mod indexes;
mod manifest;
mod tree;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

pub use changes::{Change, Kind, Mode, Version};
use lbox_base::{Context, Move, Report, Result};
use manifest::Manifest;
use tree::Folder;

use crate::guard::layout::Repository;

const MAIN_REPOSITORY: &str = "main-repository";

/// The upper and work folders of the overlay over a linked worktree's main git folder, and the git guard's
/// store for it. `folder` is the review's.
pub fn main_repository(folder: &Path) -> [PathBuf; 3] {
    ["changes", "work", "guard"].map(|name| folder.join(MAIN_REPOSITORY).join(name))
}

/// One box's layer over one workspace.
#[derive(Debug, Clone)]
pub struct Review {
    pub folder: PathBuf,
    /// The host's folder.
    pub workspace: PathBuf,
}

impl Review {
    /// `None` if the box has never run in review mode.
    pub fn open(folder: &Path) -> Result<Option<Self>> {
        Ok(Manifest::read(folder)?
            .map(|manifest| Self { folder: folder.into(), workspace: manifest.workspace }))
    }

    /// Gets the layer ready for a start of its box.
    pub fn begin(folder: &Path, workspace: &Path, notices: &mut Vec<String>) -> Result<Self> {
        let (mut changes, mut staged) = (Vec::new(), indexes::Staged::new());
        if let Some(earlier) = Self::open(folder)? {
            staged = earlier.manifest()?.staged;
            changes = earlier
                .changes()
                .map_err(|report| report.or_hint("`lbox discard` drops the box's changes"))?;
            if earlier.workspace != workspace && !earlier.is_empty()? {
                let (before, now) = (earlier.workspace.display(), workspace.display());
                return Err(Report::new(format!("the box has changes to {before}, and would now get {now}"))
                    .or_hint("`lbox apply` what you want to keep, then run `lbox discard`"));
            }
        }
        let review = Self { folder: folder.into(), workspace: workspace.into() };
        let create = || {
            fs::create_dir_all(review.work())?;
            fs::create_dir_all(review.upper())?;
            fs::set_permissions(review.upper(), workspace.metadata()?.permissions())
        };
        create().with_context(|| format!("cannot create {}", folder.display()))?;
        let staged = review.renew_indexes(&staged, notices).context("cannot renew the box's git index")?;
        let outdated = changes.iter().filter(|change| change.host_changed);
        Manifest::take(folder, workspace, outdated.map(|change| change.path.as_path()), staged)?;
        Ok(review)
    }

    /// Makes the layer, and the applies that can be undone, those of a workspace that was moved.
    pub fn follow(&self, moved: &Move) -> Result<()> {
        apply::follow(&self.folder, moved)?;
        let mut manifest = self.manifest()?;
        manifest.workspace = moved.of(&manifest.workspace);
        manifest.write(&self.folder)
    }

    /// The box's versions of the files.
    pub fn upper(&self) -> PathBuf {
        self.folder.join("changes")
    }

    pub fn work(&self) -> PathBuf {
        self.folder.join("work")
    }

    /// Whether the layer holds nothing at all, not even in `.git`.
    pub fn is_empty(&self) -> Result<bool> {
        let [git, ..] = main_repository(&self.folder);
        Ok(self.sides()?.0.names().context("cannot list the box's changes")?.is_empty()
            && !fs::read_dir(git).is_ok_and(|mut names| names.next().is_some()))
    }

    /// The upper layer that has what the box did to the `host`'s git folder, and that folder's path in it.
    fn git_layer(&self, host: Option<&Repository>) -> (PathBuf, PathBuf) {
        let [outside, ..] = main_repository(&self.folder);
        let inside = host.map_or(Ok(".git".as_ref()), |host| host.common.strip_prefix(&self.workspace));
        inside.map_or((outside, PathBuf::new()), |git: &Path| (self.upper(), git.into()))
    }

    /// The box's side and the host's.
    fn sides(&self) -> Result<(Folder, Folder)> {
        let open =
            |path: &Path| Folder::open(path).with_context(|| format!("cannot open {}", path.display()));
        Ok((open(&self.upper())?, open(&self.workspace)?))
    }

    fn manifest(&self) -> Result<Manifest> {
        Manifest::read(&self.folder)?.ok_or_else(|| Report::new("the box has just been removed"))
    }
}

/// In any case, since some filesystems ignore it.
fn is_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}
