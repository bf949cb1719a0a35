//! A pull: the first endpoint that works, its layers in parallel, then the image's record.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use lbox_base::Report;
use lbox_base::text::one_line;

use crate::error::Result;
use crate::manifest::Layer;
use crate::registry::{Download, Http, Registry};
use crate::source::Endpoint;
use crate::store::{KnownBlob, LayerRecord, Writer};
use crate::unpack::{MAX_ID, NOBODY};
use crate::{Image, Source, Store, layer, parallel};

/// Hears how a pull or a push is going, from several threads. A layer's `id` is 12 hexadecimal digits.
/// Layers that the store already has are not mentioned.
pub trait Progress: Sync {
    /// `total` bytes will be moved. A layer starts again if its mirror fails.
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

        let stored = parallel::map(
            &layers,
            |layer| layer.blob.size,
            |layer, cancelled| {
                Ok((layer.diff_id.clone(), self.layer(&registry, endpoint, layer, cancelled)?))
            },
        )?;
        let remapped: u64 = stored.iter().map(|(_, layer)| layer.remapped).sum();
        if remapped > 0 {
            let name = reference.short();
            self.progress.warning(&format!(
                "{name} has files whose owner or group is above {MAX_ID} ({remapped} in all); they get {NOBODY}"
            ));
        }
        self.writer.publish(reference, &id, config, &stored)
    }

    fn layer(
        &self,
        registry: &Registry,
        endpoint: &Endpoint,
        layer: &Layer,
        cancelled: &AtomicBool,
    ) -> Result<LayerRecord> {
        let mut fetched = false;
        let record = self.writer.layer(&layer.diff_id, |dir| {
            fetched = true;
            let record = fetch_layer(registry, layer, dir, self.progress, cancelled)?;
            KnownBlob::new(layer.diff_id.clone(), &layer.blob, layer.media_type, endpoint).note_pulled(dir);
            Ok(record)
        })?;
        if fetched {
            self.progress.layer_finished(layer.blob.digest.short());
        }
        Ok(record)
    }
}

/// Downloads a layer into the empty folder `dir`, and verifies it.
pub(crate) fn fetch_layer(
    registry: &Registry,
    layer: &Layer,
    dir: &Path,
    progress: &dyn Progress,
    cancelled: &AtomicBool,
) -> Result<LayerRecord> {
    progress.layer_started(layer.blob.digest.short(), layer.blob.size);
    let mut download = Download::new(registry, &layer.blob, progress, cancelled);
    let unpacked = layer::extract(&mut download, layer, dir);
    unpacked.map_err(|error| download.into_failure().unwrap_or(error))
}
