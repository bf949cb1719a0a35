//! Typed messages, with descriptors, between lbox's processes.
//!
//! A message is a little-endian `u32` length and that much JSON. The other end may be a hostile
//! box, so the length and the number of descriptors are bounded.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Room for the longest command line that Linux takes by default, written as JSON numbers.
const MAX_MESSAGE: u32 = 16 << 20;
const MAX_FDS: usize = 64;

/// One end of a blocking conversation over a unix stream socket.
#[derive(Debug)]
pub struct Channel(UnixStream);

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        UnixStream::pair().map(|(one, other)| (Self(one), Self(other)))
    }

    /// Takes over standard input, which the parent made a socket, and leaves `/dev/null` there.
    pub fn from_stdin() -> io::Result<Self> {
        let socket = io::stdin().as_fd().try_clone_to_owned()?;
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        Ok(socket.into())
    }

    /// Bounds each later read and write. After a timeout the channel is out of step: drop it.
    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.0.set_read_timeout(timeout)?;
        self.0.set_write_timeout(timeout)
    }

    /// Makes each later read and write fail rather than wait, which leaves the channel out of step too.
    pub fn never_wait(&self) -> io::Result<()> {
        self.0.set_nonblocking(true)
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.send_with(message, &[])
    }

    pub fn send_with(&self, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        let body = serde_json::to_vec(message)?;
        let length = u32::try_from(body.len()).ok().filter(|length| *length <= MAX_MESSAGE);
        let frame = [&length.ok_or_else(too_large)?.to_le_bytes(), body.as_slice()].concat();

        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(fds)) {
            return Err(too_large());
        }
        let mut rest = frame.as_slice();
        while !rest.is_empty() {
            let data = [IoSlice::new(rest)];
            let sent = retry_on_intr(|| sendmsg(&self.0, &data, &mut control, SendFlags::NOSIGNAL))?;
            control.clear();
            rest = &rest[sent..];
        }
        Ok(())
    }

    /// Fails with [`io::ErrorKind::UnexpectedEof`] once the other end has gone.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        self.receive_with().map(|(message, _)| message)
    }

    pub fn receive_with<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let mut header = [0; 4];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut data = [IoSliceMut::new(&mut header)];
        let first = retry_on_intr(|| recvmsg(&self.0, &mut data, &mut control, RecvFlags::CMSG_CLOEXEC))?;
        let mut fds = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(received) = message {
                fds.extend(received);
            }
        }
        (&self.0).read_exact(&mut header[first.bytes..])?;

        let length = u32::from_le_bytes(header);
        if length > MAX_MESSAGE {
            return Err(too_large());
        }
        let mut body = vec![0; length as usize];
        (&self.0).read_exact(&mut body)?;
        Ok((serde_json::from_slice(&body)?, fds))
    }
}

fn too_large() -> io::Error {
    let size = crate::text::size(MAX_MESSAGE.into());
    let message = format!("the message is larger than the limit of {size} and {MAX_FDS} descriptors");
    io::Error::new(io::ErrorKind::InvalidData, message)
}

impl From<UnixStream> for Channel {
    fn from(stream: UnixStream) -> Self {
        Self(stream)
    }
}

impl From<OwnedFd> for Channel {
    fn from(fd: OwnedFd) -> Self {
        Self(fd.into())
    }
}

impl From<Channel> for OwnedFd {
    fn from(channel: Channel) -> Self {
        channel.0.into()
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn descriptors_stay_with_their_message() {
        let (here, there) = Channel::pair().unwrap();
        here.send(&"bare").unwrap();
        here.send_with(&"with one", &[here.as_fd()]).unwrap();

        for (text, count) in [("bare", 0), ("with one", 1)] {
            let (message, fds) = there.receive_with::<String>().unwrap();
            assert_eq!((message.as_str(), fds.len()), (text, count));
        }
    }

    #[test]
    fn an_oversized_length_is_refused_before_it_is_read() {
        let (mut hostile, ours) = UnixStream::pair().unwrap();
        hostile.write_all(&u32::MAX.to_le_bytes()).unwrap();
        let error = Channel::from(ours).receive::<String>().unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidData);
        assert!(error.to_string().contains("limit of 16 MiB"), "{error}");
    }
}
