//! Adds to the store, safely beside other pulls and under `kill -9`.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use lbox_base::Dirs;
use lbox_base::stored::Stored;

use super::{Image, ImageRecord, LAYER_RECORD, LayerName, LayerRecord, Store, TREE, now};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::layer::join;
use crate::{Config, Reference};

/// Between two flushes of a layer that is being unpacked.
const FLUSH_PAUSE: Duration = Duration::from_millis(50);

/// The store, with its lock shared for as long as this lives.
pub struct Writer<'a> {
    store: &'a Store,
    _lock: File,
}

impl<'a> Writer<'a> {
    pub fn open(store: &'a Store) -> Result<Self> {
        store.refuse_newer().map_err(Error::Record)?;
        for name in ["images", "layers", "locks", "scratch"] {
            Dirs::create_private(&store.path(name))
                .map_err(|report| Error::Record(report.or_hint("check the folder, or set XDG_DATA_HOME")))?;
        }
        fs::set_permissions(&store.dir, Permissions::from_mode(0o700)).map_err(at(&store.dir))?;
        let path = store.path("lock");
        let lock = File::create(&path).map_err(at(&path))?;
        lock.lock_shared().map_err(at(&path))?;
        Ok(Self { store, _lock: lock })
    }

    /// Removes what dead pulls left in `scratch`. A live pull holds its layer's lock.
    pub fn sweep(&self) -> Result<()> {
        let scratch = self.store.path("scratch");
        for entry in fs::read_dir(&scratch).map_err(at(&scratch))? {
            let entry = entry.map_err(at(&scratch))?;
            let path = self.store.path("locks").join(entry.file_name());
            let lock = File::create(&path).map_err(at(&path))?;
            if lock.try_lock().is_ok() {
                remove(&entry.path())?;
            }
        }
        Ok(())
    }

    /// Makes sure that a layer is in the store. If it is not, `fill` unpacks and verifies it in the
    /// empty folder that it is given. Waits for another pull that is at the same layer.
    pub fn layer(
        &self,
        diff_id: &Digest,
        fill: impl FnOnce(&Path) -> Result<LayerRecord>,
    ) -> Result<LayerRecord> {
        let _lock = self.lock(diff_id.hex())?;
        let place = self.store.layer_path(diff_id);
        let known = LayerRecord::load(&place.join(LAYER_RECORD)).map_err(Error::Record)?;
        if let Some(record) = known.filter(|_| place.join(TREE).is_dir()) {
            return Ok(record);
        }
        let scratch = Scratch::create(self.store.path("scratch").join(diff_id.hex()))?;
        // The data must be on disk before the name is, or a power cut leaves empty files for good.
        let record = scratch.flushing(|| {
            let record = fill(&scratch.0.join(TREE))?;
            record.save(&scratch.0.join(LAYER_RECORD)).map_err(Error::Record)?;
            Ok(record)
        })?;
        remove(&place)?;
        fs::rename(&scratch.0, &place).map_err(at(&place))?;
        Ok(record)
    }

    /// Records an image whose layers are in the store, and points `reference` to it.
    pub fn publish(
        &self,
        reference: &Reference,
        id: &Digest,
        config: Config,
        layers: &[(Digest, LayerRecord)],
    ) -> Result<Image> {
        let lowest = layers.iter().rposition(|(_, layer)| layer.hides_lower).unwrap_or(0);
        let visible = &layers[lowest..];
        let record = ImageRecord {
            layers: visible.iter().map(|(diff_id, _)| LayerName::Pulled(diff_id.clone())).collect(),
            config,
            size: visible.iter().map(|(_, layer)| layer.size).sum(),
            pulled: now(),
            steps: None,
        };
        self.record(Some(reference), id, record)
    }

    pub(super) fn record(&self, name: Option<&Reference>, id: &Digest, record: ImageRecord) -> Result<Image> {
        let _lock = self.lock("references")?;
        let mut references = self.store.references().map_err(Error::Record)?;
        record.save(&self.store.image_path(id)).map_err(Error::Record)?;
        if let Some(name) = name {
            references.images.insert(name.to_string(), id.clone());
            references.save(&self.store.references_path()).map_err(Error::Record)?;
        }
        Ok(self.store.image(id, record, &references))
    }

    pub(super) fn forget_lost_names(&self) -> Result<()> {
        let _lock = self.lock("references")?;
        let mut references = self.store.references().map_err(Error::Record)?;
        references.images.retain(|_, id| self.store.image_path(id).exists());
        references.save(&self.store.references_path()).map_err(Error::Record)
    }

    /// A file with no name, on the store's disk.
    pub fn temporary_file(&self) -> Result<File> {
        let scratch = self.store.path("scratch");
        tempfile::tempfile_in(&scratch).map_err(at(&scratch))
    }

    fn lock(&self, name: &str) -> Result<File> {
        let path = self.store.path("locks").join(name);
        let file = File::create(&path).map_err(at(&path))?;
        file.lock().map_err(at(&path))?;
        Ok(file)
    }
}

/// A layer in the making, removed unless it has been renamed away.
struct Scratch(PathBuf);

impl Scratch {
    fn create(path: PathBuf) -> Result<Self> {
        remove(&path)?;
        fs::create_dir(&path).map_err(at(&path))?;
        // A default ACL on the data folder must not spread into the image. Usually there is none.
        let _ = rustix::fs::removexattr(&path, "system.posix_acl_default");
        let scratch = Self(path);
        fs::create_dir(scratch.0.join(TREE)).map_err(at(&scratch.0))?;
        Ok(scratch)
    }

    /// Returns once all that `write` wrote is on disk. The disk works meanwhile, so little is left at the end.
    fn flushing<T>(&self, write: impl FnOnce() -> Result<T>) -> Result<T> {
        let folder = File::open(&self.0).map_err(at(&self.0))?;
        let flush = || rustix::fs::syncfs(&folder).map_err(|error| at(&self.0)(error.into()));
        let (writing, is_written) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let early = scope.spawn(move || {
                while is_written.recv_timeout(FLUSH_PAUSE) == Err(RecvTimeoutError::Timeout) {
                    flush()?;
                }
                Ok(())
            });
            let written = write();
            drop(writing);
            let written = written?;
            // The kernel tells each failure of the disk only once.
            join(early).and_then(|()| flush()).map(|()| written)
        })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // If this fails, the next pull sweeps it.
        let _ = remove(&self.0);
    }
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(at(path)),
    }
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Store { path: path.to_owned(), source }
}
