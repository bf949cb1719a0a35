//! Noticing that a Dockerfile or a local Feature is no longer what a box was built from.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use lbox_base::text::{one_line, short_hash};
use serde::{Deserialize, Serialize};

use crate::HostPath;
use crate::host_path::Resolved;

/// Every `up` looks, so it looks only this far. Past the second, a file's size and time stand for it.
const MAX_ENTRIES: usize = 2000;
const MAX_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    path: HostPath,
    digest: String,
}

impl Fingerprint {
    pub fn of_text(path: &HostPath, text: &str) -> Self {
        Self { path: path.clone(), digest: short_hash(text, 32) }
    }

    pub fn of_folder(named: &Path) -> lbox_base::Result<Self> {
        let real = Resolved::new(named)?.path;
        Ok(Self { digest: Walk::digest(&real), path: HostPath { named: named.into(), real } })
    }

    pub(crate) fn moved(&self, moved: &lbox_base::Move) -> Self {
        let path = HostPath { named: moved.of(&self.path.named), real: moved.of(&self.path.real) };
        Self { path, digest: self.digest.clone() }
    }

    /// What has become of it, safe to print. A link that leads elsewhere now is not followed.
    pub(crate) fn change(&self, project: &Path) -> Option<String> {
        let HostPath { named, real } = &self.path;
        let now = Resolved::new(named).ok().filter(|now| now.path == *real);
        let what = match now {
            Some(now) if matches!(now.exists(), Ok(false)) => "was removed",
            Some(_) if Walk::digest(real) == self.digest => return None,
            _ => "changed",
        };
        Some(one_line(&format!("{} {what}", real.strip_prefix(project).unwrap_or(real).display())))
    }
}

struct Walk {
    entries_left: usize,
    bytes_left: usize,
}

impl Walk {
    fn digest(path: &Path) -> String {
        Self { entries_left: MAX_ENTRIES, bytes_left: MAX_BYTES }.entry(path).unwrap_or_default()
    }

    fn entry(&mut self, path: &Path) -> Option<String> {
        self.entries_left = self.entries_left.checked_sub(1)?;
        let found = path.symlink_metadata().ok()?;
        let content: Vec<u8> = if found.is_symlink() {
            fs::read_link(path).ok()?.as_os_str().as_bytes().into()
        } else if found.is_dir() {
            self.listing(path)?.into()
        } else if found.len() <= self.bytes_left as u64
            && let Ok(bytes) = Resolved::linkless(path).read(self.bytes_left)
        {
            self.bytes_left -= bytes.len();
            bytes
        } else {
            format!("{} {}", found.len(), found.mtime()).into()
        };
        Some(short_hash(content, 32))
    }

    fn listing(&mut self, folder: &Path) -> Option<String> {
        let mut names: Vec<_> = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name()).collect();
        names.sort();
        Some(names.iter().map(|name| format!("{name:?} {:?}\n", self.entry(&folder.join(name)))).collect())
    }
}
