//! Connections that the box opens.

use std::io;
use std::net::{SocketAddr, SocketAddrV4};
use std::rc::Rc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::guard::Guard;
use super::proxy::Proxy;
use super::route::{NoRoute, Route};
use super::stream::Stream;
use super::target::Target;
use super::{Gateway, dns, http, intercept, listen};
use crate::Refusal;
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
    // From before the first check, so that no change of policy goes unnoticed.
    let changes = gateway.policy.subscribe();
    let note = |refusal: &Refusal| {
        gateway.log.refused(refusal);
        gateway.record_refusal(&station, refusal);
    };
    // Boxed, so that an open connection does not keep the memory that opening it took.
    match Box::pin(open(&gateway, dialled)).await {
        Ok((server, target)) => {
            let _meter = gateway.meter(&station, &target.described, client.counts.clone());
            let guard = Guard::new(&gateway, target);
            let relayed = tokio::select! {
                biased;
                refusal = guard.revoked(changes) => {
                    note(&refusal);
                    return Ok(());
                }
                relayed = intercept::carry(&gateway, &guard, dialled, &client, &server) => relayed,
            };
            if let Err(stopped) = relayed {
                let (refusal, withheld) = *stopped;
                drop(server);
                note(&refusal);
                Box::pin(http::explain_after(&client, &withheld, &format!("lbox {refusal}"))).await?;
            }
        }
        Err(NoRoute::Refused(refusal)) => {
            note(&refusal);
            http::explain(&client, &format!("lbox {refusal}")).await?;
        }
        Err(NoRoute::Failed(why)) => {
            gateway.log.note(&format!("cannot reach {}: {why}", gateway.describe(dialled)));
        }
    }
    Ok(())
}

async fn open(gateway: &Gateway, dialled: SocketAddrV4) -> Result<(Stream, Target), NoRoute> {
    let (route, mut target) = gateway.route(dialled).await?;
    let server = match route {
        Route::Direct(addresses) => dial(addresses).await.inspect(|server| {
            if let Ok(peer) = server.peer_addr() {
                target.addresses = vec![peer.ip()];
            }
        }),
        Route::Proxy(proxy, place) => through(gateway, proxy, &place)
            .await
            .map_err(|error| io::Error::other(format!("the host's proxy failed: {error}"))),
    };
    Ok((server.and_then(Stream::tcp).map_err(|error| NoRoute::Failed(error.to_string()))?, target))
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
