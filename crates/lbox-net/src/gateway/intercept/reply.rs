//! What the head of a server's reply may bring into the box.

use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderValue};
use hyper::http::response::Parts;
use hyper::{HeaderMap, StatusCode, Version};

use super::mask::Mask;

/// How to read a body.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Framing {
    pub is_gzip: bool,
    pub ends_with_connection: bool,
}

/// Masks the head, or says what keeps the body from being masked.
pub fn prepare(head: &mut Parts, has_body: bool, mask: &Mask) -> Result<Framing, &'static str> {
    let framing = if has_body { framing(head)? } else { Framing::default() };
    let headers = &mut head.headers;
    if headers.contains_key(header::SEC_WEBSOCKET_EXTENSIONS) {
        return Err("a compressed WebSocket");
    }
    if framing.is_gzip {
        headers.remove(header::CONTENT_ENCODING);
        headers.remove(header::CONTENT_LENGTH);
    }
    headers.remove(header::ACCEPT_RANGES);
    // It would send the client to where nothing swaps the placeholder.
    headers.remove(header::ALT_SVC);
    head.headers = mask_headers(headers, mask);
    head.extensions.remove::<ReasonPhrase>();
    Ok(framing)
}

fn framing(Parts { status, version, headers, .. }: &Parts) -> Result<Framing, &'static str> {
    let codings = |name: &str| {
        let lines = headers.get_all(name).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let list = lines.collect::<Vec<_>>().join(",").to_ascii_lowercase();
        let named = list.split(',').map(str::trim).filter(|coding| !matches!(*coding, "" | "identity"));
        named.collect::<Vec<_>>().join(",")
    };
    if *status == StatusCode::PARTIAL_CONTENT {
        return Err("only a range of its reply");
    }
    let (content, transfer) = (codings("content-encoding"), codings("transfer-encoding"));
    match (&*content, &*transfer, &*codings("grpc-encoding")) {
        ("" | "gzip" | "x-gzip", "" | "chunked", "") => Ok(Framing {
            is_gzip: !content.is_empty(),
            ends_with_connection: *version < Version::HTTP_2
                && transfer.is_empty()
                && !headers.contains_key(header::CONTENT_LENGTH),
        }),
        _ => Err("a reply in a compression that was not asked for"),
    }
}

pub fn mask_headers(headers: &HeaderMap, mask: &Mask) -> HeaderMap {
    let harmless = headers.iter().filter(|(name, _)| !mask.is_in_any_case(name.as_ref()));
    harmless
        .filter_map(|(name, value)| {
            Some((name.clone(), HeaderValue::from_bytes(&mask.hide(value.as_bytes())).ok()?))
        })
        .collect()
}
