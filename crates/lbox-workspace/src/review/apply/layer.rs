//! The overlay's upper layer, as far as an apply must read it and an undo must refill it.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use lbox_runtime::fs::fd_path;
use rustix::fs::{FileType, Mode, mknodat};

use super::journal::{Entry, Journal, copy_of};
use super::tree::{State, Tree};
use crate::review::tree::Folder;

#[derive(Debug)]
pub struct Layer(pub Tree);

impl Layer {
    /// Whether the box no longer has a folder here.
    pub fn lacks_folder(&self, path: &Path) -> io::Result<bool> {
        Ok(match self.0.state(path)? {
            State::Absent => self.covers(path)?,
            state => !state.is_folder(),
        })
    }

    /// Whether the box has deleted or replaced a folder above this path.
    fn covers(&self, path: &Path) -> io::Result<bool> {
        for folder in folders_above(path) {
            let Some(place) = self.0.place(folder)? else { return Ok(false) };
            match place.state()? {
                State::Absent => return Ok(false),
                State::Folder { .. } if !Folder(place.open()?.into()).is_opaque() => {}
                _ => return Ok(true),
            }
        }
        Ok(false)
    }

    /// Gives the box back what was applied, except where it has done something else since.
    pub fn restore(&self, journal: &Journal, copies: &Tree, workspace: &Tree) -> io::Result<()> {
        let known: BTreeSet<_> = journal.live().map(|(_, entry)| entry.path()).collect();
        for (index, entry) in journal.live() {
            // Deleting a folder again must not take along what the host has put there since.
            let is_deleted_folder = entry.before.is_folder() && entry.after == State::Absent;
            if !is_deleted_folder || holds_only(workspace, entry.path(), &known)? {
                self.put(entry, index, copies, workspace)?;
            }
        }
        Ok(())
    }

    fn put(&self, entry: &Entry, index: usize, copies: &Tree, workspace: &Tree) -> io::Result<()> {
        let path = entry.path();
        if self.covers(path)? || self.0.state(path)? != State::Absent {
            return Ok(());
        }
        let content = copy_of(copies, index, true)?;
        for folder in folders_above(path) {
            let place = self.0.existing(folder)?;
            if place.state()? == State::Absent {
                let like = Some(workspace.state(folder)?).filter(State::is_folder);
                place.make(&like.unwrap_or(State::Folder { mode: 0o755 }), &content)?;
            }
        }
        let place = self.0.existing(path)?;
        match &entry.after {
            // This is how an overlay records a deletion.
            State::Absent => {
                Ok(mknodat(&place.folder, &place.name, FileType::CharacterDevice, Mode::empty(), 0)?)
            }
            State::File { .. } => {
                let part = content.sibling("part")?;
                part.unlink()?;
                part.make(&entry.after, &content)?;
                part.move_to(&place).map(drop)
            }
            state => place.make(state, &content),
        }
    }
}

/// From the top down.
pub fn folders_above(path: &Path) -> Vec<&Path> {
    let mut folders: Vec<_> = path.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty()).collect();
    folders.reverse();
    folders
}

fn holds_only(workspace: &Tree, path: &Path, known: &BTreeSet<&Path>) -> io::Result<bool> {
    if !workspace.state(path)?.is_folder() {
        return Ok(true);
    }
    let folder = workspace.existing(path)?.open()?;
    for found in fs::read_dir(fd_path(&folder))? {
        let inner = path.join(found?.file_name());
        if !known.contains(inner.as_path()) || !holds_only(workspace, &inner, known)? {
            return Ok(false);
        }
    }
    Ok(true)
}
