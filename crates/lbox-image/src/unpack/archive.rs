//! Reads a tar stream into entries.
//!
//! The `tar` crate decodes each header, but its iterator is not used: it buffers extensions without
//! limit, and cuts PAX records at line breaks, which loses file capabilities that hold that byte.

use std::io::{self, BufRead, Read};

use tar::{EntryType, GnuExtSparseHeader, GnuSparseHeader, Header};

use super::pax::{Pax, invalid, number};

const BLOCK: u64 = 512;
const MAX_EXTENSION: u64 = 1 << 20;
const MAX_EXTENTS: usize = 1 << 16;

pub struct Entry {
    pub kind: EntryType,
    pub path: Vec<u8>,
    pub link: Vec<u8>,
    pub mode: u32,
    pub uid: u64,
    pub gid: u64,
    /// Seconds and nanoseconds.
    pub mtime: (i64, u32),
    pub xattrs: Vec<(Vec<u8>, Vec<u8>)>,
    /// The length of the file, holes included.
    pub size: u64,
    /// The offset and length of each run of data, in the order that they follow in the stream.
    pub extents: Vec<(u64, u64)>,
}

pub struct Archive<R> {
    /// Limited to what is left of the current entry's data.
    data: io::Take<R>,
    padding: u64,
}

impl<R: BufRead> Archive<R> {
    pub fn new(stream: R) -> Self {
        Self { data: stream.take(0), padding: 0 }
    }

    /// The data of the entry last returned.
    pub fn data(&mut self) -> &mut impl BufRead {
        &mut self.data
    }

    pub fn next(&mut self) -> io::Result<Option<Entry>> {
        let mut pax = Pax::default();
        while let Some(header) = self.header()? {
            match header.entry_type() {
                EntryType::XHeader => pax.read(&self.extension(&header)?)?,
                EntryType::GNULongName => pax.path = Some(until_nul(self.extension(&header)?)),
                EntryType::GNULongLink => pax.link = Some(until_nul(self.extension(&header)?)),
                EntryType::XGlobalHeader => self.begin(header.entry_size()?),
                _ => return self.entry(&header, pax).map(Some),
            }
        }
        Ok(None)
    }

    fn header(&mut self) -> io::Result<Option<Header>> {
        let unread = self.data.limit();
        if unread > 0 && io::copy(&mut self.data, &mut io::sink())? < unread {
            return Err(truncated());
        }
        // Some writers stop right after the last byte of data.
        self.data.set_limit(self.padding);
        self.data.read_to_end(&mut Vec::new())?;
        self.begin(0);
        if self.data.get_mut().fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut header = Header::new_old();
        self.data.get_mut().read_exact(header.as_mut_bytes()).map_err(|_| truncated())?;
        if header.as_bytes().iter().all(|byte| *byte == 0) {
            return Ok(None);
        }
        let mut summed = header.clone();
        summed.set_cksum();
        if header.cksum().ok() != Some(summed.cksum()?) {
            return Err(invalid("it is not a tar archive, or a header is damaged"));
        }
        Ok(Some(header))
    }

    fn begin(&mut self, size: u64) {
        self.data.set_limit(size);
        self.padding = size.wrapping_neg() % BLOCK;
    }

