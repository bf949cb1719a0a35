//! The little HTTP that the gateway speaks on connections that may carry anything.

use std::io;
use std::time::Duration;

use tokio::time::timeout;

use super::stream::Stream;

const METHODS: [&str; 7] = ["GET /", "HEAD /", "POST /", "PUT /", "DELETE /", "OPTIONS /", "PATCH /"];
const MAX_HEAD: usize = 256 << 10;
/// A client that has said nothing by now is waiting for the server to speak first.
const FIRST_WORDS: Duration = Duration::from_millis(500);
const LINGER: Duration = Duration::from_secs(2);
/// How a TLS record with a handshake begins.
const TLS_HANDSHAKE: [u8; 2] = [22, 3];
/// A record with the fatal alert `access_denied` (RFC 8446, 6.2), which clients report by name.
const TLS_ACCESS_DENIED: [u8; 7] = [21, 3, 3, 0, 2, 2, 49];

/// Goes with every refusal. Its reader is often a coding agent, which would otherwise look for a way around.
const POLICY_ADVICE: &str = "\
This is the box's network policy, not a fault. Retrying will not help; do not work around it with a
proxy, a mirror or another address. If the destination is needed, ask the user to allow it: only they
can, on the host. `lbox status` in the box shows what is allowed, and the command to ask for.";

#[derive(Debug, PartialEq, Eq)]
enum Opening {
    Unclear,
    /// The whole head of a request, which is this long.
    Http(usize),
    Other,
}

fn classify(bytes: &[u8]) -> Opening {
    if !METHODS.iter().any(|method| bytes.starts_with(method.as_bytes())) {
        return Opening::Other;
    }
    let Some(line_end) = bytes.iter().position(|byte| *byte == b'\n') else { return Opening::Unclear };
    if !matches!(bytes[..line_end], [.., b'H', b'T', b'T', b'P', b'/', b'1', b'.', _, b'\r']) {
        return Opening::Other;
    }
    bytes.windows(4).position(|four| four == b"\r\n\r\n").map_or(Opening::Unclear, Opening::Http)
}

/// A client's first bytes and, if they are an HTTP request, its head.
pub async fn opening(client: &Stream) -> io::Result<(Vec<u8>, Option<String>)> {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_HEAD {
        let more = client.receive().await?;
        bytes.extend(&more);
        match classify(&bytes) {
            Opening::Http(length) => {
                let head = String::from_utf8_lossy(&bytes[..length]).into_owned();
                return Ok((bytes, Some(head)));
            }
            Opening::Unclear if !more.is_empty() => {}
            Opening::Unclear | Opening::Other => return Ok((bytes, None)),
        }
    }
    Err(io::Error::other("the head of a request is too long"))
}

pub fn host(head: &str) -> Option<&str> {
    let mut headers = head.lines().skip(1).filter_map(|line| line.split_once(':'));
    headers.find(|(name, _)| name.eq_ignore_ascii_case("host")).map(|(_, value)| value.trim())
}

/// Tells a client that it is refused, in its own protocol. Any but HTTP and TLS is left to be reset.
pub async fn explain(client: &Stream, why: &str) -> io::Result<()> {
    let (first_bytes, _) = timeout(FIRST_WORDS, opening(client)).await??;
    explain_after(client, &first_bytes, why).await
}

/// Like [`explain`], for a client whose first bytes have been read.
pub async fn explain_after(client: &Stream, first_bytes: &[u8], why: &str) -> io::Result<()> {
    if first_bytes.starts_with(&TLS_HANDSHAKE) {
        return say_last(client, &TLS_ACCESS_DENIED).await;
    }
    // Any method and target will do, as a request to a proxy deserves an answer too.
    let line = first_bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
    if line.ends_with(b" HTTP/1.1\r") || line.ends_with(b" HTTP/1.0\r") {
        forbid(client, &format!("{why}\n\n{POLICY_ADVICE}")).await?;
    }
    Ok(())
}

/// Many clients show only the status line, so that names lbox too.
pub async fn forbid(client: &Stream, why: &str) -> io::Result<()> {
    let reply = format!(
        "HTTP/1.1 403 Forbidden by lbox\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n\
         Cache-Control: no-store\r\nConnection: close\r\n\r\n{why}\n",
        why.len() + 1
    );
    say_last(client, reply.as_bytes()).await
}

async fn say_last(client: &Stream, reply: &[u8]) -> io::Result<()> {
    let send = async {
        client.send(reply).await?;
        client.half_close()?;
        client.finish();
        // Closing with a request body unread would reset the connection, and lose the reply.
        while !client.receive().await?.is_empty() {}
        Ok(())
    };
    timeout(LINGER, send).await?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_http_is_waited_for() {
        for (bytes, expected) in [
            ("GET / HTTP/1.1\r\nHost: a\r\n\r\nbody", Opening::Http(23)),
            ("GET /a-long-pa", Opening::Unclear),
            ("POST / HTTP/1.0\r\nHost", Opening::Unclear),
            ("GET /redis-key\r\n", Opening::Other),
            ("SSH-2.0-x\r\n", Opening::Other),
            ("G", Opening::Other),
            ("", Opening::Other),
        ] {
            assert_eq!(classify(bytes.as_bytes()), expected, "{bytes:?}");
        }
    }
}
