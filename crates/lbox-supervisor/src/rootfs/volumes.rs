//! Volumes: a `data` folder, and a `volume.json` that says whose ids its files are stored under.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};

use lbox_base::stored::Stored;
use lbox_base::{Context, Dirs, Report, Result};
use lbox_plan::{Volume, VolumeScope};
use lbox_runtime::fs::{Mount, Owner, Root, SetId, change_owners, copy_tree};
use lbox_runtime::ids::{HOST_USER, RemoteIds};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::Launch;
use crate::boxes::{BoxDir, Homes, remove_all};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct VolumeFile {
    /// This user's files are stored as the host user's.
    ids: RemoteIds,
    /// False while files are still being given to them.
    settled: bool,
}

impl Stored for VolumeFile {
    const VERSION: u32 = 1;
}

/// The volumes of one box, which its containers may share.
#[derive(Debug)]
pub(super) struct Volumes<'a> {
    launch: &'a Launch,
    dir: &'a BoxDir,
    ids: RemoteIds,
    is_new_box: bool,
    locks: BTreeMap<PathBuf, File>,
}

impl<'a> Volumes<'a> {
    pub fn new(launch: &'a Launch, dir: &'a BoxDir, ids: RemoteIds) -> Result<Self> {
        let is_new_box = dir.record()?.is_none_or(|old| old.generation != launch.record.generation);
        Ok(Self { launch, dir, ids, is_new_box, locks: BTreeMap::new() })
    }

    /// What to hold while the box runs.
    pub fn into_locks(self) -> Vec<File> {
        self.locks.into_values().collect()
    }

    /// Gives the volume, made if it is new, for the dev container or for the sibling of this name.
    pub fn open(&mut self, volume: &Volume, sibling: Option<&str>, at: (&Root, &str)) -> Result<Mount> {
        let place = self.folder(volume.scope).join(&volume.name);
        let (record, data) = (place.join("volume.json"), place.join("data"));
        let step = || format!("cannot prepare the volume {}", volume.name);

        Dirs::create_private(&place)?;
        // Boxes take turns at this, so the other lock is busy only for a box that runs.
        let turn = File::create(place.join("lock"));
        let _turn = turn.and_then(|turn| turn.lock().map(|()| turn)).with_context(step)?;
        let lock = match self.locks.entry(place.clone()) {
            Entry::Occupied(held) => held.into_mut(),
            Entry::Vacant(free) => free.insert(File::open(&place).with_context(step)?),
        };
        lock.lock_shared().with_context(step)?;
        let (wanted, seed) = (VolumeFile { ids: self.ids, settled: true }, volume.seed.then_some(at));
        match VolumeFile::load(&record)? {
            Some(before) if before == wanted => {}
            Some(before) => {
                lock.try_lock().map_err(|_| {
                    Report::new("a box with another remote user is using it")
                        .during(step())
                        .or_hint("stop that box first")
                })?;
                hand_over(&data, &record, before.ids, self.ids).map_err(|report| report.during(step()))?;
                wanted.save(&record)?;
                lock.lock_shared().with_context(step)?;
            }
            None => {
                // `data` appears whole or not at all, so one that has lost its record is still worth keeping.
                if !data.exists() {
                    // With nothing to start from, Docker's is root's. The dev container's is the remote user's.
                    let (uid, gid) = sibling.map_or((HOST_USER, HOST_USER), |_| self.ids.in_outer(0, 0));
                    let scratch = place.join("seeding");
                    remove_all(&scratch)?;
                    fs::create_dir(&scratch)
                        .and_then(|()| chown(&scratch, Some(uid), Some(gid)))
                        .and_then(|()| fill(&scratch, seed))
                        .and_then(|()| fs::rename(&scratch, &data))
                        .with_context(step)?;
                }
                wanted.save(&record)?;
            }
        }
        // As under Docker, each new container seeds a volume that is still empty.
        if self.is_new_box && is_empty(&data) {
            if lock.try_lock().is_ok() && is_empty(&data) {
                fill(&data, seed).with_context(step)?;
            }
            lock.lock_shared().with_context(step)?;
        }
        File::open(&data).and_then(Mount::bind_open).with_context(step)
    }

    fn folder(&self, scope: VolumeScope) -> PathBuf {
        match scope {
            VolumeScope::Anonymous => self.dir.anonymous_volumes(self.launch.record.generation),
            VolumeScope::Sibling => self.dir.sibling_volumes(),
            VolumeScope::Project => self.dir.project_volumes(),
            VolumeScope::Home => Homes(&self.launch.dirs).path(),
            VolumeScope::Shared => self.launch.dirs.data.join("volumes/shared"),
        }
    }
}

/// The engine's store, which only one box uses and no image seeds.
pub(crate) fn open_store(place: &Path, ids: RemoteIds) -> Result<Mount> {
    let (record, data) = (place.join("volume.json"), place.join("data"));
    let (before, wanted) = (VolumeFile::load(&record)?, VolumeFile { ids, settled: true });
    if before.as_ref() != Some(&wanted) {
        Dirs::create_private(&data)?;
        before.map_or(Ok(()), |before| hand_over(&data, &record, before.ids, ids))?;
        wanted.save(&record)?;
    }
    File::open(&data).and_then(Mount::bind_open).context("cannot mount the engine's store")
}

fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}

fn fill(data: &Path, seed: Option<(&Root, &str)>) -> io::Result<()> {
    match seed.map(|(root, target)| root.open_at(target, OFlags::PATH | OFlags::DIRECTORY)) {
        Some(Ok(content)) => copy_tree(content, File::open(data)?, &Some),
        Some(Err(error)) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// Keeps every file's owner, as a box sees it, when the remote user changes. The record between the
/// two halves lets the next start take it up again after a crash.
fn hand_over(data: &Path, record: &Path, from: RemoteIds, to: RemoteIds) -> Result<()> {
    let change = |new_owner: &dyn Fn(Owner) -> Owner| {
        File::open(data)
            .and_then(|data| change_owners(data, SetId::Keep, new_owner))
            .context("cannot change owners")
    };
    change(&|owner| from.to_stored(owner))?;
    VolumeFile { ids: to, settled: false }.save(record)?;
    change(&|owner| to.to_host_user(owner)).map(drop)
}
