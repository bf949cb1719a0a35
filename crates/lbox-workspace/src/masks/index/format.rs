//! The format of git's index. See gitformat-index(5).

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use sha2::{Digest, Sha256};

/// Version 4 shares the starts of names, so a small index can spell out far more than its size.
const MAX_NAME_BYTES: usize = 64 << 20;
/// Places in an entry. The flags follow the object's id.
const MODE: usize = 24;
const OBJECT: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Tracked {
    pub modified: Duration,
    pub size: u32,
    pub is_executable: bool,
}

/// The regular files.
pub(super) fn parse(index: &[u8]) -> Option<BTreeMap<PathBuf, Tracked>> {
    let mut files = BTreeMap::new();
    each_entry(index, |name, fields| {
        let mode = number(fields, MODE)?;
        if mode & libc::S_IFMT == libc::S_IFREG {
            let modified = Duration::new(number(fields, 8)?.into(), number(fields, 12)?);
            let file = Tracked { modified, size: number(fields, 36)?, is_executable: mode & 0o100 != 0 };
            files.insert(OsStr::from_bytes(name).into(), file);
        }
        Some(())
    })?;
    Some(files)
}

/// A hash of what is staged. It leaves out the times and owners, which a mere `git status` rewrites.
pub(crate) fn staged(index: &[u8]) -> Option<String> {
    let mut hash = Sha256::new();
    each_entry(index, |name, fields| {
        [&fields[MODE..MODE + 4], &fields[OBJECT..], name, &[0]].iter().for_each(|part| hash.update(part));
        Some(())
    })?;
    Some(hex::encode(hash.finalize()))
}

/// Shows `visit` each name with its fields. Only for SHA-1. A box can write the index, so any bytes may come.
fn each_entry(index: &[u8], mut visit: impl FnMut(&[u8], &[u8]) -> Option<()>) -> Option<()> {
    let (version, count) = (number(index.strip_prefix(b"DIRC")?, 0)?, number(index, 8)?);
    let (mut rest, mut name, mut room) = (index.get(12..)?, Vec::new(), MAX_NAME_BYTES);
    for _ in 0..count {
        let is_extended = rest.get(60)? & 0x40 != 0;
        let fields = rest.get(..if is_extended { 64 } else { 62 })?;
        let mut at = fields.len();
        let dropped = if version == 4 { varint(rest, &mut at)? } else { name.len() };
        name.truncate(name.len().checked_sub(dropped)?);
        let end = at + rest.get(at..)?.iter().position(|byte| *byte == 0)?;
        name.extend(&rest[at..end]);
        room = room.checked_sub(name.len()).filter(|_| name.len() <= libc::PATH_MAX as usize)?;
        visit(&name, fields)?;
        rest = rest.get(if version == 4 { end + 1 } else { (end + 8) & !7 }..)?;
    }
    Some(())
}

fn number(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(bytes.get(at..at + 4)?.try_into().ok()?))
}

fn varint(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    #[test]
    fn shared_names_cannot_fill_the_memory() {
        let index = |count: u32| {
            let first = [&[0; 63][..], &[b'a'; 4000], &[0]].concat();
            [b"DIRC\0\0\0\x04".as_slice(), &count.to_be_bytes(), &first, &vec![0; 64 * 20_000]].concat()
        };
        assert!(super::parse(&index(100)).is_some() && super::parse(&index(20_000)).is_none());
    }

    proptest! {
        #[test]
        fn no_index_causes_a_panic(version in 2u8..5, body in prop::collection::vec(any::<u8>(), 0..400)) {
            let index = [b"DIRC\0\0\0".as_slice(), &[version, 0, 0, 0, 3], &body].concat();
            prop_assert!(super::parse(&index).is_none_or(|files| files.len() <= 3));
            prop_assert_eq!(super::staged(&index).is_some(), super::parse(&index).is_some());
        }
    }
}
