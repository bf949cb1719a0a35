//! Comparing the files that matter with what they were.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lbox_audit::{Event, FileChange};
use lbox_base::stored::Stored;
use lbox_base::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};

use super::folders::{self, Folders};
use super::mark::{self, Mark};
use super::tree::Tree;
use super::{Order, STATE, forget_state, git, news, rules};

const MAX_FILES: usize = 4096;
const TOO_MANY: &str = "it has too many files that the host may run, so some are left out";
/// Between two looks, so that a busy box cannot keep this process busy.
const PAUSE: Duration = Duration::from_millis(20);
/// Between two walks of everything, where watches are missing.
const ROUND: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize, Deserialize)]
pub struct State {
    pub order: Order,
    /// `None` until the first look is done.
    marks: Option<Vec<(OsString, Mark)>>,
}

impl Stored for State {
    const VERSION: u32 = 1;
}

impl State {
    pub fn new(order: Order) -> Self {
        Self { order, marks: None }
    }
}

pub struct Watcher<'a> {
    order: Order,
    audit: &'a Path,
    tree: Tree,
    folders: Folders,
    configured: Vec<(PathBuf, &'static str)>,
    marks: Option<BTreeMap<PathBuf, Mark>>,
    told_gaps: BTreeSet<&'static str>,
    /// Whether the box may have stopped long ago.
    is_late: bool,
}

impl<'a> Watcher<'a> {
    pub fn new(State { order, marks }: State, audit: &'a Path) -> Result<Self> {
        let tree = Tree::open(&order.workspace)
            .with_context(|| format!("cannot watch {}", order.workspace.display()))?;
        Ok(Self {
            configured: git::configured(&tree, &order),
            marks: marks.map(|marks| marks.into_iter().map(|(path, mark)| (path.into(), mark)).collect()),
            order,
            audit,
            tree,
            folders: Folders::default(),
            told_gaps: BTreeSet::new(),
            is_late: false,
        })
    }

    pub fn compare_late(mut self) -> Result<()> {
        self.is_late = true;
        self.look(everything())?;
        forget_state(self.audit)
    }

    pub fn follow(&mut self, stopped: BorrowedFd<'_>) -> Result<()> {
        self.folders.start_watching();
        let (mut touched, mut walked, mut is_first) = (everything(), Instant::now(), true);
        loop {
            let began = Instant::now();
            self.look(touched)?;
            let has_gaps = !self.folders.gaps.is_empty();
            if wait(&[stopped], Some(PAUSE.max(began.elapsed()))) {
                break;
            }
            // Only now, so that a short run does not wait for the disk. Until here, ctimes stand in.
            if std::mem::take(&mut is_first) {
                self.save()?;
            }
            let sources: Vec<_> = self.folders.events().into_iter().chain([stopped]).collect();
            wait(&sources, has_gaps.then(|| ROUND.saturating_sub(walked.elapsed())));
            if wait(&[stopped], Some(Duration::ZERO)) {
                break;
            }
            touched = self.folders.touched();
            if has_gaps && walked.elapsed() >= ROUND {
                (touched, walked) = (everything(), Instant::now());
            }
        }
        let touched = self.folders.touched();
        self.look(if self.folders.gaps.is_empty() { touched } else { everything() })?;
        forget_state(self.audit)
    }

    /// Every known file is compared each time, since a write through a hard link shows under another name.
    fn look(&mut self, touched: BTreeSet<PathBuf>) -> Result<()> {
        let is_first = self.marks.is_none();
        let old = self.marks.take().unwrap_or_default();
        let mut new = BTreeMap::new();
        for (path, last) in &old {
            new.extend(Mark::take(&self.tree, path, Some(last)).map(|mark| (path.clone(), mark)));
        }
        self.search(touched, &mut new);
        if new != old {
            let configured = git::configured(&self.tree, &self.order);
            let added = configured.iter().filter(|place| !self.configured.contains(place));
            let added = added.map(|(path, _)| path.clone()).collect();
            self.configured = configured;
            self.search(added, &mut new);
        }

        let mut events = self.changes(&old, &new, is_first);
        let has_changed = !events.is_empty();
        let gaps = self.folders.gaps.iter().filter(|gap| self.told_gaps.insert(gap));
        events.extend(gaps.map(|gap| Event::WatchLimited { reason: (*gap).into() }));
        news::add(self.audit, &self.order.workspace, events)?;
        self.marks = Some(new);
        if has_changed { self.save() } else { Ok(()) }
    }

    fn save(&self) -> Result<()> {
        let marks = self.marks.iter().flatten().map(|(path, mark)| (path.into(), mark.clone())).collect();
        State { order: self.order.clone(), marks: Some(marks) }.save(&self.audit.with_file_name(STATE))
    }

    fn search(&mut self, tops: BTreeSet<PathBuf>, marks: &mut BTreeMap<PathBuf, Mark>) {
        let (mut is_full, mut last) = (false, None::<PathBuf>);
        for top in tops {
            // They are sorted, so a folder comes just before what it holds.
            if last.as_ref().is_some_and(|last| top.starts_with(last)) {
                continue;
            }
            last = Some(top.clone());
            self.folders.walk(&self.tree, top, |path| {
                if why(&self.tree, &self.configured, path).is_none() || marks.contains_key(path) {
                    return;
                }
                if marks.len() < MAX_FILES {
                    marks.extend(Mark::take(&self.tree, path, None).map(|mark| (path.into(), mark)));
                } else {
                    is_full = true;
                }
            });
        }
        self.folders.gaps.extend(is_full.then_some(TOO_MANY));
    }

    fn changes(
        &self,
        old: &BTreeMap<PathBuf, Mark>,
        new: &BTreeMap<PathBuf, Mark>,
        is_first: bool,
    ) -> Vec<Event> {
        let written = new.iter().filter_map(|(path, mark)| {
            let change = match old.get(path) {
                _ if is_first => {
                    mark::is_newer(&self.tree, path, self.order.since).then_some(FileChange::Written)
                }
                Some(last) => (last.digest != mark.digest).then_some(FileChange::Written),
                None => Some(FileChange::Added),
            };
            change.map(|change| (path, change))
        });
        // A file that has gone runs nothing, but without its `.git` a folder belongs to another repository.
        let gone = old.keys().filter(|path| git::is_git_folder(path) && !new.contains_key(*path));
        let event = |(path, change): (&PathBuf, _)| {
            let why = why(&self.tree, &self.configured, path)?.into();
            Some(Event::FileChanged { path: path.to_string_lossy().into(), change, why, late: self.is_late })
        };
        written.chain(gone.map(|path| (path, FileChange::Removed))).filter_map(event).collect()
    }
}

fn why(tree: &Tree, configured: &[(PathBuf, &'static str)], path: &Path) -> Option<&'static str> {
    // A link on the way to a place counts as well.
    let leads_here = |(place, _): &&(PathBuf, _)| path.starts_with(place) || place.starts_with(path);
    git::obeys(tree, path).or_else(|| configured.iter().find(leads_here).map(|(_, why)| *why)).or_else(|| {
        rules::watched(path).filter(|_| !git::is_in_git_folder(path) && !folders::is_dependency(path))
    })
}

fn everything() -> BTreeSet<PathBuf> {
    [PathBuf::new()].into()
}

/// Whether any of them is readable or closed.
pub(super) fn wait(sources: &[BorrowedFd<'_>], limit: Option<Duration>) -> bool {
    let mut sources: Vec<_> = sources.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    poll(&mut sources, limit.as_ref()).is_ok_and(|ready| ready > 0)
}
