//! Compares the box's layer with the workspace. Only the layer, and what it hides, is walked.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use lbox_base::{Context, Result};
use rustix::fs::FileType;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::ignored::Ignores;
use super::manifest::Bases;
use super::tree::{Entry, Folder};
use super::{Review, is_git};
use crate::guard::layout::Repository;
use crate::masks::index::{self, Tracked};

/// A file or link that differs. As in git, folders count only through their files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// Relative to the workspace, and never in a `.git`.
    #[serde(serialize_with = "write_path", deserialize_with = "read_path")]
    pub path: PathBuf,
    pub kind: Kind,
    /// The host's, as it is now.
    pub old: Option<Version>,
    /// The box's.
    pub new: Option<Version>,
    pub is_ignored: bool,
    /// The host has made, edited or deleted the file, and the box may not have seen that.
    pub host_changed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Added,
    Modified,
    Deleted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub mode: Mode,
    pub size: u64,
}

/// The modes that git knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    File,
    Executable,
    Symlink,
}

/// A name need not be UTF-8.
fn write_path<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    path.as_os_str().serialize(to)
}

fn read_path<'a, D: Deserializer<'a>>(from: D) -> Result<PathBuf, D::Error> {
    OsString::deserialize(from).map(Into::into)
}

fn version(entry: &Entry) -> Option<Version> {
    let mode = match entry.kind() {
        FileType::Symlink => Mode::Symlink,
        FileType::RegularFile if entry.0.stx_mode & 0o100 != 0 => Mode::Executable,
        FileType::RegularFile => Mode::File,
        _ => return None,
    };
    Some(Version { mode, size: entry.0.stx_size })
}

impl Review {
    /// Sorted by path. The box may be running.
    pub fn changes(&self) -> Result<Vec<Change>> {
        self.walk().map(|walk| walk.found)
    }

    /// The folders below the top in whose own `.git` the box has written objects. No apply brings those out.
    pub fn nested_repositories(&self) -> Result<Vec<PathBuf>> {
        self.walk().map(|walk| walk.repositories)
    }

    fn walk(&self) -> Result<Walk> {
        let (upper, host) = self.sides()?;
        let bases = self.manifest()?.open(&self.folder).context("cannot read the manifest")?;
        let mut walk = Walk {
            bases,
            ignores: Ignores::above(&self.workspace),
            workspace: self.workspace.clone(),
            git_folder: Repository::of(&self.workspace).map(|repository| repository.common),
            tracked: OnceCell::new(),
            found: Vec::new(),
            repositories: Vec::new(),
        };
        let top = Place {
            path: Path::new(""),
            upper: Some(&upper),
            host: Some(&host),
            hides: false,
            is_ignored: false,
        };
        walk.folder(top)?;
        Ok(walk)
    }
}

struct Walk {
    bases: Bases,
    ignores: Ignores,
    workspace: PathBuf,
    /// It need not be called `.git`.
    git_folder: Option<PathBuf>,
    /// Read only if the box has changed one of the host's ignored files.
    tracked: OnceCell<BTreeMap<PathBuf, Tracked>>,
    found: Vec<Change>,
    repositories: Vec<PathBuf>,
}

/// One folder, on both sides.
#[derive(Clone, Copy)]
struct Place<'a> {
    path: &'a Path,
    upper: Option<&'a Folder>,
    host: Option<&'a Folder>,
    /// Whether the box sees none of the host's files here.
    hides: bool,
    is_ignored: bool,
}

