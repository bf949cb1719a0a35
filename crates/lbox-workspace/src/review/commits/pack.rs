//! Hands a box's objects to git as packs, whose every id git works out for itself.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use lbox_base::{Context, Result};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::git::Quarantine;
use super::refs::is_id;
use super::written::Written;

/// In the order of their numbers in a pack, from 1.
const KINDS: [&str; 4] = ["commit", "tree", "blob", "tag"];
const MAX_HEADER: u64 = 32;

/// The length of an id, in `digits`, tells the repository's hash.
pub fn unload(written: &Written, digits: usize, quarantine: &Quarantine<'_>) -> Result<()> {
    let files = written.files("objects").context("cannot list them")?;
    for path in files.iter().filter(|path| path.extension().is_some_and(|it| it == "pack")) {
        if let Some(pack) = written.file(path).context("cannot open a pack")? {
            quarantine.receive(pack)?;
        }
    }
    let loose = files.iter().filter(|path| is_loose(path));
    let pack = if digits == 64 { pack::<Sha256>(written, loose) } else { pack::<Sha1>(written, loose) };
    quarantine.receive(pack.context("cannot pack them")?)
}

fn is_loose(path: &Path) -> bool {
    path.to_str()
        .and_then(|path| path.strip_prefix("objects/"))
        .is_some_and(|id| is_id(&id.replacen('/', "", 1)))
}

fn pack<'a, D: Digest>(written: &Written, loose: impl Iterator<Item = &'a PathBuf>) -> io::Result<File> {
    let mut pack = tempfile::tempfile()?;
    pack.write_all(b"PACK\0\0\0\x02\0\0\0\0")?;
    let mut count = 0_u32;
    for path in loose {
        let Some(object) = written.file(path)? else { continue };
        let start = pack.stream_position()?;
        match append(object, &mut pack) {
            Ok(()) => count += 1,
            // A crash can leave a broken one behind. If a commit needs it, git says so later.
            Err(error) if error.raw_os_error().is_none() => {
                pack.set_len(start)?;
                pack.seek(SeekFrom::End(0))?;
            }
            Err(error) => return Err(error),
        }
    }
    pack.seek(SeekFrom::Start(8))?;
    pack.write_all(&count.to_be_bytes())?;

    pack.rewind()?;
    let (mut hash, mut buffer) = (D::new(), vec![0; 64 << 10]);
    while let length @ 1.. = pack.read(&mut buffer)? {
        hash.update(&buffer[..length]);
    }
    pack.write_all(&hash.finalize())?;
    pack.rewind().map(|()| pack)
}

fn append(object: File, pack: &mut File) -> io::Result<()> {
    let mut object = BufReader::new(ZlibDecoder::new(object));
    let mut header = Vec::new();
    (&mut object).take(MAX_HEADER).read_until(0, &mut header)?;
    let (kind, size) = parse_header(&String::from_utf8_lossy(&header)).ok_or(io::ErrorKind::InvalidData)?;
    pack.write_all(&entry_header(kind, size))?;
    let mut deflater = ZlibEncoder::new(pack, Compression::fast());
    if io::copy(&mut object.take(size), &mut deflater)? < size {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    deflater.finish().map(drop)
}

fn parse_header(header: &str) -> Option<(u8, u64)> {
    let (kind, size) = header.strip_suffix('\0')?.split_once(' ')?;
    let (number, _) = (1..).zip(KINDS).find(|(_, known)| *known == kind)?;
    Some((number, size.parse().ok()?))
}

/// The kind and four bits of the size, then seven bits at a time. The top bit says that more follow.
fn entry_header(kind: u8, size: u64) -> Vec<u8> {
    let (mut bytes, mut byte, mut rest) = (Vec::new(), kind << 4 | (size & 0xf) as u8, size >> 4);
    while rest > 0 {
        bytes.push(byte | 0x80);
        (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
    }
    bytes.push(byte);
    bytes
}
