//! What the box has open. All of it is limited, and comes back when the box closes it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;

use fuser::{FileHandle, INodeNo};
use rustix::io::Errno;

use super::stores::{Listing, MAX_LISTED};

/// Sorted by node first, since `fstat` names a node and no handle.
type Key = (u64, u64);

#[derive(Debug, Default)]
pub struct Handles {
    files: BTreeMap<Key, File>,
    listings: BTreeMap<Key, Listing>,
    listed: usize,
    limit: usize,
    last: u64,
}

impl Handles {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Call it before opening, so that a refusal leaves no lock file behind.
    pub fn reserve(&mut self) -> io::Result<FileHandle> {
        if self.files.len() + self.listings.len() >= self.limit {
            return Err(Errno::NFILE.into());
        }
        self.last += 1;
        Ok(FileHandle(self.last))
    }

    pub fn keep_file(&mut self, node: INodeNo, handle: FileHandle, file: File) {
        self.files.insert((node.0, handle.0), file);
    }

    pub fn keep_listing(&mut self, node: INodeNo, handle: FileHandle, listing: Listing) -> io::Result<()> {
        self.close(node, handle);
        if self.listed + listing.len() > MAX_LISTED {
            return Err(Errno::NOMEM.into());
        }
        self.listed += listing.len();
        self.listings.insert((node.0, handle.0), listing);
        Ok(())
    }

    pub fn file(&self, node: INodeNo, handle: FileHandle) -> io::Result<&File> {
        Ok(self.files.get(&(node.0, handle.0)).ok_or(Errno::BADF)?)
    }

    pub fn any_file(&self, node: INodeNo) -> Option<&File> {
        self.files.range((node.0, 0)..=(node.0, u64::MAX)).next().map(|(_, file)| file)
    }

    pub fn listing(&self, node: INodeNo, handle: FileHandle) -> Option<&Listing> {
        self.listings.get(&(node.0, handle.0))
    }

    pub fn close(&mut self, node: INodeNo, handle: FileHandle) {
        self.files.remove(&(node.0, handle.0));
        self.listed -= self.listings.remove(&(node.0, handle.0)).map_or(0, |listing| listing.len());
    }
}
