//! Copies bytes, and the descriptors that come with them, between two unix sockets.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::thread;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

/// The most that the kernel lets one message carry.
const MAX_FDS: usize = 253;
const CHUNK: usize = 64 << 10;

/// Returns once both directions have ended.
pub fn relay(one: &UnixStream, other: &UnixStream) -> io::Result<()> {
    let carry = |from, to: &UnixStream| {
        // However it ends, the two programs see a closed connection, and can say more about it.
        let _ = copy(from, to);
        let _ = to.shutdown(Shutdown::Write);
    };
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || carry(one, other))?;
        carry(other, one);
        Ok(())
    })
}

fn copy(mut from: &UnixStream, mut to: &UnixStream) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    loop {
        // A look ends with the first bytes that have descriptors, and says that there was no room for those.
        let (mut bytes, mut no_room) = ([IoSliceMut::new(&mut buffer)], Default::default());
        let seen = retry_on_intr(|| recvmsg(from, &mut bytes, &mut no_room, RecvFlags::PEEK))?;
        let part = &mut buffer[..seen.bytes];
        if part.is_empty() {
            return Ok(());
        } else if seen.flags.contains(ReturnFlags::CTRUNC) {
            copy_with_descriptors(from, to, part)?;
        } else {
            from.read_exact(part)?;
            to.write_all(part)?;
        }
    }
}

/// One read can join plain bytes to later ones that have descriptors. PulseAudio would then take those
/// for the wrong packet's, so this goes byte by byte until they come. Mostly they come with the first.
fn copy_with_descriptors(mut from: &UnixStream, mut to: &UnixStream, part: &mut [u8]) -> io::Result<()> {
    for start in 0..part.len() {
        let (_, fds) = receive(from, &mut part[start..=start])?;
        if !fds.is_empty() {
            from.read_exact(&mut part[start + 1..])?;
            to.write_all(&part[..start])?;
            let sent = send(to, &part[start..], &fds)?;
            return to.write_all(&part[start + sent..]);
        }
    }
    to.write_all(part)
}

pub(crate) fn receive(from: &UnixStream, buffer: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
    let (mut bytes, mut control) = ([IoSliceMut::new(buffer)], RecvAncillaryBuffer::new(&mut space));
    let got = retry_on_intr(|| recvmsg(from, &mut bytes, &mut control, RecvFlags::CMSG_CLOEXEC))?;
    if got.flags.contains(ReturnFlags::CTRUNC) {
        return Err(io::Error::other("a descriptor was lost"));
    }
    let rights = control.drain().filter_map(|message| match message {
        RecvAncillaryMessage::ScmRights(fds) => Some(fds),
        _ => None,
    });
    Ok((got.bytes, rights.flatten().collect()))
}

fn send(to: &UnixStream, bytes: &[u8], fds: &[OwnedFd]) -> io::Result<usize> {
    let fds: Vec<_> = fds.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&fds));
    Ok(retry_on_intr(|| sendmsg(to, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptors_arrive_with_the_bytes_that_they_were_sent_with() {
        let ((mut client, near), (far, server)) = (UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
        let (mut reader, writer) = io::pipe().unwrap();
        // All of this waits before the relay starts, so one read would join it.
        client.write_all(b"first").unwrap();
        send(&client, b"second", &[writer.into()]).unwrap();
        client.write_all(b"third").unwrap();
        drop(client);
        let relaying = thread::spawn(move || relay(&near, &far));

        for (text, count) in [("first", 0), ("second", 1), ("third", 0)] {
            let mut bytes = vec![0; text.len()];
            let (_, fds) = receive(&server, &mut bytes).unwrap();
            assert_eq!((bytes.as_slice(), fds.len()), (text.as_bytes(), count));
            fds.into_iter().for_each(|fd| io::PipeWriter::from(fd).write_all(b"through").unwrap());
        }
        assert_eq!((&server).read(&mut [0]).unwrap(), 0);
        drop(server);
        relaying.join().unwrap().unwrap();
        assert_eq!(io::read_to_string(&mut reader).unwrap(), "through");
    }
}
