//! What git's index says of each tracked file.

mod format;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::guard::Folder;
use crate::guard::layout::Repository;
use format::parse;
pub(crate) use format::{Tracked, staged};

/// Empty if the host's index for this workspace cannot be read.
pub(crate) fn tracked(workspace: &Path) -> BTreeMap<PathBuf, Tracked> {
    let read = |git: Repository| parse(&Folder::open(&git.common).ok()?.bytes(&git.own.join("index"))?);
    Repository::of(workspace).and_then(read).unwrap_or_default()
}
