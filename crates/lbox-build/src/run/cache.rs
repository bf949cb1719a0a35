//! The folders behind `--mount=type=cache`. No two projects share one.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use lbox_base::text::short_hash;
use lbox_base::{Context, Dirs, Result};
use lbox_recipe::{Access, Action, Mount, Recipe, Sharing};
use lbox_runtime::ids::Outer;

/// Holds those of every project.
pub fn all_caches(dirs: &Dirs) -> PathBuf {
    dirs.data.join("build-caches-v1")
}

/// Holds all of a project's cache folders.
pub fn caches_of(dirs: &Dirs, project: &str) -> PathBuf {
    all_caches(dirs).join(short_hash(project, 32))
}

/// Call it on the host, while the project has no build running. Tells whether there were any.
pub fn remove_caches(dirs: &Dirs, project: &str) -> Result<bool> {
    let folder = caches_of(dirs, project);
    if !folder.exists() {
        return Ok(false);
    }
    let remove =
        || fs::remove_dir_all(&folder).with_context(|| format!("cannot delete {}", folder.display()));
    Outer::run(&dirs.data, remove).map(|()| true)
}

/// Empties those that the recipe mounts, each once no other build's step uses it. Call it in U0.
pub(crate) fn empty_caches(dirs: &Dirs, project: &str, recipe: &Recipe) -> Result<()> {
    for step in recipe.stages.iter().flat_map(|stage| &stage.steps) {
        let Action::Run(run) = &step.action else { continue };
        for mount in &run.mounts {
            if let Mount::Cache { id, access, .. } = mount {
                let place = caches_of(dirs, project).join(Cache::name(id, *access));
                remove_copies(&place).with_context(|| format!("cannot empty {}", place.display()))?;
            }
        }
    }
    Ok(())
}

fn remove_copies(place: &Path) -> io::Result<()> {
    for copy in (0..).map(|number: u32| place.join(number.to_string())) {
        let Ok(lock) = File::options().write(true).open(copy.with_extension("lock")) else { break };
        lock.lock()?;
        // Moved aside first, so that an interrupted build leaves no half of a cache in use.
        let old = copy.with_extension("old");
        let _ = fs::remove_dir_all(&old);
        if copy.exists() {
            fs::rename(&copy, &old)?;
            fs::remove_dir_all(&old)?;
        }
    }
    Ok(())
}

/// A cache folder that is this step's to use until the value is dropped.
#[derive(Debug)]
pub(super) struct Cache {
    pub folder: PathBuf,
    _lock: File,
}

impl Cache {
    /// As in BuildKit, the same id under another owner or mode is another cache.
    pub fn name(id: &str, Access { uid, gid, mode }: Access) -> String {
        short_hash(format!("{uid}:{gid}:{mode:o}:{id}"), 32)
    }

    /// Waits as `sharing` asks. `fill` gets the folder if it is new.
    pub fn take(place: &Path, sharing: Sharing, fill: impl FnOnce(&Path) -> Result<()>) -> Result<Self> {
        let step = || format!("cannot use the cache in {}", place.display());
        Dirs::create_private(place)?;
        let (folder, lock) = lock_copy(place, sharing).with_context(step)?;
        if !folder.exists() {
            let making = File::open(place).with_context(step)?;
            making.lock().with_context(step)?;
            if !folder.exists() {
                let draft = place.join("new");
                // An interrupted build may have left one.
                let _ = fs::remove_dir_all(&draft);
                fs::create_dir(&draft).with_context(step)?;
                fill(&draft)?;
                fs::rename(&draft, &folder).with_context(step)?;
            }
        }
        Ok(Self { folder, _lock: lock })
    }
}

/// A cache has numbered copies. Only `private` goes beyond the first, when that is in use.
fn lock_copy(place: &Path, sharing: Sharing) -> io::Result<(PathBuf, File)> {
    let mut number = 0;
    loop {
        let lock = File::create(place.join(format!("{number}.lock")))?;
        match sharing {
            Sharing::Shared => lock.lock_shared()?,
            Sharing::Locked => lock.lock()?,
            Sharing::Private => match lock.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    number += 1;
                    continue;
                }
                tried => tried?,
            },
        }
        return Ok((place.join(number.to_string()), lock));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_private_cache_that_is_in_use_gets_a_copy() {
        let place = tempfile::tempdir().unwrap();
        let take = |sharing| Cache::take(place.path(), sharing, |_| Ok(())).unwrap();
        let (first, second, private) = (take(Sharing::Shared), take(Sharing::Shared), take(Sharing::Private));
        assert_eq!(first.folder, second.folder);
        assert_ne!(first.folder, private.folder);
        assert!(private.folder.is_dir());
    }
}
