//! The two TLS connections: to the real server, verified, and to the client, under the box's CA.

use std::io;
use std::sync::Arc;

use lbox_base::{Context, Result};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::{Accepted, Acceptor};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::io::DuplexStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

use super::Authority;
use crate::Host;

pub const HTTP2: &[u8] = b"h2";
const HTTP1: &[u8] = b"http/1.1";

/// What a client's first message asks for.
pub struct Hello {
    pub server_name: Option<String>,
    /// Those that the gateway speaks too.
    pub protocols: Vec<Vec<u8>>,
}

/// Reads a [`Hello`] that arrives in pieces.
#[derive(Default)]
pub struct HelloReader(Acceptor);

impl HelloReader {
    /// Fails if the client does not speak TLS, or if its hello is too long.
    pub fn push(&mut self, mut bytes: &[u8]) -> io::Result<Option<Hello>> {
        while self.0.read_tls(&mut bytes)? > 0 {
            if let Some(accepted) = self.0.accept().map_err(|(error, _)| io::Error::other(error))? {
                return Ok(Some(hello(&accepted)));
            }
        }
        Ok(None)
    }
}

fn hello(accepted: &Accepted) -> Hello {
    let hello = accepted.client_hello();
    let spoken = hello.alpn().into_iter().flatten().filter(|protocol| [HTTP2, HTTP1].contains(protocol));
    Hello { server_name: hello.server_name().map(Into::into), protocols: spoken.map(Into::into).collect() }
}

pub struct Tls {
    authority: Authority,
    verifying: ClientConfig,
}

impl Tls {
    pub fn new(authority: Authority, host_cas: &str) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(host_cas.as_bytes()).flatten());
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let verifying = builder.context("cannot set TLS up")?.with_root_certificates(roots);
        Ok(Self { authority, verifying: verifying.with_no_client_auth() })
    }

    pub async fn connect(
        &self,
        host: &Host,
        protocols: Vec<Vec<u8>>,
        server: DuplexStream,
    ) -> io::Result<client::TlsStream<DuplexStream>> {
        let name = ServerName::try_from(host.to_string()).map_err(io::Error::other)?;
        let mut config = self.verifying.clone();
        config.alpn_protocols = protocols;
        TlsConnector::from(Arc::new(config)).connect(name, server).await
    }

    pub async fn accept(
        &self,
        host: &Host,
        protocols: Vec<Vec<u8>>,
        client: DuplexStream,
    ) -> io::Result<server::TlsStream<DuplexStream>> {
        let (certificate, key) = self.authority.certify(&host.to_string()).map_err(io::Error::other)?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(vec![certificate], key))
            .map_err(io::Error::other)?;
        config.alpn_protocols = protocols;
        // The configuration serves one connection, so no session could be resumed.
        config.send_tls13_tickets = 0;
        TlsAcceptor::from(Arc::new(config)).accept(client).await
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is small and quick to build")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
