//! Which version of each of the host's files the box started from. An overlay does not record that.
//!
//! Each start writes `stamps`, a sorted table that is searched on disk, so that a look costs the same in
//! any repository. `manifest.json` has the exceptions to it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use lbox_base::stored::{self, Stored};
use lbox_base::{Context, Result};
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::ignored::Ignores;
use super::indexes::Staged;
use super::is_git;
use super::tree::{Entry, Folder};

const MANIFEST: &str = "manifest.json";
const STAMPS: &str = "stamps";
const HASH: usize = 16;

type Hash = [u8; HASH];
/// The hash of a path, and its file's stamp.
type Row = [Hash; 2];

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub workspace: PathBuf,
    /// When the box last started, in nanoseconds by the clock of files.
    started: i64,
    /// By the hash of the path.
    exceptions: BTreeMap<String, Base>,
    #[serde(default)]
    pub staged: Staged,
}

impl Stored for Manifest {
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Base {
    /// The host has changed the file since the box did.
    Outdated,
    /// The stamp of the host's file, if it had one.
    Seen(Option<Hash>),
}

fn hash(bytes: &[u8]) -> Hash {
    let digest = Sha256::digest(bytes);
    std::array::from_fn(|index| digest[index])
}

fn key(path: &Path) -> Hash {
    hash(path.as_os_str().as_bytes())
}

/// Differs after any change: no program can set a file's change time.
fn stamp(file: &Entry) -> Hash {
    hash(
        [file.0.stx_ino, file.0.stx_size, file.changed().cast_unsigned()]
            .map(u64::to_le_bytes)
            .as_flattened(),
    )
}

impl Manifest {
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        Self::load(&folder.join(MANIFEST))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        self.save(&folder.join(MANIFEST))
    }

    /// Records the workspace as it is now, but for the `outdated` files.
    pub fn take<'a>(
        folder: &Path,
        workspace: &Path,
        outdated: impl Iterator<Item = &'a Path>,
        staged: Staged,
    ) -> Result<()> {
        let step = || format!("cannot take stock of {}", workspace.display());
        let clock = folder.join("clock");
        let now = std::fs::write(&clock, "\n").and_then(|()| Folder::open(folder)?.entry("clock".as_ref()));
        let started = now.with_context(step)?.map_or(0, |clock| clock.changed());
        let mut rows = Vec::new();
        let top = Folder::open(workspace).with_context(step)?;
        collect(&top, Path::new(""), &mut Ignores::above(workspace), &mut rows).with_context(step)?;
        rows.sort_unstable();

        // In this order, a crash between the two leaves too many conflicts rather than too few.
        let exceptions = outdated.map(|path| (hex::encode(key(path)), Base::Outdated)).collect();
        Self { workspace: workspace.into(), started, exceptions, staged }.write(folder)?;
        stored::replace(&folder.join(STAMPS), rows.as_flattened().as_flattened())
    }

    /// Takes the host's present file for the one that the box started from.
    pub fn accept(&mut self, path: &Path, host: Option<&Entry>) {
        self.exceptions.insert(hex::encode(key(path)), Base::Seen(host.map(stamp)));
    }

    /// Notes that the host's file has an edit that the box's lacks.
    pub fn outdate(&mut self, path: &Path) {
        self.exceptions.insert(hex::encode(key(path)), Base::Outdated);
    }

    pub fn open(self, folder: &Path) -> io::Result<Bases> {
        let stamps = match File::open(folder.join(STAMPS)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => Some(opened?),
        };
        let bytes = stamps.as_ref().map(File::metadata).transpose()?.map_or(0, |file| file.len());
        Ok(Bases { manifest: self, stamps, rows: bytes / size_of::<Row>() as u64 })
    }
}

/// Ignored folders are left out: their files can outnumber the rest many times.
fn collect(folder: &Folder, at: &Path, ignores: &mut Ignores, rows: &mut Vec<Row>) -> io::Result<()> {
    ignores.enter(at, Some(folder));
    for name in folder.names()?.into_iter().filter(|name| !is_git(name)) {
        let Ok(Some(entry)) = folder.entry(&name) else { continue };
        let path = at.join(&name);
        if entry.kind() != FileType::Directory {
            rows.push([key(&path), stamp(&entry)]);
        } else if !ignores.matches(&path, true)
            && let Ok(Some(inner)) = folder.folder(&name)
        {
            collect(&inner, &path, ignores, rows)?;
        }
    }
    ignores.leave();
    Ok(())
}

/// A manifest, ready for questions.
#[derive(Debug)]
pub(super) struct Bases {
    manifest: Manifest,
    stamps: Option<File>,
    rows: u64,
}

impl Bases {
    /// Whether the host's file may hold an edit that the box never saw. That the box wrote last proves
    /// nothing: it may have read the file long before.
    pub fn host_changed(&self, path: &Path, host: Option<&Entry>, is_ignored: bool) -> io::Result<bool> {
        let (key, now) = (key(path), host.map(stamp));
        if let Some(base) = self.manifest.exceptions.get(&hex::encode(key)) {
            return Ok(*base != Base::Seen(now));
        }
        let before = self.find(key)?;
        if is_ignored && before.is_none() {
            return Ok(host.is_some_and(|host| host.changed() >= self.manifest.started));
        }
        Ok(before != now)
    }

    fn find(&self, key: Hash) -> io::Result<Option<Hash>> {
        let Some(stamps) = &self.stamps else { return Ok(None) };
        let (mut low, mut high) = (0, self.rows);
        while low < high {
            let (middle, mut row) = (low.midpoint(high), Row::default());
            stamps.read_exact_at(row.as_flattened_mut(), middle * size_of::<Row>() as u64)?;
            match row[0].cmp(&key) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return Ok(Some(row[1])),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        Ok(None)
    }
}
