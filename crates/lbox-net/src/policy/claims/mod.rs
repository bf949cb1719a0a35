//! Finds the hosts that a client names in what it sends. Many sites share an address, and the
//! server picks one by the TLS server name or the HTTP `Host`.
//!
//! Only a TLS hello and the head of a request are ever held back, so no other protocol waits.

mod hello;
mod request;
#[cfg(test)]
mod tests;

use self::request::Body;
use super::Host;

/// For a hello, the head of a request, or a line around a chunk.
const MAX_PIECE: usize = 128 << 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Claim {
    /// A site of the server that was dialled.
    Site(Host),
    /// A host and port that a proxy is asked to reach.
    Onward(Host, u16),
    /// What the client speaks, which could lead to any site of that server.
    AnySite(&'static str),
    /// Why nobody can tell where it leads.
    Unreadable(&'static str),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum State {
    /// Any protocol may begin.
    #[default]
    Start,
    Hello,
    Head,
    /// Only another request may begin.
    NextRequest,
    Content(u64),
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
    /// Nothing more can be learnt.
    Opaque,
}

/// How many bytes are done with and what comes next, or `None` if more are needed.
type Step = Result<Option<(usize, State)>, &'static str>;

#[derive(Debug, Default)]
pub struct Reader {
    state: State,
    /// The start of a piece that is not whole yet.
    piece: Vec<u8>,
    /// The port of the server that the client talks to, which `CONNECT` changes.
    port: u16,
    is_tunnel: bool,
    after_body: State,
    claims: Vec<Claim>,
}

impl Reader {
    pub fn new(port: u16) -> Self {
        Self { port, ..Self::default() }
    }

    /// Reads the client's next bytes. They must not reach the server before their claims are judged.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<Claim> {
        let mut joined = std::mem::take(&mut self.piece);
        let mut rest = bytes;
        if !joined.is_empty() {
            joined.extend(bytes);
            rest = &joined;
        }
        while !rest.is_empty() {
            match self.step(rest) {
                Ok(Some((used, next))) => (rest, self.state) = (&rest[used..], next),
                Ok(None) if rest.len() <= MAX_PIECE => break,
                stuck => {
                    self.claims.push(Claim::Unreadable(stuck.err().unwrap_or("its opening is too long")));
                    self.state = State::Opaque;
                }
            }
        }
        self.piece = rest.into();
        std::mem::take(&mut self.claims)
    }

    /// How many of the last bytes belong to a piece whose claims are still to come.
    pub fn undecided(&self) -> usize {
        if matches!(self.state, State::Hello | State::Head) { self.piece.len() } else { 0 }
    }

    fn step(&mut self, bytes: &[u8]) -> Step {
        let skip = |left: u64, more: fn(u64) -> State, then| {
            let used = bytes.len().min(left.try_into().unwrap_or(usize::MAX));
            let left = left - used as u64;
            Some((used, if left == 0 { then } else { more(left) }))
        };
        Ok(match self.state {
            State::Opaque => Some((bytes.len(), State::Opaque)),
            State::Start => return recognise(bytes),
            State::Hello => return self.hello(bytes),
            State::NextRequest if bytes[0].is_ascii_whitespace() => Some((1, State::NextRequest)),
            State::NextRequest => Some((0, State::Head)),
            State::Head => return self.head(bytes),
            State::Content(left) => skip(left, State::Content, self.after_body),
            State::Chunk(left) => skip(left, State::Chunk, State::ChunkEnd),
            State::ChunkSize => match request::line(bytes)? {
                Some(line) => {
                    let size = request::chunk_size(line)?;
                    Some((line.len() + 2, if size == 0 { State::Trailers } else { State::Chunk(size) }))
                }
                None => None,
            },
            State::ChunkEnd => match bytes {
                b"\r" => None,
                [b'\r', b'\n', ..] => Some((2, State::ChunkSize)),
                _ => return Err(request::MALFORMED),
            },
            State::Trailers => request::line(bytes)?.map(|line| {
                (line.len() + 2, if line.is_empty() { self.after_body } else { State::Trailers })
            }),
        })
    }

    fn hello(&mut self, bytes: &[u8]) -> Step {
        let Some(hello) = hello::reassemble(bytes)? else { return Ok(None) };
        match hello::server_name(&hello)? {
            Some(host) => self.claim(host),
            // Clients of other services often send no name, and their servers have one site.
            None if self.port == 443 && !self.is_tunnel => {
                self.claims.push(Claim::AnySite("TLS without a server name"));
            }
            None => {}
        }
        Ok(Some((0, State::Opaque)))
    }

    fn head(&mut self, bytes: &[u8]) -> Step {
        if bytes.starts_with(b"PRI * HTTP/2") {
            self.claims.push(Claim::AnySite("HTTP/2 without TLS"));
            return Ok(Some((0, State::Opaque)));
        }
        let Some(head) = request::head(bytes)? else { return Ok(None) };
        self.after_body = if head.may_switch { State::Start } else { State::NextRequest };
        match head.onward {
            Some((host, port)) => {
                self.claims.extend([host].into_iter().chain(head.host).map(|host| Claim::Onward(host, port)));
                if head.is_connect {
                    (self.port, self.is_tunnel) = (port, true);
                }
            }
            None => match head.host {
                Some(host) => self.claim(host),
                None => self.claims.push(Claim::AnySite("HTTP without a Host")),
            },
        }
        let next = match head.body {
            Body::Length(0) => self.after_body,
            Body::Length(length) => State::Content(length),
            Body::Chunked => State::ChunkSize,
        };
        Ok(Some((head.length, next)))
    }

    fn claim(&mut self, host: Host) {
        self.claims.push(if self.is_tunnel { Claim::Onward(host, self.port) } else { Claim::Site(host) });
    }
}

/// Errs towards TLS and HTTP, since servers forgive much that their specifications forbid.
fn recognise(bytes: &[u8]) -> Step {
    let next = match bytes {
        [first, ..] if first.is_ascii_whitespace() => return Ok(Some((1, State::Start))),
        [20..=23, 3, ..] | [22, _, _, _, _, 1, ..] => Some(State::Hello),
        [20..=23] => None,
        [22, ..] if bytes.len() < 6 => None,
        // A length, as at the start of a MongoDB message of 260 bytes.
        [4 | 5, _, 0, 0, ..] => Some(State::Opaque),
        [4, 1, _, _, ..] => return Err(SOCKS),
        [5, count @ 1..=8, methods @ ..] if methods.len() >= usize::from(*count) => return Err(SOCKS),
        [4 | 5] | [4, 1, ..] | [5, 1..=8, ..] => None,
        _ => request::begins(bytes).map(|is_http| if is_http { State::Head } else { State::Opaque }),
    };
    Ok(next.map(|next| (0, next)))
}

const SOCKS: &str = "it speaks SOCKS, which could lead anywhere";

/// An address, which may be in brackets, or a name.
fn parse_host(text: &str) -> Result<Host, &'static str> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let host = bare.parse().map(Host::Address).or_else(|_| text.parse().map(Host::Name));
    host.map_err(|_| "the host that it names is malformed")
}
