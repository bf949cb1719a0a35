//! A push: the layers in parallel, then the configuration, and last the manifest that names them.

mod documents;
mod header;
mod pack;

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::Compression;
use flate2::write::GzEncoder;
use lbox_base::Report;
use reqwest::blocking::Body;

use crate::digest::{Digest, Hashing};
use crate::error::{Error, Result};
use crate::manifest::{Blob, GZIP_LAYER};
use crate::registry::{Http, Registry};
use crate::source::Endpoint;
use crate::store::{KnownBlob, Writer};
use crate::{Image, Progress, Source, Store, parallel};

const BUFFER: usize = 256 << 10;
/// Favours speed over the last few percent.
const GZIP_LEVEL: u32 = 3;

/// Publishes an image under the source's tag, never through a mirror, and gives its manifest's digest.
///
/// It reads every user's files, so it belongs in U0. Its threads have all ended when it returns.
pub fn push(
    store: &Store,
    image: &Image,
    source: &Source,
    progress: &dyn Progress,
) -> lbox_base::Result<Digest> {
    let reference = &source.reference;
    let pushed = match reference.tag().filter(|_| reference.digest().is_none()) {
        Some(tag) => push_as(tag, store, image, source, progress).map_err(Report::from),
        None => Err(Report::new("its digest is known only afterwards").or_hint("push to a tag")),
    };
    pushed.map_err(|report| report.during(format!("cannot push {}", reference.short())))
}

fn push_as(
    tag: &str,
    store: &Store,
    image: &Image,
    source: &Source,
    progress: &dyn Progress,
) -> Result<Digest> {
    source.warn(progress);
    let (endpoint, writer) = (source.named(), Writer::open(store)?);
    let steps = store.steps_of(image).map_err(Error::Record)?;
    let known = |tree| Layer { tree: Some(tree), known: KnownBlob::of(tree) };
    let mut layers: Vec<_> = image.layers.iter().map(|tree| known(tree.as_path())).collect();
    if layers.is_empty() {
        // Many programs refuse an image without a layer.
        layers.push(Layer { tree: None, known: Vec::new() });
    }
    let neighbours =
        layers.iter().flat_map(|layer| &layer.known).filter_map(|blob| blob.neighbour_of(endpoint));
    let http = Http::new(&source.transport)?;
    let registry = Registry::connect(&http, endpoint)?.for_push(neighbours);
    let push = Push { registry, endpoint, writer, progress };
    let blobs = parallel::map(&layers, |_| 0, |layer, cancelled| push.layer(layer, cancelled))?;

    let config = documents::config(image, &steps, &blobs);
    let blob = Blob { digest: Digest::of(&config), size: config.len() as u64 };
    if !push.registry.has(&blob.digest)? {
        push.registry.upload(&blob, &|| Ok(config.clone().into()))?;
    }
    let manifest = documents::manifest(&config, &blobs);
    push.registry.put_manifest(tag, documents::MANIFEST_TYPE, &manifest)?;
    Ok(Digest::of(&manifest))
}

struct Layer<'a> {
    tree: Option<&'a Path>,
    known: Vec<KnownBlob>,
}

struct Push<'a> {
    registry: Registry<'a>,
    endpoint: &'a Endpoint,
    writer: Writer<'a>,
    progress: &'a dyn Progress,
}

impl Push<'_> {
    fn layer(&self, layer: &Layer, cancelled: &AtomicBool) -> Result<KnownBlob> {
        for blob in &layer.known {
            let neighbour = blob.neighbour_of(self.endpoint);
            if self.registry.has(&blob.digest)?
                || neighbour.is_some_and(|from| self.registry.mount(&blob.digest, from))
            {
                return Ok(blob.clone());
            }
        }
        let file = self.writer.temporary_file()?;
        let (diff_id, blob) = compress(layer.tree, &file)?;
        if cancelled.load(Ordering::Relaxed) {
            return Err(Error::Cancelled);
        }
        if !self.registry.has(&blob.digest)? {
            self.upload(&blob, &file)?;
        }
        let known = KnownBlob::new(diff_id, &blob, GZIP_LAYER, self.endpoint);
        layer.tree.inspect(|tree| known.note_pushed(tree));
        Ok(known)
    }

    fn upload(&self, blob: &Blob, file: &File) -> Result<()> {
        let id = blob.digest.short();
        // The client reads the body on its own terms, so the counts come back through a channel.
        let (counts, counted) = std::sync::mpsc::channel();
        let body = move || {
            self.progress.layer_started(id, blob.size);
            let mut file = file.try_clone()?;
            file.rewind()?;
            Ok(Body::sized(Counting { file, counts: counts.clone() }, blob.size))
        };
        std::thread::scope(|scope| {
            scope.spawn(move || counted.iter().for_each(|bytes| self.progress.layer_advanced(id, bytes)));
            let uploaded = self.registry.upload(blob, &body);
            drop(body);
            uploaded
        })?;
        self.progress.layer_finished(id);
        Ok(())
    }
}

/// Writes the layer to `file`, and gives its digest before and after compression.
fn compress(tree: Option<&Path>, mut file: &File) -> Result<(Digest, Blob)> {
    let mut compressed = Hashing::new(file);
    let mut gzip = GzEncoder::new(&mut compressed, Compression::new(GZIP_LEVEL));
    let mut archive = Hashing::new(BufWriter::with_capacity(BUFFER, &mut gzip));
    pack::pack(tree, &mut archive)?;
    let failed = |source| Error::Pack { path: String::new(), source };
    archive.flush().map_err(failed)?;
    let diff_id = archive.finish();
    gzip.finish().map_err(failed)?;
    Ok((diff_id, Blob { digest: compressed.finish(), size: file.stream_position().map_err(failed)? }))
}

struct Counting {
    file: File,
    counts: std::sync::mpsc::Sender<u64>,
}

impl Read for Counting {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        let _ = self.counts.send(count as u64);
        Ok(count)
    }
}
