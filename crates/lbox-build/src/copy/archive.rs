//! `ADD` of a file that may be an archive. Its content decides, never its name.

use std::io::{self, BufRead, BufReader, Read};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use lbox_base::{Context, Result};
use lbox_image::{Owners, unpack_archive};
use lbox_runtime::fs::fd_path;
use lbox_runtime::ids::stored_id;
use lzma_rust2::XzReader;

use super::writer::{Writer, cannot_write};
use crate::context::{Files, Found, Hashing};

/// Enough to get at the first header: bzip2 gives nothing before a whole block of 900 kB.
const HEAD: u64 = 1 << 20;
/// As for a layer.
const MAX_UNPACKED: u64 = 64 << 30;

/// The file is read once, so its hash is of the bytes that were both judged and used.
pub fn unpack_or_copy(writer: &Writer<'_>, files: &Files, found: &mut Found, path: &str) -> Result<()> {
    let entry = &found.entries[0];
    let step = format!("cannot add {:?}", entry.real);
    let mut content = Hashing::new(files.open(entry)?, entry);
    let mut head = Vec::new();
    content.by_ref().take(HEAD).read_to_end(&mut head).context(&step)?;
    let whole = head.as_slice().chain(&mut content);
    if is_archive(&head) {
        let folder = writer.destination.folder(path.as_ref()).map_err(|error| cannot_write(path, &error))?;
        let in_image = |id| id - stored_id(0);
        let owners =
            writer.owner.map_or(Owners::Archive, |(uid, gid)| Owners::Fixed(in_image(uid), in_image(gid)));
        let tar = inflate(BufReader::with_capacity(1 << 16, whole)).context(&step)?;
        unpack_archive(BufReader::new(tar), &fd_path(&folder.fd).join("."), owners, MAX_UNPACKED)
            .map_err(|report| report.during(&step))?;
    } else {
        writer.place_content(files, found, whole, path)?;
    }
    found.entries[0].content = Some(content.finish().context(&step)?);
    Ok(())
}

fn is_archive(head: &[u8]) -> bool {
    let mut header = [0; 512];
    inflate(head).and_then(|mut tar| tar.read_exact(&mut header)).is_ok() && has_tar_checksum(&header)
}

/// The oldest tar format has no magic number, but every one has this.
fn has_tar_checksum(header: &[u8; 512]) -> bool {
    let field = &header[148..156];
    let sum = |bytes: &[u8]| bytes.iter().map(|byte| u32::from(*byte)).sum::<u32>();
    let written = u32::from_str_radix(String::from_utf8_lossy(field).trim_matches([' ', '\0']), 8);
    written == Ok(sum(header) - sum(field) + sum(&[b' '; 8]))
}

fn inflate<'a>(mut stream: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match stream.fill_buf()? {
        [0x1f, 0x8b, 8, ..] => Box::new(MultiGzDecoder::new(stream)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(MultiBzDecoder::new(stream)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(XzReader::new(stream, true)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(stream)?)
        }
        _ => Box::new(stream),
    })
}
