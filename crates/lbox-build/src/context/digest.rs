//! What a step's cache key says of a context: names, modes, links and content, and never times or owners.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Take};
use std::os::unix::ffi::OsStrExt;

use sha2::{Digest, Sha256};

use super::select::Found;
use super::walk::Entry;

pub type Hash = [u8; 32];

/// Hashes the very bytes that it hands on.
#[derive(Debug)]
pub struct Hashing {
    file: Take<File>,
    hasher: Sha256,
}

impl Hashing {
    /// Stops at the size that the file had when it was listed, so one that keeps growing still ends.
    pub fn new(file: File, entry: &Entry) -> Self {
        Self { file: file.take(entry.stat.st_size.unsigned_abs()), hasher: Sha256::new() }
    }

    /// Reads what is left.
    pub fn finish(mut self) -> io::Result<Hash> {
        if self.file.limit() > 0 {
            io::copy(&mut io::BufReader::with_capacity(1 << 16, &mut self), &mut io::sink())?;
        }
        Ok(self.hasher.finalize().into())
    }
}

impl Read for Hashing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}

/// `sources` holds what each source named, with the content of every file read.
pub fn digest(sources: &[Vec<Found>]) -> String {
    let mut hasher = Sha256::new();
    let mut field = |bytes: &[u8]| {
        hasher.update((bytes.len() as u64).to_le_bytes());
        hasher.update(bytes);
    };
    for source in sources {
        field(&source.len().to_le_bytes());
        for found in source {
            field(&found.entries.len().to_le_bytes());
            let mut first_names = HashMap::new();
            for (index, entry) in found.entries.iter().enumerate() {
                let is_top = entry.depth == 0;
                field(if is_top { &found.name } else { entry.name() }.as_bytes());
                field(&entry.depth.to_le_bytes());
                // Only the content of a folder is copied.
                field(&if is_top && found.is_folder() { 0 } else { entry.stat.st_mode }.to_le_bytes());
                field(entry.link.as_ref().map_or(&[], |target| target.as_bytes()));
                let first =
                    entry.hard_link().map_or(index, |inode| *first_names.entry(inode).or_insert(index));
                field(&first.to_le_bytes());
                field(&entry.content.filter(|_| first == index).unwrap_or_default());
            }
        }
    }
    hex::encode(hasher.finalize())
}
