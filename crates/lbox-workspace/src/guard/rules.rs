//! Which names in a git folder the box shares with the host.
//!
//! Data is shared, and whatever can make git run a program or look elsewhere is not. A shared folder
//! may hold private names (`modules/lib/config`), but all below a private name is private.
//!
//! A rename would carry a folder's contents past these rules, so a shared folder is never renamed.

use std::path::{Component, Path};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In the host's git folder.
    Shared,
    /// In the box's own store.
    Private,
    /// The box can neither make nor change it.
    Refused,
}

const DATA_FOLDERS: &[&str] = &["lfs", "logs", "refs", "reftable"];

/// Each with its `.lock`.
const DATA_FILES: &[&str] = &[
    "AUTO_MERGE",
    "CHERRY_PICK_HEAD",
    "FETCH_HEAD",
    "HEAD",
    "MERGE_AUTOSTASH",
    "MERGE_HEAD",
    "MERGE_MODE",
    "MERGE_MSG",
    "ORIG_HEAD",
    "REBASE_HEAD",
    "REVERT_HEAD",
    "SQUASH_MSG",
    "gc.pid",
    "index",
    "packed-refs",
    "packed-refs.new",
    "shallow",
];

const DATA_PREFIXES: &[&str] = &["index.stash.", "sharedindex"];

/// What git takes orders from. A rebase's todo list is among them, because of its `exec` lines.
const ORDERS: &[&str] = &[
    "branches",
    "commondir",
    "config",
    "config.worktree",
    "description",
    "gitdir",
    "hooks",
    "info",
    "merge_rr",
    "rebase-apply",
    "rebase-merge",
    "remotes",
    "rr-cache",
    "sequencer",
    "svn",
    "worktrees",
];

/// `path` is relative to the git folder, which is itself shared.
pub fn place(path: &Path) -> Place {
    let mut names = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.push(name.to_string_lossy()),
            Component::CurDir => {}
            _ => return Place::Refused,
        }
    }
    match names.iter().map(AsRef::as_ref).collect::<Vec<&str>>()[..] {
        [] => Place::Shared,
        ["objects", ref rest @ ..] => in_objects(rest),
        ["modules", ref rest @ ..] => in_modules(rest),
        [folder, ..] if DATA_FOLDERS.contains(&folder) => Place::Shared,
        [file] if is_data_file(file) => Place::Shared,
        [file, ..] if is_data_file(file) => Place::Refused,
        _ => Place::Private,
    }
}

fn is_data_file(name: &str) -> bool {
    DATA_FILES.contains(&name.strip_suffix(".lock").unwrap_or(name))
        || DATA_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Alternates would have the host's git read, and push, another repository's objects.
fn in_objects(names: &[&str]) -> Place {
    let is_refused = |name: &&str| !name.is_ascii() || folded(name).contains("alternates");
    if names.iter().any(is_refused) { Place::Refused } else { Place::Shared }
}

/// A submodule's name may have slashes, so any folder here may be a git folder, or become one.
fn in_modules(names: &[&str]) -> Place {
    for start in 1..names.len() {
        match names[start..] {
            // A branch may have any name.
            ["refs", "heads" | "notes" | "remotes" | "tags", ..] => return Place::Shared,
            ["objects", "info", ref rest @ ..] => {
                // This may also be the `info` of a submodule whose name ends in `objects`.
                let is_data = |name: &&str| name.starts_with("packs") || name.starts_with("commit-graph");
                match in_objects(rest) {
                    Place::Shared if !rest.first().is_none_or(is_data) => return Place::Private,
                    place => return place,
                }
            }
            [name, ..] if is_order(name) => return Place::Private,
            _ => {}
        }
    }
    Place::Shared
}

fn is_order(name: &str) -> bool {
    let name = folded(name);
    ORDERS.contains(&name.strip_suffix(".lock").unwrap_or(&name)) || name.starts_with("bisect_")
}

/// As a filesystem that ignores case, or trailing dots, may read a name.
fn folded(name: &str) -> String {
    name.trim_end_matches(['.', ' ']).to_uppercase().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_all(paths: &str, expected: Place) {
        for path in paths.split_whitespace() {
            assert_eq!(place(path.as_ref()), expected, "{path}");
            for module in ["lib", "vendor/lib", "hooks", "vendor/refs", "a/objects", "a/modules/b"] {
                let path = Path::new("modules").join(module).join(path);
                assert_eq!(place(&path), expected, "{}", path.display());
            }
        }
    }

    #[test]
    fn data_is_shared() {
        assert_all("HEAD HEAD.lock index index.lock index.stash.7 packed-refs.new MERGE_HEAD", Place::Shared);
        assert_all("refs/heads/config logs/refs/remotes/origin/hooks lfs/objects/ab", Place::Shared);
        assert_all("objects/ab/cd objects/info objects/info/packs objects/pack/tmp_pack_x", Place::Shared);
    }

    #[test]
    fn orders_are_private() {
        assert_all("config config.lock CONFIG config.worktree commondir gitdir hookſ/x", Place::Private);
        assert_all("hooks hooks/pre-commit hooks/refs/heads/x info/attributes", Place::Private);
        assert_all("rebase-merge/git-rebase-todo sequencer/todo worktrees/x/HEAD MERGE_RR", Place::Private);
        // Below a submodule whose name ends in `refs`, `remotes/x` cannot be told from a ref.
        for path in ["a-name-of-tomorrow", "remotes/x", "modules/vendor/lib/remotes/x"] {
            assert_eq!(place(path.as_ref()), Place::Private, "{path}");
        }
    }

    #[test]
    fn alternates_and_ways_out_are_refused() {
        assert_all("objects/info/alternates objects/info/http-alternates", Place::Refused);
        assert_all("objects/info/ALTERNATES objects/info/alternateſ refs/../config", Place::Refused);
    }
}
