//! The SSH agent protocol (RFC 9987), as far as the broker speaks it.
//!
//! Every byte may come from a hostile box. Parsing borrows from one bounded frame and allocates nothing.

mod request;

use std::io::{self, Read};
use std::os::fd::AsFd;

pub use lbox_keys::fields::{Malformed, Reader, Writer};
pub use request::{Bind, Request};
use rustix::io::retry_on_intr;
use rustix::net::{SendFlags, send};

/// OpenSSH's limit.
pub const MAX_FRAME: usize = 256 << 10;

pub const FAILURE: u8 = 5;
pub const SUCCESS: u8 = 6;
pub const LIST: u8 = 11;
pub const LIST_ANSWER: u8 = 12;
pub const SIGN: u8 = 13;
pub const SIGN_ANSWER: u8 = 14;
pub const EXTENSION: u8 = 27;

/// Reads one message. An oversized one is [`io::ErrorKind::InvalidData`], and leaves the stream out of step.
pub fn read_frame(mut stream: impl Read) -> io::Result<Vec<u8>> {
    let mut header = [0; 4];
    stream.read_exact(&mut header)?;
    let length = u32::from_be_bytes(header) as usize;
    if length > MAX_FRAME {
        return Err(too_large());
    }
    let mut message = vec![0; length];
    stream.read_exact(&mut message)?;
    Ok(message)
}

pub fn write_frame(socket: impl AsFd, message: &[u8]) -> io::Result<()> {
    if message.len() > MAX_FRAME {
        return Err(too_large());
    }
    let frame = Writer::default().bytes(message).finish();
    let mut rest = frame.as_slice();
    while !rest.is_empty() {
        rest = &rest[retry_on_intr(|| send(&socket, rest, SendFlags::NOSIGNAL))?..];
    }
    Ok(())
}

fn too_large() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the message is larger than 256 KiB")
}
