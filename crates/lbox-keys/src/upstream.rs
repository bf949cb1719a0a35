//! A client of the host's agent. Blobs, flags and signatures pass through unchanged.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rustix::net::{self, AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};

use crate::fields::{Malformed, Reader, Writer};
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
    let talk = || parse_keys(&exchange(&connect(socket, LIST_TIMEOUT)?, &[LIST])?).map_err(|_| malformed());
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
        let message = Writer::message(SIGN).bytes(blob).bytes(request.data).u32(request.flags).finish();
        match exchange(&stream, &message)?.as_slice() {
            [SIGNED, rest @ ..] => Ok(Some(Reader::new(rest).bytes().map_err(|_| malformed())?.to_owned())),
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
    let frame = Writer::default().bytes(message).finish();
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

fn parse_keys(reply: &[u8]) -> Result<Vec<Key>, Malformed> {
    let mut fields = Reader::new(reply.strip_prefix(&[LISTED]).ok_or(Malformed)?);
    (0..fields.u32()?)
        .map(|_| {
            let (blob, comment) = (fields.bytes()?, fields.bytes()?);
            Ok(Key::new(blob.to_owned(), String::from_utf8_lossy(comment).into_owned(), Source::Agent))
        })
        .collect()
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
