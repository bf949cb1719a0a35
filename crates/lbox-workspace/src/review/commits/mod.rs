//! Brings the commits of a box in review mode out, as objects onto a branch of the host's repository.
//!
//! The box wrote its `.git`, so no git ever opens it. lbox reads the refs and streams the objects as packs,
//! which git takes as it would from a remote. The box may be running or stopped.

mod branch;
mod git;
mod lfs;
mod pack;
mod refs;
mod written;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use lbox_base::{Context, Report, Result};

use self::git::{Git, Quarantine};
pub use self::refs::{Tip, TipKind};
use self::written::Written;
use super::{Review, main_repository};
use crate::guard::Folder;
use crate::guard::layout::{self, Repository};

/// A box's changes to one repository, and the host's own.
#[derive(Debug)]
pub struct Commits {
    /// Its name, if this is a submodule.
    pub submodule: Option<String>,
    written: Written,
    /// `None` if the host has no repository there.
    git: Option<Git>,
    /// The folder with `HEAD`, in the git folder.
    own: PathBuf,
}

#[derive(Debug)]
pub struct Imported {
    pub tip: Tip,
    /// The host's branch or other ref that now has it.
    pub name: String,
    /// How many commits were new to the host.
    pub count: usize,
    /// The files that those commits add or change.
    pub paths: BTreeSet<PathBuf>,
    pub lfs_objects: usize,
}

impl Commits {
    /// The workspace's repository and then its submodules, as far as the box has written to them.
    /// `search_path` is a `PATH` that no box can write to.
    pub fn all(review: &Review, search_path: &OsStr) -> Result<Vec<Self>> {
        let host = Repository::of(&review.workspace);
        let [outside, ..] = main_repository(&review.folder);
        let (layer, path) = review.git_layer(host.as_ref());
        let find = || -> io::Result<_> {
            let mut all = Vec::new();
            if let Some(written) = Written::open(&layer, &path)? {
                let (git, own) = host
                    .as_ref()
                    .map(|it| (Git::new(it.common.clone(), search_path), it.own.clone()))
                    .unzip();
                let top = Self { submodule: None, written, git, own: own.unwrap_or_default() };
                all = top.submodules(search_path)?;
                all.insert(0, top);
            }
            // The workspace was a linked worktree, and its repository has moved or gone.
            if layer != outside
                && let Some(written) = Written::open(&outside, "".as_ref())?
            {
                all.push(Self { submodule: None, written, git: None, own: PathBuf::new() });
            }
            Ok(all)
        };
        find().context("cannot read the box's .git")
    }

    /// One that only the box has is left out if it is no more than a clone.
    fn submodules(&self, search_path: &OsStr) -> io::Result<Vec<Self>> {
        let files = self.written.files(self.own.join("modules"))?;
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let top = self.git.as_ref().map(|git| git.folder().join(&self.own));
        let on_host =
            top.as_deref().and_then(|top| Folder::open(top).ok()).map(|it| layout::git_folders(&it));
        let on_host: BTreeSet<_> = on_host.into_iter().flatten().skip(1).collect();
        let heads = files.iter().filter(|path| path.ends_with("HEAD")).filter_map(|path| path.parent());
        let has_objects = |folder: &&Path| {
            let objects = folder.join("objects");
            files.iter().any(|path| path.starts_with(&objects))
        };
        let in_box = heads.filter(has_objects).filter_map(|folder| folder.strip_prefix(&self.own).ok());

        let mut found = Vec::new();
        for folder in in_box.chain(on_host.iter().map(AsRef::as_ref)).collect::<BTreeSet<&Path>>() {
            let Some(written) = self.written.below(&self.own.join(folder))? else { continue };
            let git = top
                .as_ref()
                .filter(|_| on_host.contains(folder))
                .map(|top| Git::new(top.join(folder), search_path));
            if git.is_some() || !refs::is_mere_clone(&written.text("logs/HEAD")?.unwrap_or_default()) {
                let name = folder.strip_prefix("modules").unwrap_or(folder).to_string_lossy();
                found.push(Self { submodule: Some(name.into()), written, git, own: PathBuf::new() });
            }
        }
        Ok(found)
    }

    /// What the host lacks, the current branch first.
    /// It reads no object of the box's, and runs no git unless the box has written a ref.
    pub fn pending(&self) -> Result<Vec<Tip>> {
        let host_head = self.git.as_ref().and_then(|git| git.current_branch(&self.own));
        let mut tips =
            refs::tips(&self.written, &self.own, host_head).context("cannot read the box's branches")?;
        if let Some(git) = self.git.as_ref().filter(|_| !tips.is_empty()) {
            let (known, marks) = (known(git, &tips)?, branch::marks(git)?);
            tips.retain(|tip| match tip.kind {
                TipKind::Mark => !marks.contains(&(tip.name.clone(), tip.id.clone())),
                TipKind::Branch | TipKind::Stash => !known.contains(&tip.id),
            });
        }
        Ok(tips)
    }

    /// How many LFS objects only the box has.
    pub fn lfs_objects(&self) -> Result<usize> {
        Ok(lfs::only_in_box(&self.written, self.git.as_ref())?.len())
    }

    /// Puts the first pending branch on `lbox/NAME`, and any other tips beside it. Each is told as it arrives.
    /// One that is refused does not hold up the rest.
    pub fn import(&self, name: &str, mut tell: impl FnMut(Imported)) -> Result<()> {
        let tips = self.pending()?;
        let Some(first) = tips.first() else { return Ok(()) };
        let git = self.git.as_ref().ok_or_else(|| match self.submodule {
            Some(_) => Report::new("the box has commits, but the host has not cloned it")
                .or_hint("run `git submodule update --init` on the host, and try again"),
            None => Report::new("the box has commits, but the workspace has no repository on the host")
                .or_hint(
                    "run `git init` there, or `git worktree repair` in a linked worktree, and try again",
                ),
        })?;
        let quarantine = git.quarantine()?;
        pack::unload(&self.written, first.id.len(), &quarantine)
            .map_err(|it| it.during("cannot take the box's objects"))?;

        let mut outcome = Ok(());
        for (index, tip) in tips.into_iter().enumerate() {
            let step = format!("cannot import {:?}", tip.name);
            match self.take((git, &quarantine), name, tip, index == 0) {
                Ok(imported) => imported.into_iter().for_each(&mut tell),
                Err(report) => outcome = outcome.and(Err(report.during(step))),
            }
        }
        outcome
    }

    /// The ref comes last, so a tip stays pending until all that it needs is there.
    fn take(
        &self,
        (git, quarantine): (&Git, &Quarantine<'_>),
        name: &str,
        tip: Tip,
        is_first: bool,
    ) -> Result<Option<Imported>> {
        let is_mark = tip.kind == TipKind::Mark;
        let count =
            quarantine.count_new(&format!("{}^{{{}}}", tip.id, if is_mark { "object" } else { "commit" }))?;
        if count == 0 && !is_mark {
            return Ok(None);
        }
        let objects = quarantine.list_new(&tip.id)?;
        quarantine.admit(&objects)?;
        let paths = if count == 0 { BTreeSet::new() } else { quarantine.paths_written(&tip.id)? };
        let lfs_objects = lfs::admit(&self.written, git, quarantine, &objects)?;
        let name = if is_mark {
            branch::set_mark(git, name, &tip)?
        } else {
            let is_main = is_first && tip.kind == TipKind::Branch;
            branch::set(git, &branch::name(name, (!is_main).then_some(&tip.name)), &tip.id)?
        };
        Ok(Some(Imported { tip, name, count, paths, lfs_objects }))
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
