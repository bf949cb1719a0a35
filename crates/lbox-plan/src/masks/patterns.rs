//! Matching paths against lists. No I/O.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use lbox_base::{Report, Result};

/// The weaker comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mask {
    ReadOnly,
    Hidden,
}

impl Mask {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Hidden => "hidden",
        }
    }
}

/// Paths are relative to the project's folder.
#[derive(Debug, Clone, Default)]
pub struct Patterns(Vec<(Mask, Gitignore)>);

impl Patterns {
    pub fn new(hidden: &[String], read_only: &[String]) -> Result<Self> {
        let hidden = hidden.iter().map(|list| (Mask::Hidden, list));
        let lists = hidden.chain(read_only.iter().map(|list| (Mask::ReadOnly, list)));
        lists.map(|(mask, list)| Ok((mask, compile(list, mask)?))).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What the lists say of this very path.
    pub fn at(&self, path: &Path, is_folder: bool) -> Option<Mask> {
        self.0.iter().find(|(_, list)| list.matched(path, is_folder).is_ignore()).map(|(mask, _)| *mask)
    }

    /// What they say of it, or of a folder above it.
    pub fn within(&self, path: &Path, is_folder: bool) -> Option<Mask> {
        let above = path.ancestors().filter(|path| !path.as_os_str().is_empty());
        above.filter_map(|each| self.at(each, is_folder || each != path)).max()
    }
}

fn compile(list: &str, mask: Mask) -> Result<Gitignore> {
    let invalid = |error: ignore::Error| {
        Report::new(format!("invalid pattern for {} paths: {error}", mask.name()))
            .or_hint("write it as in .gitignore; it is in .lboxignore, customizations.lbox or your settings")
    };
    let mut builder = GitignoreBuilder::new(".");
    for line in rules(list) {
        // Git takes such a line, and matches nothing.
        if line.split('/').any(|name| matches!(name, "." | "..")) {
            return Err(Report::new(format!(
                "the pattern {line:?} for {} paths can match nothing",
                mask.name()
            ))
            .or_hint("write it without `.` and `..`; a leading / stands for the project's folder"));
        }
        builder.add_line(None, line).map_err(invalid)?;
    }
    builder.build().map_err(invalid)
}

/// The lines that say something.
pub(super) fn rules(list: &str) -> impl Iterator<Item = &str> {
    let lines = list.trim_start_matches('\u{feff}').lines();
    lines.filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
}

/// Whether `new` surely masks all that `old` does.
pub(super) fn covers(new: &str, old: &str) -> bool {
    let old_places: HashMap<_, _> = rules(old).zip(1_usize..).collect();
    // The last rule that matches decides, so an exception may not move past another rule. A new one has place 0.
    let (mut first_exception, mut kept) = (usize::MAX, HashSet::new());
    for rule in rules(new).collect::<Vec<_>>().into_iter().rev() {
        let place = old_places.get(rule).copied().unwrap_or(0);
        if rule.starts_with('!') {
            first_exception = first_exception.min(place);
        } else if place < first_exception {
            kept.insert(rule);
        }
    }
    old_places.keys().all(|rule| rule.starts_with('!') || kept.contains(rule))
}
