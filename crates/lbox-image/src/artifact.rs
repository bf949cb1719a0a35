//! Small things that are fetched into memory: an OCI artifact, or a file over HTTPS.
//!
//! Both need no namespace. Both start threads, which have ended when they return.

use std::collections::BTreeMap;

use lbox_base::Report;
use reqwest::Url;

use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::manifest::ArtifactManifest;
use crate::registry::{Guard, Http, Registry, host, retrying};
use crate::source::Transport;
use crate::{Environment, Progress, Registries, Source};

/// Verified against every digest that leads to it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Artifact {
    /// Of the manifest.
    pub digest: Digest,
    /// The media type of its configuration, which says what it is.
    pub kind: String,
    pub annotations: BTreeMap<String, String>,
    /// Of the first layer.
    pub layer_digest: Digest,
    pub layer: Vec<u8>,
}

/// Fetches an artifact whose first layer has at most `limit` bytes.
pub fn artifact(source: &Source, limit: u64, progress: &dyn Progress) -> lbox_base::Result<Artifact> {
    let fetch = || -> Result<Artifact> {
        let http = Http::new(&source.transport)?;
        source.first_that_works(progress, |endpoint| {
            let registry = Registry::connect(&http, endpoint)?;
            let json = registry.manifest_json(&source.reference, source.reference.digest())?;
            let ArtifactManifest { kind, annotations, layer } = ArtifactManifest::parse(&json)?;
            let bytes = registry.small_blob(&layer, "archive", limit)?;
            Ok(Artifact {
                digest: Digest::of(&json),
                kind,
                annotations,
                layer_digest: layer.digest,
                layer: bytes,
            })
        })
    };
    fetch().map_err(|error| Report::from(error).during(format!("cannot fetch {}", source.reference.short())))
}

/// Fetches at most `limit` bytes over HTTPS, with the host's proxy and CAs and with no login.
pub fn download(
    url: &str,
    limit: u64,
    registries: &Registries,
    environment: Environment,
    guard: Guard<'_>,
) -> lbox_base::Result<Vec<u8>> {
    let Some(url) = Url::parse(url).ok().filter(|url| url.scheme() == "https") else {
        return Err(
            Report::new("cannot download from this address").or_hint("write a URL that starts with https://")
        );
    };
    let transport = Transport::new(registries, environment);
    let http = Http::new(&transport)?;
    let fetched = retrying(|| match http.get_guarded(&url, guard)? {
        response if response.status().is_success() => http.read(response, "download", limit),
        response => Err(http.refusal(response)),
    });
    fetched.map_err(|error| {
        let report = match error {
            Error::Certificate { .. } | Error::Stalled { .. } | Error::Refused(_) => Report::from(error),
            // The other hints speak of registries.
            _ => Report::new(error.to_string()).or_hint("check the URL, the network and HTTPS_PROXY"),
        };
        report.during(format!("cannot download https://{}{:.300}", host(&url), url.path()))
    })
}
