//! What git would ignore, by the host's files alone: a box's own could hide any change.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Review;
use super::tree::Folder;
use crate::guard::layout::Repository;

const MAX_BYTES: u64 = 1 << 20;

/// The rules of each folder on the way to the one that is being walked.
#[derive(Debug)]
pub(super) struct Ignores {
    /// Where the workspace lies in its repository.
    prefix: PathBuf,
    lists: Vec<(PathBuf, Gitignore)>,
}

impl Ignores {
    /// Starts with the rules that hold for the whole workspace, but for its own `.gitignore`.
    pub fn above(workspace: &Path) -> Self {
        let top = workspace.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(workspace);
        let prefix = workspace.strip_prefix(top).unwrap_or(Path::new(""));
        let mut lists = Vec::new();
        if let Ok(repository) = Folder::open(top) {
            lists.extend(
                prefix.ancestors().skip(1).map(|at| (at.into(), read(&repository, &at.join(".gitignore")))),
            );
        }
        if let Some(Ok(git)) = Repository::of(top).map(|repository| Folder::open(&repository.common)) {
            lists.push((PathBuf::new(), read(&git, "info/exclude".as_ref())));
        }
        lists.reverse();
        Self { prefix: prefix.into(), lists }
    }

    pub fn enter(&mut self, path: &Path, host: Option<&Folder>) {
        let list = host.map_or_else(Gitignore::empty, |host| read(host, ".gitignore".as_ref()));
        self.lists.push((self.prefix.join(path), list));
    }

    pub fn leave(&mut self) {
        self.lists.pop();
    }

    /// `path` lies in the folder that was entered last.
    pub fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let path = self.prefix.join(path);
        let lists = self.lists.iter().rev().filter(|(_, list)| !list.is_empty());
        let mut verdicts =
            lists.filter_map(|(at, list)| Some(list.matched(path.strip_prefix(at).ok()?, is_folder)));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

impl Review {
    /// Whether git would ignore a folder at this path, with all that it holds.
    pub fn ignores_folder(&self, path: &Path) -> bool {
        let (mut ignores, mut at) = (Ignores::above(&self.workspace), PathBuf::new());
        let top = Folder::open(&self.workspace).ok();
        path.iter().any(|name| {
            ignores.enter(&at, top.as_ref().and_then(|top| top.folder(&at).ok()?).as_ref());
            at.push(name);
            ignores.matches(&at, true)
        })
    }
}

/// A list that cannot be read ignores nothing.
fn read(folder: &Folder, path: &Path) -> Gitignore {
    let Ok(Some(_)) = folder.file(path) else { return Gitignore::empty() };
    let mut builder = GitignoreBuilder::new(".");
    let text = folder.content(path, MAX_BYTES).unwrap_or_default();
    for line in String::from_utf8_lossy(&text).trim_start_matches('\u{feff}').lines() {
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
