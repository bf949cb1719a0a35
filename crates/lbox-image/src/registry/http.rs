//! HTTP with the host's proxy and CAs, timeouts, and redirects that carry no credentials away.

use std::io::{self, Read};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, LOCATION};
use reqwest::{NoProxy, Proxy, Url, redirect};

use super::resolver::Resolver;
use crate::Environment;
use crate::error::{Error, Result};
use crate::source::Transport;

const MAX_REDIRECTS: usize = 10;
const MAX_ERROR_BODY: u64 = 64 << 10;
/// Behind a proxy the host often has no working name server.
const PATIENCE_BEHIND_PROXY: Duration = Duration::from_secs(2);

/// Decides whether a host and port may be contacted at these addresses. With none, only a proxy can reach it.
pub type Guard<'a> = &'a (dyn Fn(&str, u16, &[IpAddr]) -> lbox_base::Result<()> + Sync);

pub struct Http<'a> {
    client: Client,
    resolver: Arc<Resolver>,
    pub transport: &'a Transport,
}

impl<'a> Http<'a> {
    pub fn new(transport: &'a Transport) -> Result<Self> {
        let resolver = Arc::new(Resolver::default());
        // In the blocking client, `timeout` bounds each read and not the whole download.
        let builder = Client::builder()
            .user_agent(concat!("lbox/", env!("CARGO_PKG_VERSION")))
            .timeout(transport.timeout)
            .redirect(redirect::Policy::none())
            .dns_resolver(Arc::clone(&resolver))
            .tls_backend_preconfigured(tls(&transport.environment)?)
            .no_proxy();
        let builder =
            proxies(&transport.environment)?.into_iter().fold(builder, |builder, proxy| builder.proxy(proxy));
        let client = builder.build().map_err(|error| Error::Client(root_cause(&error)))?;
        Ok(Self { client, resolver, transport })
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Sends one request, and follows no redirect.
    pub fn send(&self, request: RequestBuilder, url: &Url) -> Result<Response> {
        request.send().map_err(|error| self.failure(url, &error, error.is_timeout()))
    }

    /// Follows redirects. `authorization` goes only to the scheme, host and port of `first`.
    pub fn get(
        &self,
        first: &Url,
        headers: &HeaderMap,
        authorization: Option<&HeaderValue>,
    ) -> Result<Response> {
        self.get_if(first, headers, authorization, |_| Ok(()))
    }

    /// Asks `guard` before each request, and dials only the addresses that it saw.
    pub fn get_guarded(&self, first: &Url, guard: Guard<'_>) -> Result<Response> {
        let has_proxy = self.transport.environment.proxy_setting("HTTPS_PROXY").is_some();
        let patience = if has_proxy { PATIENCE_BEHIND_PROXY } else { self.transport.timeout };
        self.get_if(first, &HeaderMap::new(), None, |url| {
            let name = url.host_str().unwrap_or_default();
            let addresses = match name.trim_matches(['[', ']']).parse() {
                Ok(address) => vec![address],
                Err(_) => {
                    self.resolver.pin(name, patience).map_err(|error| Error::Client(error.to_string()))?
                }
            };
            guard(name, url.port_or_known_default().unwrap_or_default(), &addresses).map_err(Error::Refused)
        })
    }

    fn get_if(
        &self,
        first: &Url,
        headers: &HeaderMap,
        authorization: Option<&HeaderValue>,
        admit: impl Fn(&Url) -> Result<()>,
    ) -> Result<Response> {
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            admit(&url)?;
            let mut request = self.client.get(url.clone()).headers(headers.clone());
            if let Some(authorization) = authorization.filter(|_| url.origin() == first.origin()) {
                request = request.header(AUTHORIZATION, authorization);
            }
            let response = self.send(request, &url)?;
            match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
                Some(location) => url = self.follow(&url, &String::from_utf8_lossy(location.as_bytes()))?,
                None => return Ok(response),
            }
        }
        Err(Error::Protocol { host: host(first), what: "redirects without end".into() })
    }

    /// Resolves an address that the server at `from` named. TLS is never left for plain HTTP.
    pub fn follow(&self, from: &Url, target: &str) -> Result<Url> {
        let url = from.join(target).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::Protocol { host: host(from), what: "points to an invalid URL".into() })?;
        let may_be_plain = from.scheme() == "http" && self.transport.allows_plain_http(&host(&url));
        if url.scheme() == "http" && !may_be_plain {
            return Err(Error::Insecure { host: host(from), target: host(&url) });
        }
        Ok(url)
    }

    pub fn read(&self, response: Response, what: &'static str, limit: u64) -> Result<Vec<u8>> {
        if response.content_length().is_some_and(|stated| stated > limit) {
            return Err(Error::TooLarge { what, limit });
        }
        let (url, mut body) = (response.url().clone(), Vec::new());
        let count =
            response.take(limit + 1).read_to_end(&mut body).map_err(|error| self.broken(&url, &error))?;
        if count as u64 > limit { Err(Error::TooLarge { what, limit }) } else { Ok(body) }
    }

    /// The error for a failed status, with the registry's own explanation if it gave one.
    pub fn refusal(&self, response: Response) -> Error {
        let (host, status) = (host(response.url()), response.status());
        let body = self.read(response, "error", MAX_ERROR_BODY).unwrap_or_default();
        let json: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let message = json["errors"][0]["message"].as_str().map(lbox_base::text::one_line);
        Error::Status {
            host,
            status,
            detail: message.map(|text| format!(": {text:.300}")).unwrap_or_default(),
        }
    }

    /// The error for a body that stopped coming.
    pub fn broken(&self, url: &Url, error: &io::Error) -> Error {
        let inner = error.get_ref().and_then(|inner| inner.downcast_ref::<reqwest::Error>());
        self.failure(url, error, inner.is_some_and(reqwest::Error::is_timeout))
    }

    fn failure(&self, url: &Url, error: &dyn std::error::Error, timed_out: bool) -> Error {
        let (host, cause) = (host(url), root_cause(error));
        if timed_out {
            Error::Stalled { host, seconds: self.transport.timeout.as_secs() }
        } else if let Some(cause) = cause.strip_prefix("invalid peer certificate: ") {
            Error::Certificate { host, cause: cause.to_owned() }
        } else {
            Error::Connection { host, cause }
        }
    }
}

