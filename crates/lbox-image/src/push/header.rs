//! Writes a tar header, after PAX records for what does not fit in it.

use std::io::{self, Read, Write};

use tar::EntryType;

pub const BLOCK: usize = 512;

pub struct Header {
    pub kind: EntryType,
    pub path: Vec<u8>,
    pub link: Vec<u8>,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub mtime: u64,
    pub size: u64,
    pub xattrs: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Header {
    /// An empty file of root's.
    pub fn of_file(path: Vec<u8>) -> Self {
        let (kind, link, xattrs) = (EntryType::Regular, Vec::new(), Vec::new());
        Self { kind, path, link, mode: 0o600, uid: 0, gid: 0, mtime: 0, size: 0, xattrs }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (mut header, mut records) = (tar::Header::new_ustar(), Vec::new());
        let fields = header.as_old_mut();
        for (key, value, field) in
            [("path", &self.path, &mut fields.name), ("linkpath", &self.link, &mut fields.linkname)]
        {
            let length = value.len().min(field.len());
            field[..length].copy_from_slice(&value[..length]);
            if length < value.len() {
                records.extend(record(key.as_bytes(), value));
            }
        }
        // A key ends at its first `=`.
        for (name, value) in self.xattrs.iter().filter(|(name, _)| !name.contains(&b'=')) {
            records.extend(record(&[b"SCHILY.xattr.", name.as_slice()].concat(), value));
        }
        if !records.is_empty() {
            let size = records.len() as u64;
            Self { kind: EntryType::XHeader, size, ..Self::of_file(b"PaxHeader".into()) }.write(out)?;
            out.write_all(&records)?;
            pad(size, out)?;
        }
        header.set_entry_type(self.kind);
        header.set_mode(self.mode);
        header.set_uid(self.uid.into());
        header.set_gid(self.gid.into());
        header.set_mtime(self.mtime);
        header.set_size(self.size);
        header.set_cksum();
        out.write_all(header.as_bytes())
    }
}

/// Fills the last block of `size` bytes of data.
pub fn pad(size: u64, out: &mut impl Write) -> io::Result<()> {
    io::copy(&mut io::repeat(0).take(size.wrapping_neg() % BLOCK as u64), out).map(drop)
}

/// `LENGTH KEY=VALUE\n`, where the length counts its own digits.
fn record(key: &[u8], value: &[u8]) -> Vec<u8> {
    let rest = [b" ", key, b"=", value, b"\n"].concat();
    let with_digits_of = |length: usize| rest.len() + length.to_string().len();
    [with_digits_of(with_digits_of(rest.len())).to_string().into_bytes(), rest].concat()
}
