//! The fields of SFTP's packets.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const SIZE: u32 = 1;
const OWNER: u32 = 2;
const MODE: u32 = 4;
const TIMES: u32 = 8;

/// What a client wants a file to have.
#[derive(Debug)]
pub struct Attributes {
    pub size: Option<u64>,
    pub owner: Option<(u32, u32)>,
    pub mode: Option<u32>,
    /// Of the last access, and of the last change.
    pub times: Option<(u32, u32)>,
}

/// What is left of a request.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or(ErrorKind::InvalidData)?;
        self.0 = rest;
        Ok(*first)
    }

    pub fn u8(&mut self) -> io::Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u32(&mut self) -> io::Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> io::Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    pub fn bytes(&mut self) -> io::Result<&'a [u8]> {
        let length = self.u32()? as usize;
        Ok(self.0.split_off(..length).ok_or(ErrorKind::InvalidData)?)
    }

    pub fn path(&mut self) -> io::Result<&'a Path> {
        Ok(OsStr::from_bytes(self.bytes()?).as_ref())
    }

    pub fn attributes(&mut self) -> io::Result<Attributes> {
        let flags = self.u32()?;
        let has = |flag| flags & flag != 0;
        Ok(Attributes {
            size: has(SIZE).then(|| self.u64()).transpose()?,
            owner: if has(OWNER) { Some((self.u32()?, self.u32()?)) } else { None },
            mode: has(MODE).then(|| self.u32()).transpose()?.map(|mode| mode & 0o7777),
            times: if has(TIMES) { Some((self.u32()?, self.u32()?)) } else { None },
        })
    }
}

/// An answer, without the request's number.
pub struct Reply {
    kind: u8,
    body: Vec<u8>,
}

impl Reply {
    pub fn new(kind: u8) -> Self {
        Self { kind, body: Vec::new() }
    }

    pub fn u32(mut self, number: u32) -> Self {
        self.body.extend(number.to_be_bytes());
        self
    }

    pub fn u64(mut self, number: u64) -> Self {
        self.body.extend(number.to_be_bytes());
        self
    }

    pub fn bytes(self, bytes: impl AsRef<[u8]>) -> Self {
        let mut reply = self.u32(saturated(bytes.as_ref().len()));
        reply.body.extend(bytes.as_ref());
        reply
    }

    pub fn attributes(self, file: &Metadata) -> Self {
        let reply = self.u32(SIZE | OWNER | MODE | TIMES).u64(file.size()).u32(file.uid()).u32(file.gid());
        reply.u32(file.mode()).u32(saturated(file.atime().max(0))).u32(saturated(file.mtime().max(0)))
    }

    pub fn into_packet(self, id: u32) -> Vec<u8> {
        let length = saturated(self.body.len() + 5);
        [&length.to_be_bytes()[..], &[self.kind], &id.to_be_bytes(), &self.body].concat()
    }
}

pub fn saturated(number: impl TryInto<u32>) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}
