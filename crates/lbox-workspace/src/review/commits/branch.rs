//! Which of the host's refs gets a box's commits, tags and notes.

use std::collections::BTreeSet;

use lbox_base::Result;

use super::git::Git;
use super::refs::Tip;

/// In a branch's reflog. One whose last entry is another has become the user's.
const MARK: &str = "lbox: import";

/// `other` is a further branch of the box, whose name may hold anything.
pub fn name(name: &str, other: Option<&String>) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    match other.map(|other| other.replace("@{", "-").chars().take(80).map(plain).collect::<String>()) {
        Some(other) => format!("lbox/{name}_{}", other.trim_end_matches('-')),
        None => format!("lbox/{name}"),
    }
}

/// Keeps a tag or notes outside `refs/tags`, where it would be pushed along and could pose as a branch.
/// Gives the name that git knows it by.
pub fn set_mark(git: &Git, name: &str, tip: &Tip) -> Result<String> {
    let short = format!("lbox/{name}/{}", tip.name);
    let full = format!("refs/{short}");
    git.set_ref(&["-m", MARK, &full, &tip.id])?;
    Ok(short)
}

/// The host's tags and notes, those that [`set_mark`] made included, each as its name and its id.
pub fn marks(git: &Git) -> Result<BTreeSet<(String, String)>> {
    let format = "--format=%(refname:lstrip=1) %(objectname)";
    let found = git.ask(&["for-each-ref", format, "refs/tags", "refs/notes", "refs/lbox"], "")?;
    let mark = |line: &str| {
        let (name, id) = line.split_once(' ')?;
        let name = name.strip_prefix("lbox/").and_then(|rest| rest.split_once('/')).map_or(name, |it| it.1);
        Some((name.into(), id.into()))
    };
    Ok(found.lines().filter_map(mark).collect())
}

/// Makes `wanted`, or moves it forward. Where that would take a branch from the user or drop a commit,
/// it tries `wanted.2` and so on. Gives the branch.
pub fn set(git: &Git, wanted: &str, id: &str) -> Result<String> {
    let mut branch = wanted.to_owned();
    for number in 2.. {
        let full = format!("refs/heads/{branch}");
        if let Some(old) = movable_from(git, &full, id)? {
            git.set_ref(&["-m", MARK, &full, id, &old])?;
            break;
        }
        branch = format!("{wanted}.{number}");
    }
    Ok(branch)
}

/// The branch's value, empty if there is none, provided that it may become `id`.
fn movable_from(git: &Git, full: &str, id: &str) -> Result<Option<String>> {
    let found = git.ask(&["for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", full], "")?;
    match found.split_whitespace().collect::<Vec<_>>()[..] {
        [] => Ok(Some(String::new())),
        // No work tree has it checked out.
        [name, old] if name == full => {
            let is_ours =
                git.ask(&["log", "--walk-reflogs", "-1", "--format=%gs", full, "--"], "")?.trim() == MARK;
            let is_behind = git.ask(&["rev-list", "-1", old, "--not", id, "--"], "")?.is_empty();
            Ok((is_ours && is_behind).then(|| old.into()))
        }
        _ => Ok(None),
    }
}
