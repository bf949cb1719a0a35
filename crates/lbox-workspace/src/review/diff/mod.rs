//! Shows changes as git does.

mod binary;
mod patch;
mod renames;

use std::path::Path;

use lbox_base::{Context, Result};
pub use patch::{Patch, Reader};

use super::tree::Folder;
use super::{Change, Review, Version};

/// A larger file is only named.
pub const MAX_BYTES: u64 = 64 << 20;

/// A change, or two that make a rename.
#[derive(Debug, Clone, Copy)]
pub struct Item<'a> {
    pub change: &'a Change,
    /// The deletion, and how alike the two files are in percent.
    pub renamed_from: Option<(&'a Change, u64)>,
}

impl<'a> Item<'a> {
    /// The change that has the host's side.
    pub fn source(&self) -> &'a Change {
        self.renamed_from.map_or(self.change, |(from, _)| from)
    }

    pub fn host_changed(&self) -> bool {
        self.change.host_changed || self.source().host_changed
    }
}

/// Reads both sides of changes.
#[derive(Debug)]
pub struct Differ {
    upper: Folder,
    host: Folder,
}

impl Differ {
    pub fn new(review: &Review) -> Result<Self> {
        review.sides().map(|(upper, host)| Self { upper, host })
    }

    /// Pairs deleted files with added ones that are like them.
    pub fn items<'a>(&self, changes: &'a [Change]) -> Vec<Item<'a>> {
        renames::pair(changes, |change| match (change.old, change.new) {
            (Some(old), _) => side(&self.host, &change.path, old).ok()?.content,
            (_, new) => side(&self.upper, &change.path, new?).ok()?.content,
        })
    }

    pub fn patch(&self, item: Item<'_>, reader: Reader) -> Result<Patch> {
        let (from, to) = (item.source(), item.change);
        let old = from.old.map(|old| side(&self.host, &from.path, old)).transpose()?;
        let new = to.new.map(|new| side(&self.upper, &to.path, new)).transpose()?;
        Ok(Patch::new(old.as_ref(), new.as_ref(), item.renamed_from.map(|(_, percent)| percent), reader))
    }
}

fn side<'a>(folder: &Folder, path: &'a Path, version: Version) -> Result<patch::Side<'a>> {
    let content = (version.size <= MAX_BYTES).then(|| folder.content(path, MAX_BYTES)).transpose();
    let content = content.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(patch::Side { path, mode: version.mode, content })
}
