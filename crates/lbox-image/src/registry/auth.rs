//! Answers a registry's `WWW-Authenticate` challenge.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Url;
use reqwest::blocking::Response;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, WWW_AUTHENTICATE};

use super::Http;
use crate::error::{Error, Result};
use crate::source::{Credentials, Endpoint};

const MAX_TOKEN_REPLY: u64 = 1 << 20;

#[derive(Debug, PartialEq)]
pub enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String> },
}

/// The `Authorization` header to repeat the request with.
pub fn answer(
    http: &Http,
    endpoint: &Endpoint,
    scopes: &[String],
    refusal: &Response,
) -> Result<HeaderValue> {
    let headers = refusal.headers().get_all(WWW_AUTHENTICATE).into_iter();
    let challenges = headers.filter_map(|header| Challenge::parse(header.to_str().ok()?));
    match challenges.min_by_key(|challenge| *challenge == Challenge::Basic) {
        Some(Challenge::Bearer { realm, service }) => {
            let realm = http.follow(refusal.url(), &realm)?;
            bearer(http, endpoint, request_token(http, endpoint, scopes, realm, service.as_deref())?)
        }
        Some(Challenge::Basic) => basic(endpoint).ok_or_else(|| denied(endpoint)),
        None => Err(denied(endpoint)),
    }
}

pub fn denied(endpoint: &Endpoint) -> Error {
    Error::Denied { host: endpoint.host.clone(), logged_in: endpoint.credentials.is_some() }
}

/// Asks only for `scopes`, whatever the challenge suggested.
fn request_token(
    http: &Http,
    endpoint: &Endpoint,
    scopes: &[String],
    realm: Url,
    service: Option<&str>,
) -> Result<Response> {
    let mut url = realm.clone();
    url.query_pairs_mut().extend_pairs(service.map(|service| ("service", service)));
    let Some(Credentials::IdentityToken(token)) = &endpoint.credentials else {
        url.query_pairs_mut().extend_pairs(scopes.iter().map(|scope| ("scope", scope)));
        return http.get(&url, &HeaderMap::new(), basic(endpoint).as_ref());
    };
    // A form is encoded as a query is.
    let grant = [("grant_type", "refresh_token"), ("client_id", "lbox"), ("refresh_token", token)];
    url.query_pairs_mut().append_pair("scope", &scopes.join(" ")).extend_pairs(grant);
    let request = http.client().post(realm.clone()).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    http.send(request.body(url.query().unwrap_or_default().to_owned()), &realm)
}

fn bearer(http: &Http, endpoint: &Endpoint, reply: Response) -> Result<HeaderValue> {
    match reply.status().as_u16() {
        200 => {}
        400 | 401 | 403 => return Err(denied(endpoint)),
        _ => return Err(http.refusal(reply)),
    }
    let json = http.read(reply, "token", MAX_TOKEN_REPLY)?;
    let json: serde_json::Value = serde_json::from_slice(&json).unwrap_or_default();
    let token =
        ["token", "access_token"].iter().filter_map(|key| json[key].as_str()).find(|text| !text.is_empty());
    let header = token.and_then(|token| secret(&format!("Bearer {token}")));
    header.ok_or_else(|| Error::Protocol { host: endpoint.host.clone(), what: "gave no usable token".into() })
}

fn basic(endpoint: &Endpoint) -> Option<HeaderValue> {
    let Some(Credentials::Password { user, password }) = &endpoint.credentials else { return None };
    secret(&format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

fn secret(text: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::from_str(text).ok()?;
    header.set_sensitive(true);
    Some(header)
}

impl Challenge {
    pub fn parse(header: &str) -> Option<Self> {
        let (scheme, rest) = header.trim().split_once(' ').unwrap_or((header.trim(), ""));
        let mut parameters = parameters(rest);
        match scheme.to_ascii_lowercase().as_str() {
            "basic" => Some(Self::Basic),
            "bearer" => Some(Self::Bearer {
                realm: parameters.remove("realm")?,
                service: parameters.remove("service"),
            }),
            _ => None,
        }
    }
}

/// Reads `key=value, key="value, quoted"`.
fn parameters(mut text: &str) -> BTreeMap<String, String> {
    let mut parameters = BTreeMap::new();
    while let Some((key, rest)) = text.split_once('=') {
        let (rest, end) = rest.trim_start().strip_prefix('"').map_or((rest, ','), |quoted| (quoted, '"'));
        let (value, rest) = rest.split_once(end).unwrap_or((rest, ""));
        parameters.insert(key.trim_matches([',', ' ']).to_ascii_lowercase(), value.trim().to_owned());
        text = rest;
    }
    parameters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn challenges_are_read_in_their_usual_spellings() {
        let bearer =
            || Some(Challenge::Bearer { realm: "https://a/t?x=1".into(), service: Some("s".into()) });
        for (header, expected) in [
            (r#"Bearer realm="https://a/t?x=1",scope="repository:r:pull,push",service="s""#, bearer()),
            (r#"bearer Service=s, Realm="https://a/t?x=1""#, bearer()),
            (r#"Basic realm="Registry""#, Some(Challenge::Basic)),
            (r#"Bearer service="s"#, None),
            ("Negotiate", None),
        ] {
            assert_eq!(Challenge::parse(header), expected, "{header}");
        }
    }
}
