//! Connections that the box opens.

use std::io;
use std::net::{SocketAddr, SocketAddrV4};
use std::rc::Rc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::proxy::Proxy;
use super::relay::relay;
use super::route::{NoRoute, Route};
use super::stream::Stream;
use super::{Gateway, dns, http, listen};
use crate::Mode;
use crate::link::{DNS_PORT, GATEWAY_ADDRESS, Station};

const MAX_CONNECTIONS: usize = 4096;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn serve(gateway: Rc<Gateway>, station: Rc<Station>, listener: TcpListener) {
    listen::accept_each(listener, MAX_CONNECTIONS, move |client| {
        handle(gateway.clone(), station.clone(), client)
    })
    .await;
}

async fn handle(gateway: Rc<Gateway>, station: Rc<Station>, client: TcpStream) -> io::Result<()> {
    if station.is_closed {
        return dns::serve_tcp(&gateway, &station, client).await;
    }
    let dialled = rustix::net::sockopt::ip_original_dst(&client)?;
    if dialled == SocketAddrV4::new(GATEWAY_ADDRESS, DNS_PORT) {
        return dns::serve_tcp(&gateway, &station, client).await;
    }
    let client = Stream::tcp(client)?;
    // Boxed, so that an open connection does not keep the memory that opening it took.
    match Box::pin(open(&gateway, dialled)).await {
        Ok(server) => {
            let mut policy = gateway.policy.subscribe();
            tokio::select! {
                biased;
                _ = policy.wait_for(|policy| policy.mode == Mode::None) => {}
                () = relay(&client, &server, async { Ok(Vec::new()) }) => {}
            }
        }
        Err(NoRoute::Refused(refusal)) => {
            gateway.log.refused(&refusal);
            http::explain(&client, &format!("lbox {refusal}")).await?;
        }
        Err(NoRoute::Failed(why)) => {
            gateway.log.note(&format!("cannot reach {}: {why}", gateway.describe(dialled)));
        }
    }
    Ok(())
}

async fn open(gateway: &Gateway, dialled: SocketAddrV4) -> Result<Stream, NoRoute> {
    let server = match gateway.route(dialled).await? {
        Route::Direct(addresses) => dial(addresses).await,
        Route::Proxy(proxy, target) => through(gateway, proxy, &target)
            .await
            .map_err(|error| io::Error::other(format!("the host's proxy failed: {error}"))),
    };
    server.and_then(Stream::tcp).map_err(|error| NoRoute::Failed(error.to_string()))
}

async fn through(gateway: &Gateway, proxy: &Proxy, target: &str) -> io::Result<TcpStream> {
    let addresses = proxy.addresses(&gateway.resolver).await.map_err(io::Error::other)?;
    let mut stream = dial(addresses.into_iter().map(|address| (address, proxy.port).into())).await?;
    timeout(CONNECT_TIMEOUT, proxy.tunnel(&mut stream, target)).await??;
    Ok(stream)
}

async fn dial(addresses: impl IntoIterator<Item = SocketAddr>) -> io::Result<TcpStream> {
    let mut first_error = None;
    for address in addresses {
        match timeout(CONNECT_TIMEOUT, TcpStream::connect(address))
            .await
            .unwrap_or_else(|late| Err(late.into()))
        {
            Ok(stream) => return Ok(stream),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or_else(|| io::Error::other("the host cannot resolve it")))
}
