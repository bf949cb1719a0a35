//! Archives that are not layers: a Feature, or what `ADD` unpacks.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use lbox_base::Report;

use super::unpack;
use crate::error::Error;
use crate::layer::decoder;

/// Whose the files become.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owners {
    /// The archive's, stored as in a layer. Only in U0.
    Archive,
    /// This uid and gid of the image, stored as in a layer. Only in U0.
    Fixed(u32, u32),
    /// The caller's, who can read and write them all. No setuid bit, attribute or FIFO is kept.
    Caller,
}

#[derive(Clone, Copy)]
pub struct Plain {
    pub owners: Owners,
    /// For the sizes of all files, holes included: those cost the archive nothing, but a reader its time.
    pub limit: u64,
}

/// Unpacks a plain, gzip or zstd tar archive of at most `limit` inflated bytes into the folder
/// `into`, over what is there. Nothing else may write to that folder meanwhile.
///
/// Nothing outside it is touched, and no name is a whiteout. Symlinks are kept as they are, so
/// whoever reads the result must not follow them.
pub fn unpack_archive(
    archive: impl BufRead,
    into: &Path,
    owners: Owners,
    limit: u64,
) -> lbox_base::Result<()> {
    let damaged =
        |cause| Report::new(format!("the archive is damaged: {cause}")).or_hint("make it again with tar");
    let mut inflated =
        decoder(archive).map_err(|error| damaged(error.to_string()))?.take(limit.saturating_add(1));
    let unpacked =
        unpack(BufReader::with_capacity(256 << 10, &mut inflated), into, Some(Plain { owners, limit }));
    if inflated.limit() == 0 || matches!(unpacked, Err(Error::TooLarge { .. })) {
        return Err(Report::new(format!("the archive holds more than {}", lbox_base::text::size(limit)))
            .or_hint("make it smaller"));
    }
    match unpacked {
        Ok(_) => Ok(()),
        Err(Error::Corrupt(cause)) => Err(damaged(cause)),
        Err(error @ Error::TooManyEntries(_)) => {
            Err(Report::new(error.to_string()).or_hint("make it smaller"))
        }
        Err(error) => Err(error.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_counted_though_they_hold_nothing() {
        let unpack = |count| {
            let mut archive = tar::Builder::new(Vec::new());
            for _ in 0..count {
                let mut header = tar::Header::new_gnu();
                header.set_metadata(&std::fs::metadata("/").unwrap());
                archive.append_data(&mut header, "folder", std::io::empty()).unwrap();
            }
            let (archive, into) = (archive.into_inner().unwrap(), tempfile::tempdir().unwrap());
            unpack_archive(&archive[..], into.path(), Owners::Caller, 1 << 20)
        };
        assert_eq!(unpack(1024), Ok(()));
        assert_eq!(unpack(1025).unwrap_err().message, "the archive has more than 1024 entries");
    }
}