impl Walk {
    fn folder(&mut self, place: Place<'_>) -> Result<()> {
        let mut names = BTreeSet::new();
        for side in place.upper.into_iter().chain(place.host.filter(|_| place.hides)) {
            names.extend(side.names().with_context(|| format!("cannot list ./{}", place.path.display()))?);
        }
        let has_objects = |upper: &Folder| upper.folder(".git/objects").is_ok_and(|it| it.is_some());
        if place.path.parent().is_some() && !place.is_ignored && place.upper.is_some_and(has_objects) {
            self.repositories.push(place.path.into());
        }
        self.ignores.enter(place.path, place.host);
        for name in names.iter().filter(|name| !is_git(name)) {
            let path = place.path.join(name);
            if self.git_folder.as_ref().is_some_and(|git| git.strip_prefix(&self.workspace) == Ok(&path)) {
                continue;
            }
            let inner = self.name(place, name, &path);
            let (upper, host) = inner.with_context(|| format!("cannot compare {}", path.display()))?;
            if upper.is_some() || host.is_some() {
                let hides = place.hides || upper.as_ref().is_none_or(Folder::is_opaque);
                let is_ignored = place.is_ignored || self.ignores.matches(&path, true);
                self.folder(Place {
                    path: &path,
                    upper: upper.as_ref(),
                    host: host.as_ref(),
                    hides,
                    is_ignored,
                })?;
            }
        }
        self.ignores.leave();
        Ok(())
    }

    /// Notes a change to the file of this name. Gives the box's and the host's folder of this name.
    fn name(
        &mut self,
        place: Place<'_>,
        name: &OsStr,
        path: &Path,
    ) -> io::Result<(Option<Folder>, Option<Folder>)> {
        if path.as_os_str().len() >= libc::PATH_MAX as usize {
            return Err(rustix::io::Errno::NAMETOOLONG.into());
        }
        let entry = |side: Option<&Folder>| side.map_or(Ok(None), |side| side.entry(name));
        let (ours, theirs) = (entry(place.upper)?, entry(place.host)?);
        if ours.is_none() && !place.hides {
            return Ok((None, None));
        }
        let (old, new) = (theirs.as_ref().and_then(version), ours.as_ref().and_then(version));
        let kind = match (old, new) {
            (None, None) => None,
            (None, Some(_)) => Some(Kind::Added),
            (Some(_), None) => Some(Kind::Deleted),
            (Some(old), Some(new)) => (old != new || !is_same(place, name, new)?).then_some(Kind::Modified),
        };
        if let Some(kind) = kind {
            let is_ignored = place.is_ignored || self.ignores.matches(path, false);
            let file = theirs.as_ref().filter(|theirs| theirs.kind() != FileType::Directory);
            let host_changed = self.bases.host_changed(path, file, is_ignored)?;
            let is_tracked =
                || self.tracked.get_or_init(|| index::tracked(&self.workspace)).contains_key(path);
            let is_ignored = is_ignored && !(old.is_some() && is_tracked());
            self.found.push(Change { path: path.into(), kind, old, new, is_ignored, host_changed });
        }
        let folder =
            |side: Option<&Folder>, entry: Option<Entry>| match (side, entry.map(|entry| entry.kind())) {
                (Some(side), Some(FileType::Directory)) => side.folder(name),
                _ => Ok(None),
            };
        Ok((folder(place.upper, ours)?, folder(place.host, theirs)?))
    }
}

fn is_same(place: Place<'_>, name: &OsStr, both: Version) -> io::Result<bool> {
    const CHUNK: u64 = 1 << 16;
    let (Some(upper), Some(host)) = (place.upper, place.host) else { return Ok(false) };
    if both.mode == Mode::Symlink {
        return Ok(upper.content(name.as_ref(), CHUNK).ok() == Some(host.content(name.as_ref(), CHUNK)?));
    }
    let (Some(ours), Some(theirs)) = (upper.file(name)?, host.file(name)?) else { return Ok(false) };
    let next = |file: &std::fs::File| {
        let mut chunk = Vec::with_capacity(1 << 16);
        file.take(CHUNK).read_to_end(&mut chunk).map(|_| chunk)
    };
    loop {
        let chunk = next(&ours)?;
        if chunk != next(&theirs)? {
            return Ok(false);
        } else if chunk.is_empty() {
            return Ok(true);
        }
    }
}