/// Messages name only the host, because the URLs of blobs and tokens can hold secrets.
pub fn host(url: &Url) -> String {
    let name = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| name.to_owned(), |port| format!("{name}:{port}"))
}

fn root_cause(error: &dyn std::error::Error) -> String {
    let last = std::iter::successors(error.source(), |source| source.source()).last();
    last.map_or_else(|| error.to_string(), ToString::to_string)
}

/// A host without any CA can still pull over plain HTTP, so an empty store is not an error here.
fn tls(environment: &Environment) -> Result<rustls::ClientConfig> {
    let found = match (environment.path("SSL_CERT_FILE"), environment.path("SSL_CERT_DIR")) {
        (Some(file), None) => rustls_native_certs::load_certs_from_paths(Some(&file), None),
        _ => rustls_native_certs::load_native_certs(),
    };
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is small and quick to build")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = rustls::ClientConfig::builder_with_provider(Arc::new(provider));
    let builder =
        builder.with_safe_default_protocol_versions().map_err(|error| Error::Client(error.to_string()))?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

fn proxies(environment: &Environment) -> Result<Vec<Proxy>> {
    let direct = environment.proxy_setting("NO_PROXY").unwrap_or_default();
    if direct.trim() == "*" {
        return Ok(Vec::new());
    }
    let direct = NoProxy::from_string(format!("localhost,127.0.0.0/8,::1,{direct}").trim_end_matches(','));
    let https = environment.proxy_setting("HTTPS_PROXY").map(Proxy::https);
    let http = environment.proxy_setting("HTTP_PROXY").map(Proxy::http);
    let invalid = |_| Error::Client("the proxy's address is not a URL".into());
    https.into_iter().chain(http).map(|proxy| Ok(proxy.map_err(invalid)?.no_proxy(direct.clone()))).collect()
}
