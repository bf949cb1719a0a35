//! One layer as one stream, with a thread for each step. Which is the slowest changes with the files.
//!
//! ```text
//! download and hash -> inflate -> hash -> unpack
//! ```

use std::io::{self, BufRead, Read, Write};
use std::iter;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, ScopedJoinHandle};

use flate2::bufread::MultiGzDecoder;

use crate::digest::{Digest, Hashing};
use crate::error::{Error, Result};
use crate::manifest::{Layer, MAX_LAYER};
use crate::store::LayerRecord;
use crate::unpack::unpack;

const CHUNK: usize = 1 << 20;
const CHUNKS_AHEAD: usize = 4;
/// Enough to keep inflating while the last step is busy with small files.
const CHUNKS_TO_UNPACK: usize = 16;

/// Unpacks `blob` into `dir`, and succeeds only if both of the layer's digests are right.
pub fn extract(blob: impl Read + Send, layer: &Layer, dir: &Path) -> Result<LayerRecord> {
    let (to_inflate, compressed) = mpsc::sync_channel(CHUNKS_AHEAD);
    let (to_hash, inflated) = mpsc::sync_channel(CHUNKS_AHEAD);
    let (to_unpack, hashed) = mpsc::sync_channel(CHUNKS_TO_UNPACK);
    thread::scope(|scope| {
        let steps = [
            scope.spawn(|| verify("layer", &layer.blob.digest, in_chunks(blob), to_inflate)),
            scope.spawn(|| inflate(Chunks::new(compressed), size_limit(layer.blob.size), to_hash)),
            scope.spawn(|| verify("inflated layer", &layer.diff_id, inflated.into_iter().map(Ok), to_unpack)),
        ];
        let mut archive = Chunks::new(hashed);
        // The padding after the last entry is part of the digest.
        let unpacked = unpack(&mut archive, dir, None).inspect(|_| archive.skip_rest());
        drop(archive);
        // A step that fails cancels those before it, and cuts the input of those after it short.
        let mut failures = steps.map(join).into_iter().filter_map(Result::err);
        failures.find(|error| !matches!(error, Error::Cancelled)).map_or(unpacked, Err)
    })
}

pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// gzip cannot inflate by more than 1032 to 1, so this ratio stops only bombs.
fn size_limit(compressed: u64) -> u64 {
    compressed.saturating_mul(1100).clamp(1 << 30, MAX_LAYER)
}

fn verify(
    what: &'static str,
    expected: &Digest,
    chunks: impl Iterator<Item = Result<Vec<u8>>>,
    next: SyncSender<Vec<u8>>,
) -> Result<()> {
    let mut hash = Hashing::new(io::sink());
    for chunk in chunks {
        let chunk = chunk?;
        hash.write_all(&chunk).map_err(corrupt)?;
        next.send(chunk).map_err(|_| Error::Cancelled)?;
    }
    match hash.finish() {
        actual if actual == *expected => Ok(()),
        actual => Err(Error::WrongDigest { what, expected: expected.clone(), actual }),
    }
}

fn inflate(mut blob: Chunks, limit: u64, next: SyncSender<Vec<u8>>) -> Result<()> {
    let mut total = 0;
    let inflated = decoder(&mut blob).map_err(corrupt).and_then(|archive| {
        in_chunks(archive).try_for_each(|chunk| {
            let chunk = chunk?;
            total += chunk.len() as u64;
            if total > limit {
                return Err(Error::TooLarge { what: "inflated layer", limit });
            }
            next.send(chunk).map_err(|_| Error::Cancelled)
        })
    });
    if matches!(inflated, Ok(()) | Err(Error::Corrupt(_))) {
        // A wrong digest explains a broken stream, so the download must get to its end.
        blob.skip_rest();
    }
    inflated
}

/// Goes by the first bytes, since images in the wild state the wrong media type.
pub fn decoder<'a>(mut blob: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut magic = Vec::new();
    (&mut blob).take(4).read_to_end(&mut magic)?;
    let whole = io::Cursor::new(magic.clone()).chain(blob);
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(whole)),
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            Box::new(zstd::Decoder::with_buffer(whole)?)
        }
        _ => Box::new(whole),
    })
}

fn corrupt(error: io::Error) -> Error {
    Error::Corrupt(error.to_string())
}

fn in_chunks(mut stream: impl Read) -> impl Iterator<Item = Result<Vec<u8>>> {
    iter::from_fn(move || {
        let mut chunk = Vec::with_capacity(CHUNK);
        let count = (&mut stream).take(CHUNK as u64).read_to_end(&mut chunk).map_err(corrupt);
        count.map(|count| (count > 0).then_some(chunk)).transpose()
    })
}

/// What the step before sends, which ends when that step does.
struct Chunks {
    receiver: Receiver<Vec<u8>>,
    current: io::Cursor<Vec<u8>>,
}

impl Chunks {
    fn new(receiver: Receiver<Vec<u8>>) -> Self {
        Self { receiver, current: io::Cursor::default() }
    }

    fn skip_rest(&self) {
        self.receiver.iter().for_each(drop);
    }
}

impl BufRead for Chunks {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.current.fill_buf()?.is_empty() {
            self.current = io::Cursor::new(self.receiver.recv().unwrap_or_default());
        }
        self.current.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.current.consume(count);
    }
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.current.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inflation_stops_at_the_limit() {
        let run = |limit| {
            let (to_inflate, compressed) = mpsc::sync_channel(1);
            to_inflate.send(zstd::encode_all(io::repeat(0).take(1 << 20), 1).unwrap()).unwrap();
            drop(to_inflate);
            let (next, inflated) = mpsc::sync_channel(CHUNKS_AHEAD);
            inflate(Chunks::new(compressed), limit, next).map(|()| inflated.iter().flatten().count())
        };
        assert_eq!(run(1 << 20).unwrap(), 1 << 20);
        assert!(matches!(run((1 << 20) - 1), Err(Error::TooLarge { .. })));
    }
}
