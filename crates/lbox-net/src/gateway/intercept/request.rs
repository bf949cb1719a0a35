//! What a request from the box must be like, and how it gets its secrets.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{self, HeaderValue};
use hyper::{HeaderMap, Method, Request};

use super::Secret;
use super::site::Site;

/// One server may answer for many sites, so a request must name the one that TLS verified, and no other.
pub fn is_for<B>(request: &Request<B>, site: &Site) -> bool {
    let hosts = request.headers().get_all(header::HOST).iter().map(|host| host.to_str().unwrap_or_default());
    let mut named = hosts.chain(request.uri().authority().map(|authority| authority.as_str())).peekable();
    request.method() != Method::CONNECT
        && matches!(request.uri().scheme_str(), None | Some("https"))
        && named.peek().is_some()
        && named.all(|authority| site.is_called(authority))
}

pub fn names_websocket(headers: &HeaderMap) -> bool {
    headers
        .get(header::UPGRADE)
        .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// A value could not be found in a reply that is compressed, cut into ranges or in another protocol.
pub fn ask_for_plain_reply(headers: &mut HeaderMap) {
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    for name in ["range", "if-range", "sec-websocket-extensions", "grpc-accept-encoding"] {
        headers.remove(name);
    }
    if !names_websocket(headers) {
        headers.remove(header::UPGRADE);
    }
}

/// Puts values in the place of placeholders. Gives the names of those used, or of one that fits no header.
pub fn swap<'a>(headers: &mut HeaderMap, secrets: &[&'a Secret]) -> Result<BTreeSet<&'a str>, &'a str> {
    let mut used = BTreeSet::new();
    for (_, line) in headers.iter_mut().filter(|(name, _)| *name != header::HOST) {
        let basic = basic_credentials(line);
        let mut text = basic.clone().unwrap_or_else(|| line.as_bytes().to_vec());
        for secret in secrets {
            let Some(swapped) = replace(&text, secret) else { continue };
            let unfit = |_| secret.name.as_str();
            text = swapped;
            *line = HeaderValue::from_bytes(&text).map_err(unfit)?;
            if basic.is_some() {
                *line = format!("Basic {}", STANDARD.encode(&text)).try_into().map_err(unfit)?;
            }
            // Keeps it out of HTTP/2's compression, where sizes would tell of it.
            line.set_sensitive(true);
            used.insert(secret.name.as_str());
        }
    }
    Ok(used)
}

fn basic_credentials(line: &HeaderValue) -> Option<Vec<u8>> {
    let (scheme, encoded) = line.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("basic").then(|| STANDARD.decode(encoded.trim()).ok())?
}

fn replace(text: &[u8], secret: &Secret) -> Option<Vec<u8>> {
    let (mut swapped, mut done) = (Vec::new(), 0);
    for start in memchr::memmem::find_iter(text, &secret.placeholder) {
        swapped.extend([&text[done..start], secret.value.as_bytes()].concat());
        done = start + secret.placeholder.len();
    }
    (done > 0).then(|| [&swapped, &text[done..]].concat())
}
