//! Where a box's branches, stashes, tags and notes point.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use super::written::Written;

const HEADS: &str = "refs/heads/";
const TAGS: &str = "refs/tags/";
const NOTES: &str = "refs/notes/";
const STASH: &str = "refs/stash";
const WORKTREES: &str = "worktrees/";

#[derive(Debug, Clone, PartialEq)]
pub struct Tip {
    /// As in `main`, `HEAD`, `stash@{1}` or `tags/v1`. The box chose it, so it may hold anything.
    pub name: String,
    /// In hexadecimal.
    pub id: String,
    pub kind: TipKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TipKind {
    /// Or a detached `HEAD`.
    Branch,
    Stash,
    /// A tag, or notes.
    Mark,
}

/// `own` is the folder with `HEAD`. The box sees `host_head` until it writes one of its own.
pub fn tips(written: &Written, own: &Path, host_head: Option<String>) -> io::Result<Vec<Tip>> {
    if !written.files("reftable")?.is_empty() {
        return Err(io::Error::other("they are in the reftable format, which lbox does not read"));
    }
    let mut refs = packed(&written.text("packed-refs")?.unwrap_or_default());
    // A worktree that the box has added may have commits on no branch.
    let mut heads = written.files(WORKTREES)?;
    heads.retain(|path| path.ends_with("HEAD") && path.iter().count() == 3 && path.parent() != Some(own));
    let loose =
        [written.files(HEADS)?, written.files(TAGS)?, written.files(NOTES)?, vec![STASH.into()], heads];
    for path in loose.concat() {
        if let Some(text) = written.text(&path)? {
            refs.insert(path.to_string_lossy().into(), text);
        }
    }
    refs.extend(older_stashes(&written.text("logs/refs/stash")?.unwrap_or_default()));
    Ok(in_order(&written.text(own.join("HEAD"))?.or(host_head).unwrap_or_default(), refs))
}

fn packed(text: &str) -> BTreeMap<String, String> {
    let entries = text.lines().filter_map(|line| line.split_once(' '));
    let wanted =
        entries.filter(|(_, name)| [HEADS, TAGS, NOTES, STASH].iter().any(|it| name.starts_with(it)));
    wanted.map(|(id, name)| (name.into(), id.into())).collect()
}

/// Only the reflog has these.
fn older_stashes(log: &str) -> impl Iterator<Item = (String, String)> {
    let ids = log.lines().rev().filter_map(|line| line.split(' ').nth(1));
    ids.enumerate().skip(1).map(|(age, id)| (format!("{STASH}@{{{age}}}"), id.into()))
}

/// The current branch first. A commit gets one branch, but all its tags.
fn in_order(head: &str, refs: BTreeMap<String, String>) -> Vec<Tip> {
    let current = head.trim().strip_prefix("ref: ").unwrap_or("HEAD");
    let kind = |name: &str| match name {
        _ if name == "HEAD" || name.starts_with(HEADS) || name.starts_with(WORKTREES) => TipKind::Branch,
        _ if name.starts_with(STASH) => TipKind::Stash,
        _ => TipKind::Mark,
    };
    let mut refs: Vec<_> = refs.into_iter().chain([("HEAD".into(), head.into())]).collect();
    refs.sort_by_key(|(name, _)| (kind(name), name != current));
    let mut seen = BTreeSet::new();
    refs.iter()
        .map(|(name, id)| (name, id.trim(), kind(name)))
        .filter(|(name, id, kind)| {
            !name.ends_with(".lock") && is_id(id) && (*kind == TipKind::Mark || seen.insert(*id))
        })
        .map(|(name, id, kind)| {
            let short = name.strip_prefix(HEADS).or(name.strip_prefix("refs/")).unwrap_or(name);
            Tip { name: short.into(), id: id.into(), kind }
        })
        .collect()
}

/// Whether a reflog tells of nothing but a clone and checkouts, so that all its commits came from elsewhere.
pub fn is_mere_clone(log: &str) -> bool {
    let mut actions = log.lines().map(|line| line.split_once('\t').map_or("", |(_, action)| action));
    actions.next().is_some_and(|first| first.starts_with("clone: "))
        && actions.all(|action| action.starts_with("checkout: "))
}

pub fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_current_branch_comes_first_and_only_ids_count() {
        let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(40));
        let text = format!(
            "# pack-refs with: peeled\n{a} refs/heads/a\n{b} refs/heads/copy\n--all refs/heads/flag\n\
             {b} refs/heads/z\n{c} refs/tags/v1\n^{c}\n"
        );
        let names =
            |head: &str| in_order(head, packed(&text)).into_iter().map(|tip| tip.name).collect::<Vec<_>>();
        assert_eq!(names("ref: refs/heads/z\n"), ["z", "a", "tags/v1"]);
        assert_eq!(names(&c), ["HEAD", "a", "copy", "tags/v1"]);
    }
}
