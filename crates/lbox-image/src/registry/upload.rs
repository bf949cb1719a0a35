//! The pushing side of the protocol.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use reqwest::blocking::{Body, RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Method, Url};

use super::{Registry, retrying};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::manifest::Blob;

/// In bytes a second. The client's timeout covers a whole upload, so it must grow with the size.
const SLOWEST_UPLOAD: u64 = 16 << 10;
const UPLOADS: &str = "blobs/uploads/";

impl Registry<'_> {
    /// Asks for the right to push, and to read the repositories that blobs may be mounted from.
    pub fn for_push<'n>(mut self, neighbours: impl Iterator<Item = &'n str>) -> Self {
        self.scopes = vec![format!("repository:{}:pull,push", self.endpoint.repository)];
        let neighbours = BTreeSet::from_iter(neighbours);
        self.scopes.extend(neighbours.iter().map(|name| format!("repository:{name}:pull")));
        self
    }

    pub fn has(&self, digest: &Digest) -> Result<bool> {
        let url = self.url(&format!("blobs/{digest}"));
        retrying(|| {
            let response = self.send(Method::HEAD, &url, &Ok)?;
            match response.status().as_u16() {
                404 => Ok(false),
                // To where the registry keeps it.
                302 | 307 => Ok(true),
                _ => self.accept(response, "repository").map(|_| true),
            }
        })
    }

    /// Whether the registry took the blob over from another of its repositories.
    pub fn mount(&self, digest: &Digest, from: &str) -> bool {
        let mut url = self.url(UPLOADS);
        url.query_pairs_mut().append_pair("mount", &digest.to_string()).append_pair("from", from);
        self.post(&url).is_ok_and(|response| response.status() == 201)
    }

    /// `body` is called for each attempt.
    pub fn upload(&self, blob: &Blob, body: &dyn Fn() -> io::Result<Body>) -> Result<()> {
        let timeout = self.http.transport.timeout + Duration::from_secs(blob.size / SLOWEST_UPLOAD);
        let fill = |request: RequestBuilder| {
            let body = body().map_err(|source| Error::Pack { path: String::new(), source })?;
            Ok(request.header(CONTENT_TYPE, "application/octet-stream").timeout(timeout).body(body))
        };
        retrying(|| {
            let started = self.post(&self.url(UPLOADS))?;
            let location = started.headers().get(LOCATION).and_then(|location| location.to_str().ok());
            let location = location.ok_or_else(|| Error::Protocol {
                host: self.endpoint.host.clone(),
                what: "names no place for an upload".into(),
            })?;
            let mut url = self.http.follow(started.url(), location)?;
            url.query_pairs_mut().append_pair("digest", &blob.digest.to_string());
            self.accept(self.send(Method::PUT, &url, &fill)?, "upload").map(drop)
        })
    }

    pub fn put_manifest(&self, tag: &str, media_type: &str, json: &[u8]) -> Result<()> {
        let url = self.url(&format!("manifests/{tag}"));
        let fill = |request: RequestBuilder| Ok(request.header(CONTENT_TYPE, media_type).body(json.to_vec()));
        retrying(|| self.accept(self.send(Method::PUT, &url, &fill)?, "repository").map(drop))
    }

    fn post(&self, url: &Url) -> Result<Response> {
        self.accept(
            self.send(Method::POST, url, &|request| Ok(request.header(CONTENT_LENGTH, 0)))?,
            "repository",
        )
    }

    /// Follows no redirect. The login goes to the registry only, wherever it wants an upload.
    fn send(
        &self,
        method: Method,
        url: &Url,
        fill: &dyn Fn(RequestBuilder) -> Result<RequestBuilder>,
    ) -> Result<Response> {
        self.logged_in(|authorization| {
            let mut request = self.http.client().request(method.clone(), url.clone());
            if let Some(authorization) = authorization.filter(|_| url.origin() == self.base.origin()) {
                request = request.header(AUTHORIZATION, authorization);
            }
            self.http.send(fill(request)?, url)
        })
    }
}
