//! Finds the deleted file that an added one came from.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use sha2::{Digest, Sha256};

use super::Item;
use crate::review::{Change, Kind, Mode};

/// Git's threshold.
const MIN_PERCENT: u64 = 50;
/// With more pairs to compare, only files that are equal are found.
const MAX_PAIRS: usize = 10_000;
/// A larger file is only compared as a whole.
const MAX_BYTES: usize = 1 << 20;

/// What is compared of a file.
struct Print {
    /// Its place among the changes.
    index: usize,
    whole: (bool, [u8; 32]),
    size: u64,
    /// How many of its bytes are in the lines of each hash.
    lines: HashMap<u64, u64>,
}

impl Print {
    fn new(index: usize, change: &Change, content: &[u8]) -> Self {
        let is_link = change.old.or(change.new).is_some_and(|version| version.mode == Mode::Symlink);
        let mut lines = HashMap::new();
        if !is_link && content.len() <= MAX_BYTES {
            for line in content.split_inclusive(|byte| *byte == b'\n') {
                let mut hasher = DefaultHasher::new();
                line.hash(&mut hasher);
                *lines.entry(hasher.finish()).or_default() += line.len() as u64;
            }
        }
        Self { index, whole: (is_link, Sha256::digest(content).into()), size: content.len() as u64, lines }
    }

    fn likeness(&self, other: &Self) -> u64 {
        let shared = self.lines.iter().filter_map(|(line, bytes)| Some(bytes.min(other.lines.get(line)?)));
        (shared.sum::<u64>() * 100 / self.size.max(other.size)).min(99)
    }
}

/// `read` gives the content of a file that was added or deleted.
pub(super) fn pair(changes: &[Change], read: impl Fn(&Change) -> Option<Vec<u8>>) -> Vec<Item<'_>> {
    let prints = |kind| -> Vec<_> {
        let of_kind = changes.iter().enumerate().filter(|(_, change)| change.kind == kind);
        let print =
            |(index, change)| Some(Print::new(index, change, &read(change).filter(|it| !it.is_empty())?));
        of_kind.filter_map(print).collect()
    };
    let deleted = prints(Kind::Deleted);
    let added = if deleted.is_empty() { Vec::new() } else { prints(Kind::Added) };

    let mut equal: HashMap<_, Vec<_>> = HashMap::new();
    deleted.iter().rev().for_each(|from| equal.entry(from.whole).or_default().push(from.index));
    let mut find_equal = |to: &Print| Some((to.index, (equal.get_mut(&to.whole)?.pop()?, 100)));
    let mut sources: BTreeMap<_, _> = added.iter().filter_map(&mut find_equal).collect();
    let mut taken: BTreeSet<_> = sources.values().map(|(from, _)| *from).collect();

    let deleted: Vec<_> = deleted.iter().filter(|from| !taken.contains(&from.index)).collect();
    let added: Vec<_> = added.iter().filter(|to| !sources.contains_key(&to.index)).collect();
    if deleted.len() * added.len() <= MAX_PAIRS {
        let pairs = added
            .iter()
            .flat_map(|to| deleted.iter().map(|from| (Reverse(to.likeness(from)), to.index, from.index)));
        for (Reverse(percent), to, from) in pairs.collect::<BTreeSet<_>>() {
            if percent >= MIN_PERCENT && !sources.contains_key(&to) && taken.insert(from) {
                sources.insert(to, (from, percent));
            }
        }
    }

    let source = |index| sources.get(&index).map(|(from, percent)| (&changes[*from], *percent));
    let left = changes.iter().enumerate().filter(|(index, _)| !taken.contains(index));
    left.map(|(index, change)| Item { change, renamed_from: source(index) }).collect()
}
