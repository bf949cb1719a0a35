//! Where an image can be fetched, and as whom. Gathered on the host, before the pull.

mod credentials;
mod environment;
mod podman;
mod transport;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::path::Path;

pub(crate) use credentials::Credentials;
pub use environment::Environment;
use lbox_base::text::one_line;
use serde::Deserialize;
pub(crate) use transport::Transport;

use crate::error::{Error, Result};
use crate::reference::{canonical_host, is_host, is_repository};
use crate::{Progress, Reference};

/// The `[registries]` table of the personal settings.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Registries {
    /// For a registry, the places to try before it, each as `HOST[:PORT][/PATH]`.
    pub mirrors: BTreeMap<String, Vec<String>>,
    /// Hosts besides loopback that may be reached without TLS, each as `HOST` or `HOST:PORT`.
    pub plain_http: Vec<String>,
    /// Seconds to wait for a connection, or for the next byte.
    pub timeout: Option<NonZeroU32>,
}

/// Everything that [`pull`](crate::pull) needs to fetch one image.
#[derive(Debug)]
pub struct Source {
    pub(crate) reference: Reference,
    /// Mirrors first, the registry itself last.
    pub(crate) endpoints: Vec<Endpoint>,
    pub(crate) transport: Transport,
    /// The repository as it is named, if `registries.conf` sends pulls elsewhere.
    named: Option<Endpoint>,
    warnings: Vec<String>,
}

/// One repository on one server.
#[derive(Debug)]
pub(crate) struct Endpoint {
    pub host: String,
    pub repository: String,
    pub credentials: Option<Credentials>,
}

/// An endpoint as settings spell it.
#[derive(Debug, PartialEq)]
struct Location {
    /// `HOST[:PORT]/REPOSITORY`.
    name: String,
    plain_http: bool,
}

impl Source {
    /// Reads mirrors and credentials for this process's user. It may run credential helpers, but
    /// starts no thread and opens no connection.
    pub fn prepare(reference: &Reference, registries: &Registries, home: &Path) -> lbox_base::Result<Self> {
        Self::prepare_in(reference, registries, Environment::current(home))
    }

    /// Like [`Source::prepare`], with the variables and folders given.
    pub fn prepare_in(
        reference: &Reference,
        registries: &Registries,
        environment: Environment,
    ) -> lbox_base::Result<Self> {
        let mut source = Self {
            reference: reference.clone(),
            endpoints: Vec::new(),
            transport: Transport::new(registries, environment),
            named: None,
            warnings: Vec::new(),
        };
        let from_podman = podman::locations(reference, &source.transport.environment)?;
        for location in registries.mirrors_of(reference).chain(from_podman) {
            let endpoint = source.endpoint(&location)?;
            source.endpoints.push(endpoint);
        }
        let name = format!("{}/{}", reference.registry(), reference.repository());
        if name != format!("{}/{}", source.origin().host, source.origin().repository) {
            source.named = Some(source.endpoint(&Location { name, plain_http: false })?);
        }
        Ok(source)
    }

    pub fn reference(&self) -> &Reference {
        &self.reference
    }

    fn endpoint(&mut self, location: &Location) -> Result<Endpoint> {
        let parts = location.name.split_once('/').filter(|(host, path)| is_host(host) && is_repository(path));
        let (host, repository) = parts.ok_or_else(|| Error::Location(location.name.clone()))?;
        let host = canonical_host(host);
        if location.plain_http {
            self.transport.plain_http.push(host.clone());
        }
        let credentials =
            credentials::find(&host, repository, &self.transport.environment, &mut self.warnings);
        Ok(Endpoint { host, repository: repository.to_owned(), credentials })
    }

    /// Runs `fetch` on each mirror, and then on the registry itself, until it works.
    pub(crate) fn first_that_works<T>(
        &self,
        progress: &dyn Progress,
        fetch: impl Fn(&Endpoint) -> Result<T>,
    ) -> Result<T> {
        self.warn(progress);
        for mirror in &self.endpoints[..self.endpoints.len() - 1] {
            match fetch(mirror) {
                Err(error) if !error.is_local() => {
                    progress.warning(&one_line(&format!("skipping the mirror {}: {error}", mirror.host)));
                }
                fetched => return fetched,
            }
        }
        fetch(self.origin())
    }

    /// Where a push goes.
    pub(crate) fn named(&self) -> &Endpoint {
        self.named.as_ref().unwrap_or_else(|| self.origin())
    }

    fn origin(&self) -> &Endpoint {
        self.endpoints.last().expect("a source ends with the registry itself")
    }

    /// Tells what was wrong with the logins.
    pub(crate) fn warn(&self, progress: &dyn Progress) {
        self.warnings.iter().for_each(|warning| progress.warning(&one_line(warning)));
    }
}

impl Registries {
    fn mirrors_of(&self, reference: &Reference) -> impl Iterator<Item = Location> {
        let own =
            self.mirrors.iter().filter(|(registry, _)| canonical_host(registry) == reference.registry());
        own.flat_map(|(_, mirrors)| mirrors).map(|mirror| Location {
            name: format!("{}/{}", without_scheme(mirror).trim_end_matches('/'), reference.repository()),
            plain_http: mirror.starts_with("http://"),
        })
    }
}

fn without_scheme(url: &str) -> &str {
    url.strip_prefix("https://").or_else(|| url.strip_prefix("http://")).unwrap_or(url)
}

pub(crate) fn is_loopback(name: &str) -> bool {
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    name == "localhost" || name.ends_with(".localhost") || address.is_ok_and(|address| address.is_loopback())
}
