//! The hashes of files that have not changed since a step last read them.
//!
//! Each step has a file of records, a stamp and a hash each, followed by a hash of them all. It is never
//! synced: one that a crash tore, like one that cannot be written, only costs time.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use lbox_base::Dirs;
use lbox_base::text::short_hash;
use rustix::fs::Stat;
use sha2::{Digest, Sha256};

use super::digest::Hash;

/// In the cache folder.
pub const HASHES_FOLDER: &str = "context-hashes-v1";
/// A file that changed more recently could change again within one tick of a coarse clock.
const SETTLING_SECONDS: i64 = 2;
const STAMP: usize = 56;
const RECORD: usize = STAMP + size_of::<Hash>();

type Stamp = [u8; STAMP];

#[derive(Debug)]
pub struct Memory {
    file: PathBuf,
    known: HashMap<Stamp, Hash>,
    /// Only these are saved, so the file does not outgrow the context.
    seen: HashMap<Stamp, Hash>,
    settled_before: i64,
}

impl Memory {
    pub fn load(cache: &Path, subject: &str) -> Self {
        let file = cache.join(HASHES_FOLDER).join(short_hash(subject, 32));
        let known = fs::read(&file).ok().and_then(|bytes| parse(&bytes)).unwrap_or_default();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed();
        Self { file, known, seen: HashMap::new(), settled_before: now - SETTLING_SECONDS }
    }

    pub fn recall(&mut self, stat: &Stat) -> Option<Hash> {
        let stamp = stamp(stat);
        let hash = *self.known.get(&stamp)?;
        self.seen.insert(stamp, hash);
        Some(hash)
    }

    /// `listed` is from before the file was read, and `read` from after.
    pub fn note(&mut self, listed: &Stat, read: &Stat, hash: Hash) {
        if stamp(listed) == stamp(read) && read.st_ctime < self.settled_before {
            self.seen.insert(stamp(read), hash);
        }
    }

    pub fn save(self) {
        if self.seen == self.known {
            return;
        }
        let mut bytes: Vec<u8> =
            self.seen.iter().flat_map(|(stamp, hash)| stamp.iter().chain(hash)).copied().collect();
        bytes.extend(Sha256::digest(&bytes));
        if self.file.parent().is_some_and(|folder| Dirs::create_private(folder).is_ok()) {
            let _ = fs::write(&self.file, bytes);
        }
    }
}

fn parse(bytes: &[u8]) -> Option<HashMap<Stamp, Hash>> {
    let (records, check) = bytes.split_last_chunk::<32>()?;
    if Sha256::digest(records)[..] != check[..] {
        return None;
    }
    records.chunks(RECORD).map(|record| Some((*record.first_chunk()?, *record.last_chunk()?))).collect()
}

/// No program can set the ctime, so none can change a file and keep its stamp.
fn stamp(stat: &Stat) -> Stamp {
    let fields = [
        stat.st_dev.to_le_bytes(),
        stat.st_ino.to_le_bytes(),
        stat.st_size.to_le_bytes(),
        stat.st_mtime.to_le_bytes(),
        stat.st_mtime_nsec.to_le_bytes(),
        stat.st_ctime.to_le_bytes(),
        stat.st_ctime_nsec.to_le_bytes(),
    ];
    let mut stamp = [0; STAMP];
    stamp.copy_from_slice(fields.as_flattened());
    stamp
}
