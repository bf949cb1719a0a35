//! The server name in a TLS ClientHello (RFC 8446, 4.1.2 and RFC 6066, 3).
//!
//! With Encrypted Client Hello this is the outer name. The extension cannot be refused, since browsers
//! send a decoy of it everywhere; the gateway's DNS withholds the records that hold its keys.

use super::{Host, parse_host};

const MALFORMED: &str = "its TLS hello is malformed";
const HANDSHAKE: u8 = 22;
const CLIENT_HELLO: u8 = 1;
const SERVER_NAME: [u8; 2] = [0, 0];

/// The hello's body, from as many records as it is spread over, once it is whole.
pub fn reassemble(mut records: &[u8]) -> Result<Option<Vec<u8>>, &'static str> {
    let mut message = Vec::new();
    while let Some(&[kind, _, _]) = take(&mut records, 3) {
        if kind != HANDSHAKE {
            return Err(MALFORMED);
        }
        let Some(fragment) = vector(&mut records, 2) else { break };
        message.extend(fragment);
        let [CLIENT_HELLO, rest @ ..] = message.as_slice() else { return Err(MALFORMED) };
        if let Some(body) = vector(&mut &*rest, 3) {
            return Ok(Some(body.into()));
        }
    }
    Ok(None)
}

pub fn server_name(hello: &[u8]) -> Result<Option<Host>, &'static str> {
    match server_names(hello).ok_or(MALFORMED)?.as_slice() {
        [] => Ok(None),
        [name] => parse_host(str::from_utf8(name).map_err(|_| MALFORMED)?).map(Some),
        _ => Err(MALFORMED),
    }
}

fn server_names(mut hello: &[u8]) -> Option<Vec<&[u8]>> {
    // The version and the random bytes; then the session, the ciphers and the compressions.
    take(&mut hello, 34)?;
    for width in [1, 2, 1] {
        vector(&mut hello, width)?;
    }
    let mut extensions = if hello.is_empty() { hello } else { vector(&mut hello, 2)? };
    let mut names = Vec::new();
    while !extensions.is_empty() {
        let (kind, mut content) = (take(&mut extensions, 2)?, vector(&mut extensions, 2)?);
        if kind == SERVER_NAME {
            let mut list = vector(&mut content, 2)?;
            while take(&mut list, 1).is_some() {
                names.push(vector(&mut list, 2)?);
            }
        }
    }
    hello.is_empty().then_some(names)
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
    bytes.split_off(..count)
}

/// Bytes that follow their own count, which is `width` bytes wide.
fn vector<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let count = take(bytes, width)?.iter().fold(0, |count, byte| count << 8 | usize::from(*byte));
    take(bytes, count)
}
