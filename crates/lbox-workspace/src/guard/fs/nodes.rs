//! The numbers by which the kernel knows files. A node holds no descriptor, and goes when the kernel
//! drops it from its own cache.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fuser::INodeNo;
use rustix::io::Errno;

use super::cache::Stamp;

/// Tells one file from its replacement. A folder is whichever folder has its path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Identity {
    Folder,
    File { inode: u64, kind: std::fs::FileType },
}

impl Identity {
    pub fn of(metadata: &Metadata) -> Self {
        if metadata.is_dir() {
            Self::Folder
        } else {
            Self::File { inode: metadata.ino(), kind: metadata.file_type() }
        }
    }

    pub fn is_same_kind(self, other: Self) -> bool {
        match (self, other) {
            (Self::File { kind, .. }, Self::File { kind: other, .. }) => kind == other,
            _ => self == other,
        }
    }
}

#[derive(Debug)]
pub struct Node {
    pub path: PathBuf,
    pub identity: Identity,
    /// The state of the file that the kernel's pages are known to show.
    pub cached: Option<Stamp>,
    lookups: u64,
}

#[derive(Debug)]
pub struct Nodes {
    by_number: BTreeMap<u64, Node>,
    by_path: BTreeMap<PathBuf, u64>,
    last: u64,
}

impl Nodes {
    pub fn new() -> Self {
        let mut nodes = Self { by_number: BTreeMap::new(), by_path: BTreeMap::new(), last: 0 };
        nodes.remember(Path::new(""), Identity::Folder);
        nodes
    }

    pub fn get(&mut self, number: INodeNo) -> io::Result<&mut Node> {
        Ok(self.by_number.get_mut(&number.0).ok_or(Errno::STALE)?)
    }

    /// A replaced file gets a new number, so that whoever has the old one open or mapped keeps its content.
    pub fn remember(&mut self, path: &Path, identity: Identity) -> INodeNo {
        if let Some(number) = self.by_path.get(path)
            && let Some(node) = self.by_number.get_mut(number).filter(|node| node.identity == identity)
        {
            node.lookups += 1;
            return INodeNo(*number);
        }
        self.last += 1;
        self.by_path.insert(path.into(), self.last);
        self.by_number.insert(self.last, Node { path: path.into(), identity, cached: None, lookups: 1 });
        INodeNo(self.last)
    }

    pub fn forget(&mut self, number: INodeNo, lookups: u64) {
        let Some(node) = self.by_number.get_mut(&number.0).filter(|_| number != INodeNo::ROOT) else {
            return;
        };
        node.lookups = node.lookups.saturating_sub(lookups);
        if node.lookups == 0 {
            if self.by_path.get(&node.path) == Some(&number.0) {
                self.by_path.remove(&node.path);
            }
            self.by_number.remove(&number.0);
        }
    }

    pub fn removed(&mut self, path: &Path) {
        self.by_path.remove(path);
    }

    pub fn moved(&mut self, from: &Path, to: &Path) {
        let below = self.by_path.range(from.to_owned()..).map_while(|(path, number)| {
            Some((to.iter().chain(path.strip_prefix(from).ok()?).collect::<PathBuf>(), *number))
        });
        for (path, number) in below.collect::<Vec<_>>() {
            if let Some(node) = self.by_number.get_mut(&number) {
                self.by_path.remove(&std::mem::replace(&mut node.path, path.clone()));
                self.by_path.insert(path, number);
            }
        }
    }
}
