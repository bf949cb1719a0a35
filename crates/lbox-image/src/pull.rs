//! A pull: the first endpoint that works, its layers in parallel, then the image's record.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use lbox_base::Report;
use lbox_base::text::one_line;

use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::manifest::Layer;
use crate::registry::{Download, Http, Registry};
use crate::source::Endpoint;
use crate::store::{LayerRecord, Writer};
use crate::unpack::{MAX_ID, NOBODY};
use crate::{Image, Source, Store, layer};

const PARALLEL_LAYERS: usize = 4;

/// Hears how a pull is going, from several threads. A layer's `id` is 12 hexadecimal digits.
/// Layers that the store already has are not mentioned.
pub trait Progress: Sync {
    /// `total` bytes will be downloaded. A layer starts again if its mirror fails.
    fn layer_started(&self, _id: &str, _total: u64) {}
    /// `bytes` more have arrived.
    fn layer_advanced(&self, _id: &str, _bytes: u64) {}
    /// The download broke, and will go on from where it was.
    fn layer_retrying(&self, _id: &str, _cause: &str) {}
    /// The layer is verified and in the store.
    fn layer_finished(&self, _id: &str) {}
    /// One line, safe to print.
    fn warning(&self, message: &str);
}

/// Fetches an image into the store, or only its record if the layers are there.
///
/// It blocks and starts threads, which have all ended when it returns. The caller must be able to
/// give files to ids 1 to 65536.
pub fn pull(store: &Store, source: &Source, progress: &dyn Progress) -> lbox_base::Result<Image> {
    let pulled = try_endpoints(store, source, progress);
    pulled.map_err(|error| Report::from(error).during(format!("cannot pull {}", source.reference.short())))
}

fn try_endpoints(store: &Store, source: &Source, progress: &dyn Progress) -> Result<Image> {
    let writer = Writer::open(store)?;
    if let Err(error) = writer.sweep() {
        progress.warning(&one_line(&format!("an interrupted pull was not cleaned up: {error}")));
    }
    let pull = Pull { http: Http::new(&source.transport)?, writer, source, progress };
    source.first_that_works(progress, |endpoint| pull.image(endpoint))
}

struct Pull<'a> {
    http: Http<'a>,
    writer: Writer<'a>,
    source: &'a Source,
    progress: &'a dyn Progress,
}

impl Pull<'_> {
    fn image(&self, endpoint: &Endpoint) -> Result<Image> {
        let reference = &self.source.reference;
        let registry = Registry::connect(&self.http, endpoint)?;
        let manifest = registry.manifest(reference)?;
        let id = manifest.config.digest.clone();
        let json = registry.config(&manifest.config)?;
        let (config, layers) = manifest.with_config(&json)?;

        let stored = self.layers(&registry, &layers)?;
        let remapped: u64 = stored.iter().map(|(_, layer)| layer.remapped).sum();
        if remapped > 0 {
            let name = reference.short();
            self.progress.warning(&format!(
                "{name} has files whose owner or group is above {MAX_ID} ({remapped} in all); they get {NOBODY}"
            ));
        }
        self.writer.publish(reference, &id, config, &stored)
    }

    /// Stores the layers, the largest first so that none is left running alone at the end.
    fn layers(&self, registry: &Registry, layers: &[Layer]) -> Result<Vec<(Digest, LayerRecord)>> {
        let mut queue: Vec<_> = layers.iter().enumerate().collect();
        queue.sort_by_key(|(_, layer)| Reverse(layer.blob.size));
        let (next, cancelled) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work = || {
            let taken = std::iter::from_fn(|| queue.get(next.fetch_add(1, Ordering::Relaxed)));
            taken.map(|(place, layer)| (*place, self.layer(registry, layer, &cancelled))).collect::<Vec<_>>()
        };
        let mut results: Vec<_> = thread::scope(|scope| {
            let workers: Vec<_> = (0..PARALLEL_LAYERS.min(layers.len())).map(|_| scope.spawn(work)).collect();
            workers.into_iter().flat_map(layer::join).collect()
        });
        // The cancelled go last, so that the error reported is the one that cancelled them.
        results.sort_by_key(|(place, result)| (matches!(result, Err(Error::Cancelled)), *place));
        results.into_iter().map(|(place, result)| Ok((layers[place].diff_id.clone(), result?))).collect()
    }

    fn layer(&self, registry: &Registry, layer: &Layer, cancelled: &AtomicBool) -> Result<LayerRecord> {
        if cancelled.load(Ordering::Relaxed) {
            return Err(Error::Cancelled);
        }
        let (id, mut started) = (layer.blob.digest.short(), false);
        let stored = self.writer.layer(&layer.diff_id, |dir| {
            started = true;
            self.progress.layer_started(id, layer.blob.size);
            let mut download = Download::new(registry, &layer.blob, self.progress, cancelled);
            let unpacked = layer::extract(&mut download, layer, dir);
            unpacked.map_err(|error| download.into_failure().unwrap_or(error))
        });
        match stored {
            Ok(_) if started => self.progress.layer_finished(id),
            Ok(_) => {}
            Err(_) => cancelled.store(true, Ordering::Relaxed),
        }
        stored
    }
}
