//! One layer as one stream, on two threads:
//!
//! ```text
//! blob -> hash -> inflate -> | chunks | -> hash -> unpack
//! ```

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, ScopedJoinHandle};

use flate2::bufread::MultiGzDecoder;

use crate::digest::{Digest, Hashing};
use crate::error::{Error, Result};
use crate::manifest::{Layer, MAX_LAYER};
use crate::store::LayerRecord;
use crate::unpack::unpack;

const CHUNK: usize = 256 << 10;
/// Enough to keep inflating while the other thread is busy with small files.
const CHUNKS_AHEAD: usize = 32;

/// Unpacks `blob` into `dir`, and succeeds only if both of the layer's digests are right.
pub fn extract(blob: impl Read + Send, layer: &Layer, dir: &Path) -> Result<LayerRecord> {
    let (sender, receiver) = mpsc::sync_channel(CHUNKS_AHEAD);
    thread::scope(|scope| {
        let inflating = scope.spawn(move || inflate_and_verify(blob, layer, sender));
        let mut archive = Chunks { receiver, current: io::Cursor::default(), hash: Hashing::new(io::sink()) };
        let unpacked = unpack(&mut archive, dir, None);
        let unpacked = unpacked.and_then(move |record| Ok((record, archive.finish().map_err(corrupt)?)));
        match (join(inflating), unpacked) {
            (Err(Error::Cancelled) | Ok(()), Err(error)) | (Err(error), _) => Err(error),
            (Ok(()), Ok((record, digest))) => {
                verify("inflated layer", &layer.diff_id, digest).map(|()| record)
            }
        }
    })
}

pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// gzip cannot inflate by more than 1032 to 1, so this ratio stops only bombs.
fn size_limit(compressed: u64) -> u64 {
    compressed.saturating_mul(1100).clamp(1 << 30, MAX_LAYER)
}

fn inflate_and_verify(blob: impl Read, layer: &Layer, sender: SyncSender<Vec<u8>>) -> Result<()> {
    let mut blob = BufReader::with_capacity(CHUNK, Hashing::new(blob));
    let inflated = inflate(&mut blob, size_limit(layer.blob.size), sender);
    if matches!(inflated, Ok(()) | Err(Error::Corrupt(_))) {
        // A wrong digest explains a broken stream, so it is checked first.
        io::copy(&mut blob, &mut io::sink()).map_err(corrupt)?;
        verify("layer", &layer.blob.digest, blob.into_inner().finish())?;
    }
    inflated
}

fn inflate(blob: impl BufRead, limit: u64, sender: SyncSender<Vec<u8>>) -> Result<()> {
    let mut archive = decoder(blob).map_err(corrupt)?;
    let mut total = 0;
    loop {
        let mut chunk = Vec::with_capacity(CHUNK);
        let count = (&mut archive).take(CHUNK as u64).read_to_end(&mut chunk).map_err(corrupt)?;
        if count == 0 {
            return Ok(());
        }
        total += count as u64;
        if total > limit {
            return Err(Error::TooLarge { what: "inflated layer", limit });
        }
        sender.send(chunk).map_err(|_| Error::Cancelled)?;
    }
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

fn verify(what: &'static str, expected: &Digest, actual: Digest) -> Result<()> {
    if *expected == actual {
        Ok(())
    } else {
        Err(Error::WrongDigest { what, expected: expected.clone(), actual })
    }
}

fn corrupt(error: io::Error) -> Error {
    Error::Corrupt(error.to_string())
}

/// The inflated archive, which ends when the other thread does.
struct Chunks {
    receiver: Receiver<Vec<u8>>,
    current: io::Cursor<Vec<u8>>,
    /// Taken on this side, since inflating is the slower one.
    hash: Hashing<io::Sink>,
}

impl Chunks {
    /// The padding after the last entry is part of the digest.
    fn finish(mut self) -> io::Result<Digest> {
        io::copy(&mut self, &mut io::sink())?;
        Ok(self.hash.finish())
    }
}

impl BufRead for Chunks {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.current.fill_buf()?.is_empty() {
            self.current = io::Cursor::new(self.receiver.recv().unwrap_or_default());
            self.hash.write_all(self.current.get_ref())?;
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
        let bomb = zstd::encode_all(io::repeat(0).take(1 << 20), 1).unwrap();
        let run = |limit| {
            let (sender, receiver) = mpsc::sync_channel(CHUNKS_AHEAD);
            inflate(&bomb[..], limit, sender)
                .map(|()| receiver.iter().map(|chunk| chunk.len()).sum::<usize>())
        };
        assert_eq!(run(1 << 20).unwrap(), 1 << 20);
        assert!(matches!(run((1 << 20) - 1), Err(Error::TooLarge { .. })));
    }
}
