//! Where a work tree's git folders lie. Git itself is never run.

use std::path::{Component, Path, PathBuf};

use lbox_git::syntax;
use rustix::fs::FileType;

use super::Folder;

/// How many names a path below `modules` may have.
const MAX_DEPTH: usize = 24;

/// A linked worktree's share of its main repository.
#[derive(Debug, PartialEq, Eq)]
pub struct Linked {
    /// The main repository's git folder, on the host.
    pub common: PathBuf,
    /// The worktree's own folder in it: `worktrees/NAME`.
    pub own: PathBuf,
    /// What its `.git` file says, which may be relative.
    pointer: PathBuf,
}

impl Linked {
    /// `tree` is the work tree at `path` on the host.
    ///
    /// A box or an archive may have written the `.git` file. It counts only if the repository that it
    /// names lies outside the work tree, and names the work tree in return.
    pub fn find(tree: &Folder, path: &Path) -> Option<Self> {
        let pointer = pointer(tree)?;
        let own = path.join(&pointer).canonicalize().ok()?;
        let common = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
        let back = own.join(Folder::open(&own).ok()?.text("gitdir".as_ref())?.trim_end());
        let is_mutual = back.ends_with(".git") && back.parent()?.canonicalize().ok()? == path;
        let linked = Self { common: common.into(), own: own.strip_prefix(common).ok()?.into(), pointer };
        (is_mutual && !own.starts_with(path) && linked.pointer.ends_with(&linked.own)).then_some(linked)
    }

    /// Where git looks for the main repository's folder when the work tree shows at `tree`.
    pub fn common_seen_from(&self, tree: &Path) -> PathBuf {
        tidy(&tree.join(&self.pointer).join("../.."))
    }
}

/// The repository of the work tree at the top of a workspace.
#[derive(Debug)]
pub struct Repository {
    /// The git folder with the objects and refs, on the host.
    pub common: PathBuf,
    /// Where in it the work tree's `HEAD`, index and submodules lie. Empty, unless that is a linked one.
    pub own: PathBuf,
}

impl Repository {
    pub fn of(workspace: &Path) -> Option<Self> {
        let tree = Folder::open(workspace).ok()?;
        let is_plain = tree.kind(".git".as_ref())? == FileType::Directory;
        match if is_plain { Some(".git".into()) } else { inner(&tree, workspace) } {
            Some(git) => Some(Self { common: workspace.join(git), own: PathBuf::new() }),
            None => Linked::find(&tree, workspace).map(|Linked { common, own, .. }| Self { common, own }),
        }
    }

    /// A file of the work tree's own, such as `index`.
    pub fn own_file(&self, name: &str) -> PathBuf {
        self.common.join(&self.own).join(name)
    }
}

/// The git folder that the `.git` file names, if it lies in the work tree at `path`, as `.bare` often does.
pub fn inner(tree: &Folder, path: &Path) -> Option<PathBuf> {
    let git = path.join(pointer(tree)?).canonicalize().ok()?.strip_prefix(path).ok()?.to_owned();
    (git.file_name().is_some() && tree.kind(&git.join("config")).is_some()).then_some(git)
}

fn pointer(tree: &Folder) -> Option<PathBuf> {
    Some(tree.text(".git".as_ref())?.strip_prefix("gitdir: ")?.trim_end().into())
}

/// The git folder itself, as the empty path, and those of its submodules at any depth.
pub fn git_folders(git: &Folder) -> Vec<PathBuf> {
    let (mut found, mut ahead) = (vec![PathBuf::new()], vec![PathBuf::from("modules")]);
    while let Some(parent) = ahead.pop() {
        for path in git.names(&parent).into_iter().map(|name| parent.join(name)) {
            if git.kind(&path.join("HEAD")) == Some(FileType::RegularFile) {
                ahead.push(path.join("modules"));
                found.push(path);
            } else if path.iter().count() < MAX_DEPTH {
                ahead.push(path);
            }
        }
    }
    found
}

/// The git folder of each submodule below `git`, which lies at `git_path`, with its place in the work tree
/// at `path`.
pub fn submodules(git: &Folder, git_path: &Path, path: &Path) -> Vec<(PathBuf, PathBuf)> {
    let place = |folder: PathBuf| {
        let entries = syntax::parse(&git.text(&folder.join("config"))?).ok()?;
        let tree = entries.into_iter().rfind(|entry| entry.key == "core.worktree")?.value?;
        let place = tidy(&git_path.join(&folder).join(tree)).strip_prefix(path).ok()?.to_owned();
        Some((folder, place))
    };
    git_folders(git).into_iter().skip(1).filter_map(place).collect()
}

/// The `.git` files in the work tree at `path` that lead into `git`, which lies at `git_path`: those of
/// submodules and of linked worktrees. They are relative to the work tree.
pub fn pointers(git: &Folder, git_path: &Path, path: &Path) -> Vec<PathBuf> {
    let worktrees = git.names("worktrees".as_ref()).into_iter().filter_map(|name| {
        let folder = Path::new("worktrees").join(name);
        let file = git_path.join(&folder).join(git.text(&folder.join("gitdir"))?.trim_end());
        Some(tidy(&file).strip_prefix(path).ok()?.to_owned())
    });
    submodules(git, git_path, path)
        .into_iter()
        .map(|(_, place)| place.join(".git"))
        .chain(worktrees)
        .collect()
}

/// Resolves `..` without looking at the disk.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(tidy.pop()),
            other => tidy.push(other),
        }
    }
    tidy
}
