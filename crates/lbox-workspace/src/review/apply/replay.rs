//! Plays a journal onto the workspace, forward or back. Playing it twice does no harm.

use std::io;

use super::journal::{Entry, Journal, copy_of};
use super::swap::Swap;
use super::tree::{State, Tree};

#[derive(Debug)]
pub struct Replay<'a> {
    pub journal: &'a Journal,
    pub workspace: &'a Tree,
    pub copies: &'a Tree,
    pub is_forward: bool,
}

impl Replay<'_> {
    /// For each entry: whether its path is now as wanted.
    pub fn run(&self) -> Vec<io::Result<bool>> {
        let mut results: Vec<_> = self.journal.entries.iter().map(|_| Ok(false)).collect();
        // A folder and a file never trade places directly: first what goes, from the bottom up.
        for (index, entry) in self.journal.live().rev() {
            let (from, to) = self.ends(entry);
            if *from != State::Absent && goes_first(from, to) {
                results[index] = self.swap(index, from, &State::Absent);
            }
        }
        for (index, entry) in self.journal.live() {
            let (from, to) = self.ends(entry);
            if *to != State::Absent && results[index].is_ok() {
                results[index] =
                    self.swap(index, if goes_first(from, to) { &State::Absent } else { from }, to);
            }
        }
        results
    }

    fn ends<'a>(&self, entry: &'a Entry) -> (&'a State, &'a State) {
        if self.is_forward { (&entry.before, &entry.after) } else { (&entry.after, &entry.before) }
    }

    fn swap(&self, index: usize, from: &State, to: &State) -> io::Result<bool> {
        let Some(place) = self.workspace.place(self.journal.entries[index].path())? else {
            return Ok(*to == State::Absent);
        };
        let content = copy_of(self.copies, index, self.is_forward)?;
        let spare = format!(".lbox-{}-{index}", self.journal.token);
        Swap { place: &place, from, to, content: &content, spare: &spare }.run()
    }
}

fn goes_first(from: &State, to: &State) -> bool {
    *to == State::Absent || from.is_folder() != to.is_folder()
}