    fn extension(&mut self, header: &Header) -> io::Result<Vec<u8>> {
        let size = header.entry_size()?;
        if size > MAX_EXTENSION {
            return Err(invalid("an extended header is larger than 1 MiB"));
        }
        self.begin(size);
        let mut bytes = Vec::new();
        self.data.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn entry(&mut self, header: &Header, pax: Pax) -> io::Result<Entry> {
        let path = pax.sparse_path.or(pax.path).unwrap_or_else(|| header.path_bytes().into_owned());
        let kind = match header.entry_type() {
            EntryType::Regular if path.ends_with(b"/") => EntryType::Directory,
            EntryType::Continuous | EntryType::GNUSparse => EntryType::Regular,
            kind => kind,
        };
        // As in Go's reader, which other runtimes use: a PAX size wins, and only files have data.
        let stored = if kind.is_file() { pax.size.map_or_else(|| header.entry_size(), Ok)? } else { 0 };
        self.begin(stored);
        let (size, extents) = match pax.sparse_size {
            _ if header.entry_type().is_gnu_sparse() => self.gnu_sparse_map(header)?,
            Some(size) => (size, self.pax_sparse_map()?),
            None => (stored, vec![(0, stored)]),
        };
        check_extents(&extents, size, self.data.limit())?;
        let old = header.as_old();
        Ok(Entry {
            kind,
            path,
            link: pax.link.unwrap_or_else(|| header.link_name_bytes().unwrap_or_default().into_owned()),
            mode: or_blank(header.mode(), &old.mode)? & 0o7777,
            uid: pax.uid.map_or_else(|| or_blank(header.uid(), &old.uid), Ok)?,
            gid: pax.gid.map_or_else(|| or_blank(header.gid(), &old.gid), Ok)?,
            mtime: pax.mtime.unwrap_or_else(|| (header.mtime().unwrap_or(0).cast_signed(), 0)),
            xattrs: pax.xattrs,
            size,
            extents,
        })
    }

    /// The map is in the header, and in more blocks before the data if it is long.
    fn gnu_sparse_map(&mut self, header: &Header) -> io::Result<(u64, Vec<(u64, u64)>)> {
        let gnu = header.as_gnu().ok_or_else(bad_map)?;
        let read = |slots: &[GnuSparseHeader]| -> io::Result<Vec<_>> {
            let used = slots.iter().filter(|slot| !slot.is_empty());
            used.map(|slot| Ok((slot.offset()?, slot.length()?))).collect()
        };
        let (mut extents, mut more) = (read(&gnu.sparse)?, gnu.is_extended());
        while more {
            let mut block = GnuExtSparseHeader::new();
            self.data.get_mut().read_exact(block.as_mut_bytes())?;
            extents.extend(read(&block.sparse)?);
            more = block.is_extended();
            if extents.len() > MAX_EXTENTS {
                return Err(bad_map());
            }
        }
        Ok((gnu.real_size()?, extents))
    }

    /// The map is lines of decimal numbers at the start of the data, padded to a whole block.
    fn pax_sparse_map(&mut self) -> io::Result<Vec<(u64, u64)>> {
        let before = self.data.limit();
        let mut line = || {
            let mut digits = Vec::new();
            (&mut self.data).take(21).read_until(b'\n', &mut digits)?;
            number(digits.strip_suffix(b"\n").ok_or_else(bad_map)?)
        };
        let count = Some(line()?).filter(|count| *count <= MAX_EXTENTS as u64).ok_or_else(bad_map)?;
        let extents = (0..count).map(|_| Ok((line()?, line()?))).collect::<io::Result<_>>()?;
        let padding = (before - self.data.limit()).wrapping_neg() % BLOCK;
        io::copy(&mut (&mut self.data).take(padding), &mut io::sink())?;
        Ok(extents)
    }
}

/// The runs must be in order, inside the file, and account for all of the data.
fn check_extents(extents: &[(u64, u64)], size: u64, stored: u64) -> io::Result<()> {
    let (mut end, mut total) = (0, 0);
    for &(offset, length) in extents {
        end = offset.checked_add(length).filter(|next| offset >= end && *next <= size).ok_or_else(bad_map)?;
        total += length;
    }
    if total == stored { Ok(()) } else { Err(bad_map()) }
}

/// A numeric field that was left empty means zero.
fn or_blank<T: Default>(parsed: io::Result<T>, field: &[u8]) -> io::Result<T> {
    if field.iter().all(|byte| matches!(byte, 0 | b' ')) { Ok(T::default()) } else { parsed }
}

fn until_nul(mut name: Vec<u8>) -> Vec<u8> {
    name.truncate(name.iter().position(|byte| *byte == 0).unwrap_or(name.len()));
    name
}

fn bad_map() -> io::Error {
    invalid("the map of a sparse file is invalid")
}

pub fn truncated() -> io::Error {
    invalid("the archive ends in the middle of an entry")
}
