//! Where a box's branches point.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::written::Written;

const HEADS: &str = "refs/heads/";
const STASH: &str = "refs/stash";

#[derive(Debug, Clone, PartialEq)]
pub struct Tip {
    /// A branch, `HEAD` if that is detached, or `stash`. The box chose it, so it may hold anything.
    pub name: String,
    /// In hexadecimal.
    pub id: String,
}

/// The box sees `host_head` until it writes a `HEAD` of its own.
pub fn tips(written: &Written, host_head: Option<String>) -> io::Result<Vec<Tip>> {
    if !written.files("reftable")?.is_empty() {
        return Err(io::Error::other("they are in the reftable format, which lbox does not read"));
    }
    let mut refs = packed(&written.text("packed-refs")?.unwrap_or_default());
    for path in written.files(HEADS)?.into_iter().chain([STASH.into()]) {
        if let Some(text) = written.text(&path)? {
            refs.insert(path.to_string_lossy().into(), text);
        }
    }
    Ok(in_order(&written.text("HEAD")?.or(host_head).unwrap_or_default(), refs))
}

fn packed(text: &str) -> BTreeMap<String, String> {
    let entries = text.lines().filter_map(|line| line.split_once(' '));
    let wanted = entries.filter(|(_, name)| name.starts_with(HEADS) || *name == STASH);
    wanted.map(|(id, name)| (name.into(), id.into())).collect()
}

/// The current one first, and each commit once.
fn in_order(head: &str, refs: BTreeMap<String, String>) -> Vec<Tip> {
    let current = head.trim().strip_prefix("ref: ").unwrap_or("HEAD");
    let mut refs: Vec<_> = refs.into_iter().chain([("HEAD".into(), head.into())]).collect();
    refs.sort_by_key(|(name, _)| name != current);
    let mut seen = BTreeSet::new();
    refs.iter()
        .map(|(name, id)| (name, id.trim()))
        .filter(|(name, id)| !name.ends_with(".lock") && is_id(id) && seen.insert(*id))
        .map(|(name, id)| {
            let short = name.strip_prefix(HEADS).or(name.strip_prefix("refs/")).unwrap_or(name);
            Tip { name: short.into(), id: id.into() }
        })
        .collect()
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
        assert_eq!(names("ref: refs/heads/z\n"), ["z", "a"]);
        assert_eq!(names(&c), ["HEAD", "a", "copy"]);
    }
}
