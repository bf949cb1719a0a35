//! Git's form of a binary patch: the new file, deflated, in lines of base 85.

use std::io::Read;

use flate2::Compression;
use flate2::read::ZlibEncoder;

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// A line starts with the letter for its number of bytes.
const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

pub(super) fn literal(content: &[u8]) -> Vec<u8> {
    let mut deflated = Vec::new();
    // Nothing fails between two places in memory.
    let _ = ZlibEncoder::new(content, Compression::fast()).read_to_end(&mut deflated);
    let mut text = format!("GIT binary patch\nliteral {}\n", content.len()).into_bytes();
    for line in deflated.chunks(LENGTHS.len()) {
        text.push(LENGTHS[line.len() - 1]);
        for group in line.chunks(4) {
            let word =
                u32::from_be_bytes(std::array::from_fn(|index| group.get(index).copied().unwrap_or(0)));
            text.extend((0..5).rev().map(|place| DIGITS[(word / 85u32.pow(place) % 85) as usize]));
        }
        text.push(b'\n');
    }
    text.push(b'\n');
    text
}
