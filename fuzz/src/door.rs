//! The editor's front door.

#[path = "../../crates/lbox-net/src/gateway/door/check.rs"]
mod check;

use check::Verdict;
use hyper::header::{COOKIE, SET_COOKIE};
use lbox_net::EditorAddress;

use crate::input::http_request;

const TOKEN: &str = "0123abcd";

/// The request's headers also stand for those of the editor's response.
pub fn request(data: &[u8]) {
    let Some(mut request) = http_request(data) else { return };
    let door = EditorAddress { name: "editor.localhost".into(), port: 8000, token: TOKEN.into() };
    match check::judge(&door, &request, |ticket| ticket == TOKEN) {
        Verdict::Refuse(_) => {}
        _ if !String::from_utf8_lossy(data).contains(TOKEN) => panic!("it passed without the token"),
        Verdict::Welcome(url) => assert!(url.starts_with(&format!("{}/", door.origin())), "{url}"),
        Verdict::Pass => {}
    }

    let headers = request.headers_mut();
    check::clean_request(&door, headers);
    for line in headers.get_all(COOKIE) {
        let line = String::from_utf8_lossy(line.as_bytes());
        assert!(!line.split(';').any(|cookie| cookie.trim_ascii().starts_with("lbox-editor=")), "{line}");
    }

    check::clean_response(headers);
    for line in headers.get_all(SET_COOKIE) {
        let cookie = as_sent_back(&String::from_utf8_lossy(line.as_bytes()));
        assert!(!cookie.starts_with("lbox-editor="), "{line:?}");
    }
}

/// What a browser makes of a `Set-Cookie` line (RFC 6265bis, 5.6 and 5.8.3).
fn as_sent_back(line: &str) -> String {
    let pair = line.split(';').next().unwrap_or_default();
    let (name, value) = pair.split_once('=').unwrap_or(("", pair));
    match name.trim_ascii() {
        "" => value.trim_ascii().into(),
        name => format!("{name}={}", value.trim_ascii()),
    }
}
