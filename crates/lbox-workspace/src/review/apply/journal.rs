//! The record of one apply, with a copy of every file as it was and as it became.
//!
//! It is a folder whose name tells how far it has come, so each move on is one rename.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use lbox_base::stored::Stored;
use lbox_base::{Context, Dirs, Report, Result, text};
use serde::{Deserialize, Serialize};

use super::tree::{Place, State, Tree};

const FILE: &str = "journal.json";
/// How many applies can be undone.
const KEPT: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    /// Being filled or deleted. The workspace does not depend on it.
    Scratch,
    Applying,
    Applied(u64),
    Undoing,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub path: OsString,
    pub before: State,
    pub after: State,
    /// Left alone by the apply, or undone since.
    pub is_void: bool,
    /// The host had changed it too, so an undo makes it a conflict again.
    pub is_conflict: bool,
}

impl Entry {
    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    pub fn is_only_folder(&self) -> bool {
        [&self.before, &self.after].iter().all(|state| state.is_folder() || **state == State::Absent)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Journal {
    pub workspace: PathBuf,
    /// Makes the spare names in the workspace unguessable.
    pub token: String,
    /// A folder comes before what it holds.
    pub entries: Vec<Entry>,
}

impl Stored for Journal {
    const VERSION: u32 = 1;
}

impl Journal {
    pub fn new(workspace: &Path, entries: Vec<Entry>) -> Result<Self> {
        let mut seed = [0; 16];
        rustix::rand::getrandom(&mut seed, rustix::rand::GetRandomFlags::empty())
            .context("cannot get random bytes")?;
        Ok(Self { workspace: workspace.into(), token: text::short_hash(seed, 12), entries })
    }

    /// The entries that are not void, each with its index.
    pub fn live(&self) -> impl DoubleEndedIterator<Item = (usize, &Entry)> {
        self.entries.iter().enumerate().filter(|(_, entry)| !entry.is_void)
    }
}

/// Where an entry's file is kept, as it was before or after.
pub fn copy_of(copies: &Tree, index: usize, is_after: bool) -> io::Result<Place> {
    copies.existing(copy_name(index, is_after))
}

fn copy_name(index: usize, is_after: bool) -> String {
    format!("{index}.{}", if is_after { "after" } else { "before" })
}

/// All of a box's journals.
#[derive(Debug)]
pub struct Shelf(pub PathBuf);

impl Shelf {
    fn path(&self, stage: Stage) -> PathBuf {
        self.0.join(match stage {
            Stage::Scratch => "scratch".into(),
            Stage::Applying => "applying".into(),
            Stage::Applied(number) => number.to_string(),
            Stage::Undoing => "undoing".into(),
        })
    }

    pub fn unfinished(&self) -> Option<Stage> {
        [Stage::Applying, Stage::Undoing].into_iter().find(|stage| self.path(*stage).exists())
    }

    /// The numbers of the finished ones, the newest first.
    pub fn applied(&self) -> Vec<u64> {
        let names = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut numbers: Vec<u64> = names.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
        numbers.sort_by(|one, other| other.cmp(one));
        numbers
    }

    pub fn begin(&self) -> Result<Tree> {
        self.clear_scratch()?;
        Dirs::create_private(&self.path(Stage::Scratch))?;
        self.copies(Stage::Scratch)
    }

    pub fn copies(&self, stage: Stage) -> Result<Tree> {
        let path = self.path(stage);
        let opened = path.canonicalize().and_then(|real| Tree::open(&real, None));
        opened.with_context(|| format!("cannot open {}", path.display()))
    }

    pub fn load(&self, stage: Stage) -> Result<Journal> {
        let folder = self.path(stage);
        Journal::load(&folder.join(FILE))?.ok_or_else(|| {
            Report::new(format!("{} has lost its journal", folder.display()))
                .or_hint("move that folder away; it holds copies of the files that were applied")
        })
    }

    pub fn save(&self, stage: Stage, journal: &Journal) -> Result<()> {
        journal.save(&self.path(stage).join(FILE))
    }

    pub fn advance(&self, from: Stage, to: Stage) -> Result<()> {
        let moved = fs::rename(self.path(from), self.path(to));
        moved
            .and_then(|()| fs::File::open(&self.0)?.sync_all())
            .with_context(|| format!("cannot move the journal in {}", self.0.display()))
    }

    /// Lets the host's version of an entry's file outlast the journal that is being undone. Gives its place.
    pub fn rescue(&self, journal: &Journal, index: usize) -> Result<PathBuf> {
        let place = self.0.join(format!("overwritten-{}-{index}", journal.token));
        match fs::hard_link(self.path(Stage::Undoing).join(copy_name(index, false)), &place) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            linked => linked.with_context(|| format!("cannot create {}", place.display()))?,
        }
        Ok(place)
    }

    /// Keeps a finished journal for an undo, if there is anything to undo.
    pub fn file_away(&self, stage: Stage, journal: &Journal) -> Result<()> {
        if journal.entries.iter().all(|entry| entry.is_void) {
            return self.delete(stage);
        }
        self.save(stage, journal)?;
        let older = self.applied();
        self.advance(stage, Stage::Applied(older.first().map_or(1, |last| last + 1)))?;
        older.into_iter().skip(KEPT - 1).try_for_each(|number| self.delete(Stage::Applied(number)))
    }

    fn delete(&self, stage: Stage) -> Result<()> {
        self.clear_scratch()?;
        self.advance(stage, Stage::Scratch)?;
        self.clear_scratch()
    }

    fn clear_scratch(&self) -> Result<()> {
        let path = self.path(Stage::Scratch);
        match fs::remove_dir_all(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot delete {}", path.display())),
        }
    }
}
