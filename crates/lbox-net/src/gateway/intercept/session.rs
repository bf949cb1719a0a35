//! One client's connection and its server's. Both speak the same HTTP, and they end together.

use std::cell::Cell;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::client::conn as client;
use hyper::server::conn as server;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::DuplexStream;
use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::timeout;

use super::Keeper;
use super::exchange::Exchange;
use super::site::Site;
use super::tls::HTTP2;
use crate::gateway::Gateway;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEAD: u32 = 256 << 10;
/// HTTP/2's default, which is plenty for a client on this machine. With hyper's 1 MiB, uploads from
/// libcurl 7.88 now and then arrived damaged.
const UPLOAD_WINDOW: u32 = 65_535;

/// Sends requests to a server whose certificate was verified.
pub enum Upstream {
    Http1(Mutex<client::http1::SendRequest<Incoming>>),
    Http2(client::http2::SendRequest<Incoming>),
}

impl Upstream {
    pub async fn send(&self, request: Request<Incoming>) -> hyper::Result<Response<Incoming>> {
        match self {
            Self::Http1(sender) => {
                let mut sender = sender.lock().await;
                sender.ready().await?;
                sender.send_request(request).await
            }
            Self::Http2(sender) => sender.clone().send_request(request).await,
        }
    }
}

#[derive(Clone)]
struct ThisThread;

impl<F: Future + 'static> hyper::rt::Executor<F> for ThisThread {
    fn execute(&self, work: F) {
        spawn_local(work);
    }
}

pub struct Session {
    pub gateway: Rc<Gateway>,
    pub keeper: Rc<Keeper>,
    pub site: Site,
    /// What the client offered.
    pub protocols: Vec<Vec<u8>>,
    /// Whether the server's connection failed, which TLS cannot tell from a close.
    pub was_reset: Rc<Cell<bool>>,
}

struct Connected {
    upstream: Upstream,
    protocol: Option<Vec<u8>>,
    /// Ends when the server's connection does.
    task: JoinHandle<hyper::Result<()>>,
}

impl Session {
    pub async fn run(self, client: DuplexStream, server: DuplexStream) -> io::Result<()> {
        let connected = timeout(HANDSHAKE_TIMEOUT, self.connect(server)).await;
        let (upstream, protocols, task) = match connected.unwrap_or_else(|late| Err(late.into())) {
            Ok(Connected { upstream, protocol, task }) => {
                (Ok(upstream), Vec::from_iter(protocol), Some(task))
            }
            // The client is let in all the same, to be told why.
            Err(error) => (Err(error), self.protocols, None),
        };
        let Self { gateway, keeper, site, was_reset, .. } = self;
        let accepted = timeout(HANDSHAKE_TIMEOUT, keeper.tls.accept(&site.host, protocols, client)).await?;
        let client = accepted.inspect_err(|error| {
            gateway.log.note(&format!(
                "a program broke off TLS with {site} ({error}); it must trust the CAs in $SSL_CERT_FILE"
            ));
        })?;
        let is_http2 = client.get_ref().1.alpn_protocol() == Some(HTTP2);
        let exchange = Rc::new(Exchange { gateway, site, upstream, was_reset, is_switching: false.into() });
        let service = hyper::service::service_fn(|request| exchange.clone().respond(request));
        let served = if is_http2 {
            let mut builder = server::http2::Builder::new(ThisThread);
            builder.auto_date_header(false).max_header_list_size(MAX_HEAD);
            builder.initial_stream_window_size(UPLOAD_WINDOW);
            let connection = builder.serve_connection(TokioIo::new(client), service);
            serve(connection, task, |connection| connection.graceful_shutdown()).await
        } else {
            let mut builder = server::http1::Builder::new();
            builder.auto_date_header(false).preserve_header_case(true);
            let connection = builder.serve_connection(TokioIo::new(client), service).with_upgrades();
            serve(connection, task, |connection| {
                if !exchange.is_switching.get() {
                    connection.graceful_shutdown();
                }
            })
            .await
        };
        served.map_err(io::Error::other)
    }

    async fn connect(&self, server: DuplexStream) -> io::Result<Connected> {
        let server = self.keeper.tls.connect(&self.site.host, self.protocols.clone(), server).await?;
        let protocol = server.get_ref().1.alpn_protocol().map(Vec::from);
        let server = TokioIo::new(server);
        let (upstream, task) = if protocol.as_deref() == Some(HTTP2) {
            let mut builder = client::http2::Builder::new(ThisThread);
            builder.max_header_list_size(MAX_HEAD);
            let (sender, connection) = builder.handshake(server).await.map_err(io::Error::other)?;
            (Upstream::Http2(sender), spawn_local(connection))
        } else {
            let mut builder = client::http1::Builder::new();
            builder.preserve_header_case(true);
            let (sender, connection) = builder.handshake(server).await.map_err(io::Error::other)?;
            (Upstream::Http1(sender.into()), spawn_local(connection.with_upgrades()))
        };
        Ok(Connected { upstream, protocol, task })
    }
}

/// Once the server has gone, the client gets the replies that are under way, and must then connect anew.
async fn serve<C: Future>(
    connection: C,
    server: Option<JoinHandle<hyper::Result<()>>>,
    wind_down: impl FnOnce(Pin<&mut C>),
) -> C::Output {
    let mut connection = pin!(connection);
    if let Some(server) = server {
        tokio::select! {
            biased;
            outcome = &mut connection => return outcome,
            _ = server => wind_down(connection.as_mut()),
        }
    }
    connection.await
}
