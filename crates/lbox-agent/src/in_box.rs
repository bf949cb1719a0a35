//! The box's side of the agent socket: the plain protocol, and lbox's extensions to it.
//!
//! An agent that is not lbox's refuses the extensions, which is no error here.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;

use crate::wire::{self, Malformed, Reader, Request};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedKey {
    pub blob: Vec<u8>,
    pub comment: String,
}

/// Why the broker last refused this box a signature.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    /// Differs from that of every earlier refusal, even across restarts of the broker.
    pub id: u64,
    /// Lower-case, with the next step if there is one.
    pub reason: String,
}

#[derive(Debug)]
pub struct Client(UnixStream);

impl From<UnixStream> for Client {
    fn from(stream: UnixStream) -> Self {
        Self(stream)
    }
}

impl Client {
    pub fn connect(path: impl AsRef<Path>) -> io::Result<Self> {
        UnixStream::connect(path).map(Self)
    }

    pub fn keys(&self) -> io::Result<Vec<ListedKey>> {
        let answer = self.ask(Request::List, wire::LIST_ANSWER)?;
        let answer = answer.ok_or_else(|| io::Error::other("the agent refused to list its keys"))?;
        let mut fields = Reader::new(&answer);
        let mut keys = Vec::new();
        for _ in 0..fields.u32()? {
            let (blob, comment) = (fields.bytes()?.to_vec(), String::from_utf8_lossy(fields.bytes()?).into());
            keys.push(ListedKey { blob, comment });
        }
        Ok(keys)
    }

    /// Waits for the user. Gives the signature blob, or `None` if refused: [`Self::last_refusal`] says why.
    pub fn sign(&self, key: &[u8], data: &[u8], flags: u32) -> io::Result<Option<Vec<u8>>> {
        let answer = self.ask(Request::Sign { key, data, flags }, wire::SIGN_ANSWER)?;
        Ok(answer.map(|answer| Reader::new(&answer).bytes().map(<[u8]>::to_vec)).transpose()?)
    }

    /// Shows the broker what the next [`Self::sign`] is for. An object that is too large for one message is
    /// left out, and the prompt says that the content is unknown.
    pub fn announce_object(&self, object: &[u8]) -> io::Result<()> {
        if Request::Object(&[]).encode().len() + object.len() > wire::MAX_FRAME {
            return Ok(());
        }
        self.ask(Request::Object(object), wire::SUCCESS).map(drop)
    }

    /// Helps the broker to find a hashed entry in `known_hosts`. It holds for all of the box's connections.
    pub fn announce_destination(&self, host: &str, port: u16) -> io::Result<()> {
        self.ask(Request::Destination { host, port }, wire::SUCCESS).map(drop)
    }

    /// The latest refusal on this connection or, if it has had none, on any of the box's.
    pub fn last_refusal(&self) -> io::Result<Option<Refusal>> {
        let Some(answer) = self.ask(Request::LastRefusal, wire::SUCCESS)? else { return Ok(None) };
        let mut fields = Reader::new(&answer);
        Ok(Some(Refusal { id: fields.u64()?, reason: fields.text()?.into() }))
    }

    /// Gives the body of the answer, or `None` if it is not of the `expected` type.
    fn ask(&self, request: Request<'_>, expected: u8) -> io::Result<Option<Vec<u8>>> {
        wire::write_frame(&self.0, &request.encode())?;
        let answer = wire::read_frame(&self.0)?;
        let (kind, body) = answer.split_first().ok_or(Malformed)?;
        Ok((*kind == expected).then(|| body.to_vec()))
    }
}
