//! The hosts and the framing of an HTTP/1 request (RFC 9112).
//!
//! Whatever two servers could frame differently is an error, or a request could hide in a body.

use httparse::{EMPTY_HEADER, Request, Status};

use super::{Host, parse_host};

pub const MALFORMED: &str = "its HTTP request is malformed";
const MAX_HEADERS: usize = 256;

pub enum Body {
    Length(u64),
    Chunked,
}

pub struct Head {
    pub length: usize,
    pub host: Option<Host>,
    /// The target, if it is written for a proxy.
    pub onward: Option<(Host, u16)>,
    pub is_connect: bool,
    /// Whether another protocol may follow.
    pub may_switch: bool,
    pub body: Body,
}

/// Whether a server could take this for a request. That is unknown until the first line ends.
pub fn begins(bytes: &[u8]) -> Option<bool> {
    let mut method = bytes.iter().take_while(|byte| !byte.is_ascii_whitespace());
    if !method.all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(byte)) {
        return Some(false);
    }
    let line = &bytes[..bytes.iter().position(|byte| *byte == b'\n')?];
    let line = String::from_utf8_lossy(line).to_ascii_uppercase();
    let mut words = line.split_whitespace().skip(1);
    // HTTP/0.9 has no version, but may name a host in its target.
    let is_url =
        words.next().is_some_and(|target| target.starts_with("HTTP://") || target.starts_with("HTTPS://"));
    Some(is_url || words.any(|word| word.starts_with("HTTP/")))
}

pub fn head(bytes: &[u8]) -> Result<Option<Head>, &'static str> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut request = Request::new(&mut headers);
    let Status::Complete(length) = request.parse(bytes).map_err(|_| MALFORMED)? else { return Ok(None) };
    let values =
        |name: &'static str| request.headers.iter().filter(move |it| it.name.eq_ignore_ascii_case(name));
    let only = |name| match values(name).collect::<Vec<_>>().as_slice() {
        [] => Ok(None),
        [header] => str::from_utf8(header.value).map(Some).map_err(|_| MALFORMED),
        _ => Err(MALFORMED),
    };
    let body = match (only("content-length")?, only("transfer-encoding")?) {
        (None, None) => Body::Length(0),
        (Some(digits), None) => Body::Length(number(digits, 10)?),
        (None, Some(coding)) if coding.eq_ignore_ascii_case("chunked") && request.version == Some(1) => {
            Body::Chunked
        }
        _ => return Err(MALFORMED),
    };
    let is_connect = request.method.is_some_and(|method| method.eq_ignore_ascii_case("CONNECT"));
    let onward = match request.path.unwrap_or_default() {
        target if is_connect => Some(authority(target, 443)?),
        target if target.starts_with('/') || target == "*" => None,
        target => {
            let (scheme, rest) = target.split_once("://").ok_or(MALFORMED)?;
            let port = if scheme.eq_ignore_ascii_case("https") { 443 } else { 80 };
            Some(authority(rest.split(['/', '?']).next().unwrap_or_default(), port)?)
        }
    };
    let host = only("host")?.map(|text| authority(text, 80)).transpose()?.map(|(host, _)| host);
    let may_switch = is_connect || values("upgrade").next().is_some();
    Ok(Some(Head { length, host, onward, is_connect, may_switch, body }))
}

/// The first line, without its CRLF, once it is whole.
pub fn line(bytes: &[u8]) -> Result<Option<&[u8]>, &'static str> {
    let Some(end) = bytes.iter().position(|byte| *byte == b'\n') else { return Ok(None) };
    bytes[..end].strip_suffix(b"\r").filter(|line| !line.contains(&b'\r')).map(Some).ok_or(MALFORMED)
}

pub fn chunk_size(line: &[u8]) -> Result<u64, &'static str> {
    let line = str::from_utf8(line).map_err(|_| MALFORMED)?;
    number(line.split_once(';').map_or(line, |(digits, _)| digits), 16)
}

fn number(digits: &str, radix: u32) -> Result<u64, &'static str> {
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+')).ok_or(MALFORMED)
}

fn authority(text: &str, default_port: u16) -> Result<(Host, u16), &'static str> {
    match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => Ok((parse_host(host)?, port.parse().map_err(|_| MALFORMED)?)),
        None => Ok((parse_host(text)?, default_port)),
    }
}
