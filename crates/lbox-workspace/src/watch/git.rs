//! What in a workspace decides which programs the host's git runs. Git itself is never asked.

use std::fs;
use std::path::{Component, Path, PathBuf};

use lbox_git::syntax::{self, Entry};

use super::Order;
use super::tree::Tree;
use crate::guard::layout::Repository;

const REPOSITORY: &str = "git obeys the configuration and hooks of whatever repository it finds here";
const BARE: &str = "git may take its folder for a repository, and obey the configuration there";
const CONFIG: &str = "git runs what its configuration names";
const HOOK: &str = "git runs it as a hook";
/// Large, and never run.
const DATA: [&str; 5] = ["objects", "refs", "logs", "lfs", "rr-cache"];
const MAX_CONFIGS: usize = 64;

pub fn is_git_folder(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"))
}

pub fn is_in_git_folder(path: &Path) -> bool {
    path.ancestors().skip(1).any(is_git_folder)
}

pub fn is_data(tree: &Tree, folder: &Path) -> bool {
    DATA.iter().any(|name| folder.ends_with(name)) && is_in_git_folder(folder) && is_beside_head(tree, folder)
}

fn is_beside_head(tree: &Tree, path: &Path) -> bool {
    tree.metadata(&path.with_file_name("HEAD")).is_some()
}

/// Why git would obey this path, in a repository at any depth.
pub fn obeys(tree: &Tree, path: &Path) -> Option<&'static str> {
    let is_inside = is_in_git_folder(path);
    let is_hook = || {
        path.extension().is_none_or(|it| it != "sample")
            && (path.ancestors().take(2))
                .any(|it| it.ends_with("hooks") && (is_inside || is_beside_head(tree, it)))
    };
    match path.file_name()?.as_encoded_bytes() {
        _ if is_git_folder(path) => Some(REPOSITORY),
        b"HEAD" if !is_inside => Some(BARE),
        b"config" | b"config.worktree" | b"commondir" if is_inside || is_beside_head(tree, path) => {
            Some(CONFIG)
        }
        _ => is_hook().then_some(HOOK),
    }
}

/// If not, git passes this folder over and tries the one around it.
pub fn is_whole(tree: &Tree, folder: &Path) -> bool {
    let head = tree.read(&folder.join("HEAD")).unwrap_or_default();
    let is_head = head.starts_with(b"ref: refs/")
        || head.get(..40).is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit));
    let can_enter = |name: &&str| tree.metadata(&folder.join(name).join(".")).is_some();
    is_head && ["objects", "refs"].iter().all(can_enter)
}

/// Leaves out of a repository's configuration what everyday work changes and names no program.
pub fn essence(path: &Path, content: Vec<u8>) -> Vec<u8> {
    let is_routine = |Entry { key, .. }: &Entry| {
        let is_of_branch = |name| key.starts_with("branch.") && key.ends_with(name);
        matches!(key.as_str(), "user.name" | "user.email")
            || [".remote", ".merge", ".rebase", ".vscode-merge-base"].into_iter().any(is_of_branch)
    };
    let is_config = path.ends_with("config") && is_in_git_folder(path);
    let Some(Ok(mut entries)) = str::from_utf8(&content).ok().filter(|_| is_config).map(syntax::parse) else {
        return content;
    };
    entries.retain(|entry| !is_routine(entry));
    format!("{entries:?}").into()
}

/// The places in the workspace that `core.hooksPath`, includes and linked hooks lead to, each with why it matters.
pub fn configured(tree: &Tree, order: &Order) -> Vec<(PathBuf, &'static str)> {
    let git = Repository::of(&order.workspace)
        .unwrap_or_else(|| Repository { common: order.workspace.join(".git"), own: PathBuf::new() });
    let own = [git.common.join("config"), git.own_file("config.worktree")];
    let mut files: Vec<_> = order.git_configs.iter().cloned().chain(own).collect();
    // Only the user's own files may lead to others outside the workspace.
    let inside = |path: &Path| path.strip_prefix(&order.workspace).ok().map(Path::to_owned);
    let (mut places, mut hook_folders) = (Vec::new(), vec![git.common.join("hooks")]);
    for _ in 0..MAX_CONFIGS {
        let Some(file) = files.pop() else { break };
        let content = inside(&file).map_or_else(|| fs::read(&file), |path| tree.read(&path));
        let entries = syntax::parse(&String::from_utf8_lossy(&content.unwrap_or_default()));
        for Entry { key, value } in entries.unwrap_or_default() {
            let Some(value) = value.filter(|value| !value.is_empty()) else { continue };
            let value = value.strip_prefix("~/").map_or(value.as_str().into(), |rest| order.home.join(rest));
            if key == "core.hookspath" {
                let folder = plain(&order.workspace.join(value));
                places.extend(inside(&folder).map(|path| (path, HOOK)));
                hook_folders.push(folder);
            } else if key == "include.path" || (key.starts_with("includeif.") && key.ends_with(".path")) {
                let included = plain(&file.with_file_name("").join(value));
                places.extend(inside(&included).map(|path| (path, CONFIG)));
                if inside(&included).is_some() || inside(&file).is_none() {
                    files.push(included);
                }
            }
        }
    }
    let linked = hook_folders.iter().take(MAX_CONFIGS).flat_map(|folder| link_targets(folder));
    places.extend(linked.filter_map(|target| inside(&target)).map(|path| (path, HOOK)));
    places.truncate(MAX_CONFIGS);
    places
}

/// Where a folder of hooks leads if it is a link, or else each link in it. No target is opened.
fn link_targets(folder: &Path) -> Vec<PathBuf> {
    let target = |link: &Path| Some(plain(&link.with_file_name("").join(fs::read_link(link).ok()?)));
    if let Some(target) = target(folder) {
        return vec![target];
    }
    let hooks = fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_CONFIGS);
    hooks.filter_map(|hook| target(&hook.path())).collect()
}

/// Resolves `..` by the names alone.
fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
