//! Keeps the box's git indexes from falling behind the host's.
//!
//! A mere `git status` copies an index into the layer. After the host's next commit, git in the box would
//! find that commit's reversal staged, and put it into its own next commit.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, unlinkat};

use super::Review;
use super::tree::Folder;
use crate::guard;
use crate::guard::layout::{self, Repository};
use crate::masks::index::staged;

const INDEX: &str = "index";
const MAX_BYTES: u64 = 64 << 20;

/// A hash of what the host has staged, by the index's path in the git folder.
pub(super) type Staged = BTreeMap<String, String>;

impl Review {
    /// Drops each of the box's indexes that says no more than the host's did `before`. The box must be stopped.
    pub(super) fn renew_indexes(&self, before: &Staged, notices: &mut Vec<String>) -> io::Result<Staged> {
        let mut now = Staged::new();
        let Some(repository) = Repository::of(&self.workspace) else { return Ok(now) };
        let Ok(host) = guard::Folder::open(&repository.common) else { return Ok(now) };
        let Ok(own) = host.child(&repository.own) else { return Ok(now) };
        let (layer, inside) = self.git_layer(Some(&repository));
        let written = Folder::open(&layer).map_or(Ok(None), |layer| layer.folder(inside))?;

        for folder in layout::git_folders(&own) {
            let git = repository.own.join(&folder);
            let (index, refs) = (git.join(INDEX), if folder.as_os_str().is_empty() { &folder } else { &git });
            let Some(hosts) = host.bytes(&index).and_then(|bytes| staged(&bytes)) else { continue };
            let name = index.to_string_lossy().into_owned();
            if let Some((written, earlier)) =
                written.as_ref().zip(before.get(&name).filter(|it| **it != hosts))
                && let Ok(bytes) = written.content(&index, MAX_BYTES)
                && follows_host(&host, written, &git, refs)
            {
                let boxs = staged(&bytes);
                if boxs.as_ref() == Some(earlier) {
                    written.folder(&git)?.map_or(Ok(()), |git| unlinkat(git.0, INDEX, AtFlags::empty()))?;
                } else if boxs.as_ref() != Some(&hosts) {
                    notices.push(format!(
                        "the box keeps its own .git/{name}, so a commit there could revert your latest ones; \
                         run `git reset` in the box first"
                    ));
                }
            }
            now.insert(name, hosts);
        }
        Ok(now)
    }
}

/// Whether the box's `HEAD` in the folder `git` is whatever the host's is. `refs` is the folder with its branches.
fn follows_host(host: &guard::Folder, written: &Folder, git: &Path, refs: &Path) -> bool {
    let Some(head) = host.text(&git.join("HEAD")) else { return false };
    let is_written = |branch: &str| matches!(written.entry_at(&refs.join(branch)), Ok(Some(_)));
    written.content(&git.join("HEAD"), MAX_BYTES).ok().is_none_or(|own| own == head.as_bytes())
        && !head.trim_end().strip_prefix("ref: ").is_some_and(is_written)
}
