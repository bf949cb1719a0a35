//! Just enough netlink to make a change and learn whether it worked.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

pub const REQUEST: u16 = 0x1;
pub const CHANGE: u16 = REQUEST | 0x4; // NLM_F_ACK
pub const CREATE: u16 = CHANGE | 0x400; // NLM_F_CREATE
pub const NLMSG_ERROR: u16 = 2;
const NLA_F_NESTED: u16 = 0x8000;
pub const HEADER: usize = 16;

/// The body of a message or of a nested attribute: a fixed header, then attributes.
#[derive(Debug, Default)]
pub struct Body(Vec<u8>);

impl Body {
    pub fn new(header: &[u8]) -> Self {
        Self(header.to_vec())
    }

    pub fn bytes(mut self, kind: u16, value: &[u8]) -> Self {
        let length = u16::try_from(4 + value.len()).expect("our attributes are a few bytes long");
        self.0.extend([&length.to_ne_bytes(), &kind.to_ne_bytes(), value].concat());
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    pub fn text(self, kind: u16, value: &str) -> Self {
        self.bytes(kind, &[value.as_bytes(), b"\0"].concat())
    }

    /// A number as netfilter takes it.
    pub fn big_endian(self, kind: u16, value: u32) -> Self {
        self.bytes(kind, &value.to_be_bytes())
    }

    pub fn nested(self, kind: u16, inner: Self) -> Self {
        self.bytes(kind | NLA_F_NESTED, &inner.0)
    }

    pub fn message(self, kind: u16, flags: u16) -> Vec<u8> {
        let length = u32::try_from(HEADER + self.0.len()).expect("our messages are a few bytes long");
        [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &self.0].concat()
    }
}

/// Acts on the network namespace in which it was opened.
#[derive(Debug)]
pub struct Netlink(OwnedFd);

impl Netlink {
    pub fn open(protocol: Option<Protocol>) -> io::Result<Self> {
        let flags = SocketFlags::CLOEXEC;
        Ok(Self(rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, flags, protocol)?))
    }

    /// Sends messages, of which `acknowledged` ask for an answer, and returns the first error.
    pub fn send(&mut self, messages: &[u8], acknowledged: usize) -> io::Result<()> {
        retry_on_intr(|| rustix::net::send(&self.0, messages, SendFlags::empty()))?;
        // The kernel does the work during `send`, so the answers are already waiting.
        for _ in 0..acknowledged {
            let mut answer = [0; HEADER + 4];
            rustix::net::recv(&self.0, &mut answer, RecvFlags::DONTWAIT)?;
            let [_, _, _, _, kind0, kind1, .., a, b, c, d] = answer;
            match (u16::from_ne_bytes([kind0, kind1]), i32::from_ne_bytes([a, b, c, d])) {
                (NLMSG_ERROR, 0) => {}
                (NLMSG_ERROR, code) => return Err(io::Error::from_raw_os_error(-code)),
                _ => return Err(Errno::PROTO.into()),
            }
        }
        Ok(())
    }

    /// Sends a question, and gives one attribute of the answer, whose fixed header is `skip` bytes long.
    pub fn ask(&mut self, message: &[u8], skip: usize, wanted: u16) -> io::Result<Vec<u8>> {
        retry_on_intr(|| rustix::net::send(&self.0, message, SendFlags::empty()))?;
        let mut answer = [0; 4096];
        let (length, _) = rustix::net::recv(&self.0, &mut answer, RecvFlags::DONTWAIT)?;
        let is_error = answer[4..6] == NLMSG_ERROR.to_ne_bytes();
        let mut rest = answer.get(HEADER + skip..length).filter(|_| !is_error).ok_or(Errno::PROTO)?;
        while let [length0, length1, kind0, kind1, ..] = *rest {
            let length = usize::from(u16::from_ne_bytes([length0, length1]));
            let value = rest.get(4..length).ok_or(Errno::PROTO)?;
            if u16::from_ne_bytes([kind0, kind1]) == wanted {
                return Ok(value.to_vec());
            }
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
        Err(Errno::PROTO.into())
    }
}

impl AsFd for Netlink {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
