//! Ways to take an input apart, and the check that most targets share.

use std::fmt::Display;
use std::slice::Chunks;

use hyper::Request;

/// Missing parts are empty.
pub fn parts<const N: usize>(data: &[u8]) -> [String; N] {
    let text = String::from_utf8_lossy(data);
    let mut parts = text.splitn(N, "\n%%\n");
    std::array::from_fn(|_| parts.next().unwrap_or_default().into())
}

/// The input as a connection might deliver it. Its last byte chooses the size of the pieces.
pub fn pieces(data: &[u8]) -> Chunks<'_, u8> {
    data.chunks(1 + usize::from(data.last().unwrap_or(&0) % 64))
}

/// The head of an HTTP request, as hyper hands it on.
pub fn http_request(data: &[u8]) -> Option<Request<()>> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut head = httparse::Request::new(&mut headers);
    head.parse(data).ok().filter(httparse::Status::is_complete)?;
    let request = Request::builder().method(head.method?).uri(head.path?);
    head.headers.iter().fold(request, |request, it| request.header(it.name, it.value)).body(()).ok()
}

/// No character may act on a terminal, but for those that are `allowed`.
#[track_caller]
pub fn assert_inert(text: impl Display, allowed: &str) {
    let text = text.to_string();
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    assert!(!text.contains(|c| acts(c) && !allowed.contains(c)), "{text:?}");
}
