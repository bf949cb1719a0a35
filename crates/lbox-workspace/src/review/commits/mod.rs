//! Brings the commits of a box in review mode out, as objects onto a branch of the host's repository.
//!
//! The box wrote its `.git`, so no git ever opens it. lbox reads the refs and streams the objects as packs,
//! which git takes as it would from a remote. The box may be running or stopped.

mod branch;
mod git;
mod pack;
mod refs;
mod written;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use lbox_base::{Context, Report, Result};

use self::git::Git;
pub use self::refs::Tip;
use self::written::Written;

/// A box's changes to a repository, and the host's own.
#[derive(Debug)]
pub struct Commits {
    written: Option<Written>,
    /// `None` if the host has no repository there.
    git: Option<Git>,
}

#[derive(Debug)]
pub struct Imported {
    pub tip: Tip,
    /// The host's branch that now has it.
    pub branch: String,
    /// How many commits were new to the host.
    pub count: usize,
}

impl Commits {
    /// `changes` is the upper layer over `workspace`. `search_path` is a `PATH` that no box can write to.
    pub fn open(changes: &Path, workspace: &Path, search_path: &OsStr) -> Result<Self> {
        let written = Written::open(changes).context("cannot read the box's .git")?;
        Ok(Self { written, git: Git::of(workspace, search_path) })
    }

    /// The box's branches with commits that no ref of the host leads to, the current one first.
    /// It reads no object of the box's, and runs no git unless the box has written a ref.
    pub fn pending(&self) -> Result<Vec<Tip>> {
        let Some(written) = &self.written else { return Ok(Vec::new()) };
        let mut tips = refs::tips(written, self.git.as_ref().and_then(Git::current_branch))
            .context("cannot read the box's branches")?;
        if let Some(git) = self.git.as_ref().filter(|_| !tips.is_empty()) {
            let known = known(git, &tips)?;
            tips.retain(|tip| !known.contains(&tip.id));
        }
        Ok(tips)
    }

    /// Whether the box has objects in a submodule, which [`Self::import`] does not bring out.
    pub fn has_submodule_objects(&self) -> Result<bool> {
        let found = self.written.as_ref().map(|written| written.files("modules")).transpose();
        let files = found.context("cannot read the box's submodules")?.unwrap_or_default();
        Ok(files.iter().any(|path| path.iter().any(|part| part == "objects")))
    }

    /// Whether the box has LFS objects, which [`Self::import`] does not bring out either.
    pub fn has_lfs_objects(&self) -> Result<bool> {
        let found = self.written.as_ref().map(|written| written.files("lfs/objects")).transpose();
        Ok(found.context("cannot read the box's LFS objects")?.is_some_and(|files| !files.is_empty()))
    }

    /// Puts the first pending tip on `lbox/NAME`, and any others beside it. Each is told as it arrives.
    /// One that is refused does not hold up the rest.
    pub fn import(&self, name: &str, mut tell: impl FnMut(Imported)) -> Result<()> {
        let tips = self.pending()?;
        let (Some(written), Some(first)) = (&self.written, tips.first()) else { return Ok(()) };
        let git = self.git.as_ref().ok_or_else(|| {
            Report::new("the box has commits, but the workspace has no .git folder on the host")
                .or_hint("run `git init` there, and try again")
        })?;
        let quarantine = git.quarantine()?;
        pack::unload(written, first.id.len(), &quarantine)
            .map_err(|it| it.during("cannot take the box's objects"))?;

        let mut outcome = Ok(());
        for (index, tip) in tips.into_iter().enumerate() {
            let wanted = branch::name(name, (index > 0).then_some(&tip.name));
            let take = || {
                let count = quarantine.admit(&tip.id)?;
                (count > 0).then(|| Ok((branch::set(git, &wanted, &tip.id)?, count))).transpose()
            };
            match take().map_err(|report: Report| report.during(format!("cannot import {:?}", tip.name))) {
                Ok(Some((branch, count))) => tell(Imported { tip, branch, count }),
                Ok(None) => {}
                Err(report) => outcome = outcome.and(Err(report)),
            }
        }
        outcome
    }
}

/// Those that the host has, and would not lose in a `git gc`.
fn known(git: &Git, tips: &[Tip]) -> Result<BTreeSet<String>> {
    let ids: String = tips.iter().map(|tip| format!("{}\n", tip.id)).collect();
    let found = git.ask(&["cat-file", "--batch-check=%(objectname) %(objecttype)"], &ids)?;
    let mut present: BTreeSet<_> =
        found.lines().filter_map(|line| line.strip_suffix(" commit")).map(String::from).collect();
    if !present.is_empty() {
        let ids: String = present.iter().map(|id| format!("{id}\n")).collect();
        for loose in git.ask(&["rev-list", "--stdin", "--not", "--all", "--reflog"], &ids)?.lines() {
            present.remove(loose);
        }
    }
    Ok(present)
}
