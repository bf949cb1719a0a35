//! One connection from the host to a forwarded port.

use std::io::{self, ErrorKind};

use tokio::net::TcpStream;

use crate::gateway::relay::relay;
use crate::gateway::stream::Stream;
use crate::gateway::{BoxAddress, Gateway, door, http};

pub async fn carry(gateway: &Gateway, client: TcpStream, box_port: u16) -> io::Result<()> {
    let client = Stream::tcp(client)?;
    let listener = gateway.ports.borrow().listening.get(&box_port).map(|listener| listener.address);
    let address = listener.filter(|at| !super::watch::is_usual(at.ip()));
    let address = address.map_or(BoxAddress::Port(box_port), BoxAddress::At);
    let server = Stream::into_box(&gateway.dial, address).await.inspect_err(|error| {
        gateway.log.note(&format!("cannot reach port {box_port} in the box: {error}"))
    })?;
    relay(&client, &server, screened_opening(&client)).await;
    Ok(())
}

/// Cookies ignore ports: a browser lured here under an editor's name would bring that editor's cookie.
/// Browsers keep a connection to one name, so the first request tells.
async fn screened_opening(client: &Stream) -> io::Result<Vec<u8>> {
    let (bytes, head) = http::opening(client).await?;
    if head.as_deref().and_then(http::host).is_some_and(door::is_editor_host) {
        http::forbid(client, "lbox: this name belongs to an editor; reach forwarded ports as localhost")
            .await?;
        return Err(ErrorKind::PermissionDenied.into());
    }
    Ok(bytes)
}
