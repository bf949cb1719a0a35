//! The OCI distribution protocol.
//!
//! This is written on reqwest, not oci-client, which takes no resolver and no redirect policy, has
//! no exchange for identity tokens, and is asynchronous while inflating and unpacking are not.

mod auth;
mod blob;
mod http;
mod resolver;
mod upload;

use std::sync::Mutex;
use std::time::Duration;

pub use auth::Challenge;
pub use blob::Download;
pub use http::{Guard, Http, host};
use reqwest::Url;
use reqwest::blocking::Response;
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};

use crate::Reference;
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::manifest::{self, Blob, Document, Manifest};
use crate::reference::DOCKER_HUB;
use crate::source::Endpoint;

const MAX_MANIFEST: u64 = 4 << 20;
const MAX_CONFIG: u64 = 8 << 20;
/// An index, perhaps of indexes, and then the image.
const MAX_DOCUMENTS: usize = 4;
/// The waits before the second and the last attempt.
const BACKOFF: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

/// A conversation with one endpoint, shared by the threads of a pull or a push.
pub struct Registry<'a> {
    http: &'a Http<'a>,
    endpoint: &'a Endpoint,
    base: Url,
    /// What to ask a token server for.
    scopes: Vec<String>,
    authorization: Mutex<Option<HeaderValue>>,
}

impl<'a> Registry<'a> {
    pub fn connect(http: &'a Http<'a>, endpoint: &'a Endpoint) -> Result<Self> {
        let host = if endpoint.host == DOCKER_HUB { "registry-1.docker.io" } else { &endpoint.host };
        let url = |scheme| {
            Url::parse(&format!("{scheme}://{host}/v2/")).map_err(|_| Error::Location(host.to_owned()))
        };
        let mut base = url("https")?;
        // TLS is used wherever it is offered, and a bad certificate is no reason to do without.
        if http.transport.allows_plain_http(host) {
            match http.send(http.client().get(base.clone()), &base) {
                Err(error @ Error::Certificate { .. }) => return Err(error),
                Err(_) => base = url("http")?,
                Ok(_) => {}
            }
        }
        let scopes = vec![format!("repository:{}:pull", endpoint.repository)];
        Ok(Self { http, endpoint, base, scopes, authorization: Mutex::new(None) })
    }

    /// The manifest for this machine, verified against every digest that leads to it.
    pub fn manifest(&self, reference: &Reference) -> Result<Manifest> {
        let mut digest = reference.digest().cloned();
        for _ in 0..MAX_DOCUMENTS {
            match Document::parse(&self.manifest_json(reference, digest.as_ref())?)? {
                Document::Image(manifest) => return Ok(manifest),
                Document::Index(entry) => digest = Some(entry),
            }
        }
        Err(Error::Malformed { what: "index", cause: "it is nested too deeply".into() })
    }

    /// The document with this digest, or else under the reference's tag.
    pub fn manifest_json(&self, reference: &Reference, digest: Option<&Digest>) -> Result<Vec<u8>> {
        let name = digest.map_or(reference.tag().unwrap_or_default().into(), Digest::to_string);
        self.document(&format!("manifests/{name}"), "manifest", digest, MAX_MANIFEST)
    }

    pub fn config(&self, blob: &Blob) -> Result<Vec<u8>> {
        self.small_blob(blob, "image configuration", MAX_CONFIG)
    }

    pub fn small_blob(&self, blob: &Blob, what: &'static str, limit: u64) -> Result<Vec<u8>> {
        self.document(&format!("blobs/{}", blob.digest), what, Some(&blob.digest), limit)
    }

    fn document(
        &self,
        path: &str,
        what: &'static str,
        digest: Option<&Digest>,
        limit: u64,
    ) -> Result<Vec<u8>> {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(manifest::MEDIA_TYPES))]);
        let missing = if what == "manifest" { "image" } else { what };
        let json = retrying(|| self.http.read(self.get(path, &headers, missing)?, what, limit))?;
        let actual = Digest::of(&json);
        match digest.filter(|expected| **expected != actual) {
            Some(expected) => Err(Error::WrongDigest { what, expected: expected.clone(), actual }),
            None => Ok(json),
        }
    }

    fn get(&self, path: &str, headers: &HeaderMap, what: &'static str) -> Result<Response> {
        let url = self.url(path);
        self.accept(self.logged_in(|authorization| self.http.get(&url, headers, authorization))?, what)
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("/v2/{}/{path}", self.endpoint.repository));
        url
    }

    /// One request, logging in if the registry asks. Tokens expire, so it may ask again.
    fn logged_in(&self, send: impl Fn(Option<&HeaderValue>) -> Result<Response>) -> Result<Response> {
        let current = || self.authorization.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let authorization = current().clone();
        let mut response = send(authorization.as_ref())?;
        // A challenge from the far side of a redirect is not the registry's, and gets no answer.
        if response.status() == 401 && response.url().origin() == self.base.origin() {
            let authorization = auth::answer(self.http, self.endpoint, &self.scopes, &response)?;
            response = send(Some(&authorization))?;
            *current() = Some(authorization);
        }
        Ok(response)
    }

    fn accept(&self, response: Response, what: &'static str) -> Result<Response> {
        match response.status().as_u16() {
            200..=299 => Ok(response),
            401 | 403 => Err(auth::denied(self.endpoint)),
            404 => Err(Error::NotFound { host: self.endpoint.host.clone(), what }),
            _ => Err(self.http.refusal(response)),
        }
    }
}

/// Tries again, a little later, while the failure may pass.
pub fn retrying<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut waits = BACKOFF.into_iter();
    loop {
        match (attempt(), waits.next()) {
            (Err(error), Some(wait)) if error.is_transient() => std::thread::sleep(wait),
            (result, _) => return result,
        }
    }
}
