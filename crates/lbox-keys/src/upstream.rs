//! A client of the host's agent. Blobs, flags and signatures pass through unchanged.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rustix::net::{self, AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};

use crate::{Error, Key, SignRequest, Source};

const FAILURE: u8 = 5;
const LIST: u8 = 11;
const LISTED: u8 = 12;
const SIGN: u8 = 13;
const SIGNED: u8 = 14;
const MAX_MESSAGE: u32 = 256 << 10;

const LIST_TIMEOUT: Duration = Duration::from_secs(2);
/// Long enough to find a hardware key and type its PIN.
const SIGN_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) fn list(socket: &Path) -> Result<Vec<Key>, Error> {
    let talk = || parse_keys(&exchange(&connect(socket, LIST_TIMEOUT)?, &[LIST])?).ok_or_else(malformed);
    talk().map_err(|cause| failed(socket, cause))
}

pub(crate) fn sign(socket: &Path, blob: &[u8], request: &SignRequest<'_>) -> Result<Vec<u8>, Error> {
    let talk = || {
        // A connection of its own, since an agent lets one be bound to a single login.
        let stream = connect(socket, SIGN_TIMEOUT)?;
        for bind in request.binds {
            // Many agents do not know the extension. One that needs it will refuse to sign.
            exchange(&stream, bind)?;
        }
        let flags = request.flags.to_be_bytes();
        let message = [&[SIGN][..], &string(blob)?, &string(request.data)?, &flags].concat();
        match exchange(&stream, &message)?.as_slice() {
            [SIGNED, rest @ ..] => Ok(Some(take_string(&mut &*rest).ok_or_else(malformed)?.to_owned())),
            [FAILURE, ..] => Ok(None),
            _ => Err(malformed()),
        }
    };
    talk().map_err(|cause| failed(socket, cause))?.ok_or(Error::AgentRefused)
}

fn connect(socket: &Path, timeout: Duration) -> io::Result<UnixStream> {
    let fd = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    let stream = UnixStream::from(fd);
    // Set first: the write timeout also bounds the wait for an agent that has stopped accepting.
    stream.set_write_timeout(Some(timeout))?;
    stream.set_read_timeout(Some(timeout))?;
    net::connect(&stream, &SocketAddrUnix::new(socket)?)?;
    Ok(stream)
}

fn exchange(mut stream: &UnixStream, message: &[u8]) -> io::Result<Vec<u8>> {
    let frame = string(message)?;
    let mut rest = frame.as_slice();
    while !rest.is_empty() {
        rest = &rest[rustix::io::retry_on_intr(|| net::send(stream, rest, SendFlags::NOSIGNAL))?..];
    }
    let mut header = [0; 4];
    stream.read_exact(&mut header)?;
    let length = u32::from_be_bytes(header);
    if length > MAX_MESSAGE {
        return Err(malformed());
    }
    let mut reply = vec![0; length as usize];
    stream.read_exact(&mut reply)?;
    Ok(reply)
}

fn parse_keys(reply: &[u8]) -> Option<Vec<Key>> {
    let (count, mut rest) = reply.strip_prefix(&[LISTED])?.split_first_chunk()?;
    (0..u32::from_be_bytes(*count))
        .map(|_| {
            let (blob, comment) = (take_string(&mut rest)?, take_string(&mut rest)?);
            Some(Key::new(blob.to_owned(), String::from_utf8_lossy(comment).into_owned(), Source::Agent))
        })
        .collect()
}

/// Bytes with their length in front.
pub(crate) fn string(bytes: &[u8]) -> io::Result<Vec<u8>> {
    Ok([&u32::try_from(bytes.len()).map_err(io::Error::other)?.to_be_bytes(), bytes].concat())
}

pub(crate) fn take_string<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = input.split_first_chunk()?;
    let (string, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    *input = rest;
    Some(string)
}

fn malformed() -> io::Error {
    io::Error::other("it gave an unexpected reply")
}

fn failed(socket: &Path, cause: io::Error) -> Error {
    let cause = match cause.kind() {
        io::ErrorKind::WouldBlock => io::Error::other("it did not answer in time"),
        io::ErrorKind::UnexpectedEof => io::Error::other("it closed the connection"),
        _ => cause,
    };
    Error::Agent { socket: socket.to_owned(), cause }
}
