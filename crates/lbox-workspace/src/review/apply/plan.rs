//! Turns changes to files into entries of a journal, with the folders that come and go with them.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::journal::{Entry, copy_of};
use super::layer::{Layer, folders_above};
use super::tree::{State, Tree};
use super::{HOST_CHANGED, Left};
use crate::review::{Change, Kind};

#[derive(Debug)]
pub struct Plan<'a> {
    workspace: &'a Tree,
    layer: &'a Layer,
    entries: BTreeMap<PathBuf, (State, State)>,
}

impl<'a> Plan<'a> {
    pub fn new(workspace: &'a Tree, layer: &'a Layer) -> Self {
        Self { workspace, layer, entries: BTreeMap::new() }
    }

    /// Changes must come in the order of their paths. Gives the reason if this one cannot be applied.
    pub fn add(&mut self, change: &Change) -> io::Result<Option<&'static str>> {
        let path = change.path.as_path();
        if !path
            .components()
            .all(|step| matches!(step, Component::Normal(name) if !is_git(&name.to_string_lossy())))
        {
            return Ok(Some("some filesystems take this name for .git"));
        }
        let before = self.workspace.state(path)?;
        let after = match change.kind {
            Kind::Deleted => State::Absent,
            Kind::Added | Kind::Modified => harmless(self.layer.0.state(path)?, &before),
        };
        if before == State::Special || after == State::Special {
            return Ok(Some("it is a device, pipe or socket on one side"));
        }

        let mut folders = Vec::new();
        for folder in folders_above(path) {
            let on_host = self.workspace.state(folder)?;
            if after == State::Absent {
                if on_host.is_folder()
                    && !self.entries.contains_key(folder)
                    && self.layer.lacks_folder(folder)?
                {
                    folders.push((folder.into(), (on_host, State::Absent)));
                }
            } else if on_host == State::Absent || !on_host.is_folder() && self.entries.contains_key(folder) {
                let wanted = harmless(self.layer.0.state(folder)?, &on_host);
                let before = self.entries.get(folder).map_or(on_host, |(before, _)| before.clone());
                folders.push((folder.into(), (before, wanted)));
            } else if !on_host.is_folder() {
                return Ok(Some("the host has a file or link where its folder would be"));
            }
        }
        self.entries.extend(folders);
        self.entries.insert(path.into(), (before, after));
        Ok(None)
    }

    /// Copies both versions of each file. One that cannot be copied is left out.
    pub fn keep_copies(self, copies: &Tree, left: &mut Vec<Left>) -> Vec<Entry> {
        let keep = |side: &Tree, path: &Path, state: &State, index, is_after| -> io::Result<()> {
            let State::File { sha256, .. } = state else { return Ok(()) };
            let copy = copy_of(copies, index, is_after)?;
            copy.copy(&side.existing(path)?, 0o600)?;
            let is_true = copy.state()? == State::File { mode: 0o600, sha256: sha256.clone() };
            if is_true { Ok(()) } else { Err(io::Error::other(HOST_CHANGED)) }
        };
        let entry = |(index, (path, (before, after))): (usize, (PathBuf, _))| {
            let kept = keep(self.workspace, &path, &before, index, false)
                .and_then(|()| keep(&self.layer.0, &path, &after, index, true));
            left.extend(kept.as_ref().err().map(|error| Left::new(&path, error)));
            Entry { path: path.into(), before, after, is_void: kept.is_err(), is_conflict: false }
        };
        self.entries.into_iter().enumerate().map(entry).collect()
    }
}

/// A diff shows only whether a file is executable, so that is all that changes in the mode of one that the
/// host has. A new one gets no set-id or sticky bit, and is not writable for everyone.
fn harmless(state: State, before: &State) -> State {
    match (state, before) {
        (State::File { mode, sha256 }, State::File { mode: old, .. }) => {
            let mode = match (old & 0o100 != 0, mode & 0o100 != 0) {
                (false, true) => old | 0o100 | (old & 0o044) >> 2,
                (true, false) => old & !0o111,
                _ => *old,
            };
            State::File { mode: mode & 0o777, sha256 }
        }
        (State::File { mode, sha256 }, _) => State::File { mode: mode & 0o775 | 0o400, sha256 },
        (State::Folder { mode }, _) => State::Folder { mode: mode & 0o775 | 0o700 },
        (state, _) => state,
    }
}

/// FAT and NTFS drop trailing dots and have short names and streams; HFS+ passes over invisible characters.
fn is_git(name: &str) -> bool {
    let is_invisible = |it: &char| matches!(it, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let name = name.chars().filter(|it| !is_invisible(it)).collect::<String>().to_lowercase();
    name.split('\\').any(|part| {
        matches!(part.split(':').next().unwrap_or(part).trim_end_matches(['.', ' ']), ".git" | "git~1")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_is_known_in_any_spelling() {
        for name in [".git", ".GiT", ".git. .", "GIT~1", ".git::$INDEX_ALLOCATION", ".g\u{200c}it", "a\\.git"]
        {
            assert!(is_git(name), "{name}");
        }
        for name in ["git", ".gitignore", ".github", "a.git"] {
            assert!(!is_git(name), "{name}");
        }
    }
}
