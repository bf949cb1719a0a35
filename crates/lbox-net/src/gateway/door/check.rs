//! Who may pass the editor's front door, and which headers go with them.

use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request};
use subtle::ConstantTimeEq;

use crate::EditorAddress;

const COOKIE: &str = "lbox-editor=";
const TOKEN: &str = "tkn=";
const TICKET: &str = "ticket=";

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Pass,
    /// Set the cookie, and send the browser to this URL.
    Welcome(String),
    Refuse(&'static str),
}

/// `redeem` uses up a ticket, and tells whether it was good.
pub fn judge<B>(door: &EditorAddress, request: &Request<B>, redeem: impl FnOnce(&str) -> bool) -> Verdict {
    let (headers, uri) = (request.headers(), request.uri());
    let host = format!("{}:{}", door.name, door.port);
    if values(headers, "host").ne([host.as_bytes()]) || uri.authority().is_some() {
        return Verdict::Refuse("this is not the editor's address");
    }
    if values(headers, "origin").any(|origin| origin != door.origin().as_bytes()) || is_foreign(request) {
        return Verdict::Refuse("other sites may not use the editor");
    }
    let is_token = |offer: &[u8]| bool::from(offer.ct_eq(door.token.as_bytes()));
    let parameters = uri.query().unwrap_or_default().split('&').filter(|parameter| !parameter.is_empty());
    // The editor itself is only ever entered at its root, so other paths may use `ticket` as they like.
    let is_ticket = |parameter: &str| uri.path() == "/" && parameter.starts_with(TICKET);
    let (offers, rest): (Vec<_>, Vec<_>) =
        parameters.partition(|parameter| parameter.starts_with(TOKEN) || is_ticket(parameter));
    let ticket = offers.iter().find_map(|offer| offer.strip_prefix(TICKET));
    // The ticket comes first: it must be used up even if the browser has the cookie already.
    let admitted = ticket.is_some_and(redeem)
        || offers.iter().filter_map(|offer| offer.strip_prefix(TOKEN)).map(str::as_bytes).any(is_token)
        || cookies(headers).filter_map(|cookie| cookie.strip_prefix(COOKIE.as_bytes())).any(is_token);
    if !admitted {
        return Verdict::Refuse(match ticket {
            Some(_) => "this link has expired or was already used; run `lbox open` in the project",
            None => "the editor needs its token; run `lbox open` in the project",
        });
    }
    if offers.is_empty() {
        return Verdict::Pass;
    }
    let rest = rest.join("&");
    let separator = if rest.is_empty() { "" } else { "?" };
    Verdict::Welcome(format!("{}{}{separator}{rest}", door.origin(), uri.path()))
}

/// Another origin may lead the user here, but may not embed, fetch or post. "Same site" is foreign
/// too: it means another port under this name.
fn is_foreign<B>(request: &Request<B>) -> bool {
    let headers = request.headers();
    let navigates = request.method() == Method::GET
        && values(headers, "sec-fetch-mode").eq([b"navigate"])
        && values(headers, "sec-fetch-dest").eq([b"document"]);
    !navigates && values(headers, "sec-fetch-site").any(|site| !matches!(site, b"same-origin" | b"none"))
}

/// Lax, because a browser withholds a Strict cookie from the redirect that follows a link or a local page.
pub fn cookie(door: &EditorAddress) -> String {
    format!("{COOKIE}{}; Path=/; HttpOnly; SameSite=Lax", door.token)
}

/// Takes the secret out of a request before the box sees it.
pub fn clean_request(door: &EditorAddress, headers: &mut HeaderMap) {
    let others: Vec<_> = cookies(headers).filter(|cookie| !cookie.starts_with(COOKIE.as_bytes())).collect();
    match HeaderValue::from_bytes(&others.join(&b"; "[..])) {
        Ok(others) if !others.is_empty() => headers.insert(header::COOKIE, others),
        _ => headers.remove(header::COOKIE),
    };
    retain(headers, header::REFERER, |referer| !String::from_utf8_lossy(referer).contains(&door.token));
}

/// Keeps the box from replacing the cookie.
pub fn clean_response(headers: &mut HeaderMap) {
    retain(headers, header::SET_COOKIE, |cookie| {
        // Browsers trim a name, and send a cookie that has none back as its bare value.
        let bare: Vec<_> = cookie.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
        !bare.strip_prefix(b"=").unwrap_or(&bare).starts_with(COOKIE.as_bytes())
    });
}

/// Keeps other sites from framing a page or learning its name.
pub fn guard_page(headers: &mut HeaderMap) {
    // A second policy adds to the editor's own.
    headers.append(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("frame-ancestors 'self'"));
    headers.insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("SAMEORIGIN"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
}

fn values<'a>(headers: &'a HeaderMap, name: &'static str) -> impl Iterator<Item = &'a [u8]> {
    headers.get_all(name).into_iter().map(HeaderValue::as_bytes)
}

fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    values(headers, "cookie").flat_map(|line| line.split(|byte| *byte == b';')).map(<[u8]>::trim_ascii)
}

fn retain(headers: &mut HeaderMap, name: HeaderName, keep: impl Fn(&[u8]) -> bool) {
    let kept: Vec<_> =
        headers.get_all(&name).iter().filter(|value| keep(value.as_bytes())).cloned().collect();
    headers.remove(&name);
    for value in kept {
        headers.append(&name, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_the_cookie_can_be_set() {
        let lines = ["lbox-editor=x", "lbox-editor\t =x", " = lbox-editor=x", "lbox-editor2=x"];
        let mut headers =
            lines.map(|line| (header::SET_COOKIE, HeaderValue::from_static(line))).into_iter().collect();
        clean_response(&mut headers);
        assert_eq!(headers.values().collect::<Vec<_>>(), ["lbox-editor2=x"]);
    }
}
