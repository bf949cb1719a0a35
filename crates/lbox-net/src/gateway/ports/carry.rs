//! One connection from the host to a forwarded port.

use std::io::{self, ErrorKind};
use std::rc::Rc;

use tokio::net::TcpStream;

use super::watch;
use crate::gateway::relay::relay;
use crate::gateway::stream::Stream;
use crate::gateway::{BoxAddress, Gateway, Neighbour, door, http};
use crate::port_name;

pub async fn carry(
    gateway: &Rc<Gateway>,
    client: TcpStream,
    service: Option<&str>,
    box_port: u16,
) -> io::Result<()> {
    let client = Stream::tcp(client)?;
    let server = match service.and_then(|service| gateway.neighbour(service)) {
        Some(neighbour) => connect_to_neighbour(neighbour, box_port).await,
        None => connect(gateway, box_port).await,
    };
    let server = server.inspect_err(|error| {
        gateway.log.note(&format!("cannot reach port {} in the box: {error}", port_name(service, box_port)))
    })?;
    relay(&client, &server, screened_opening(&client)).await;
    Ok(())
}

/// Tries the box's `localhost`, and then whichever other address has a listener now.
async fn connect(gateway: &Rc<Gateway>, box_port: u16) -> io::Result<Stream> {
    let error = match Stream::into_box(&gateway.dial, BoxAddress::Port(box_port)).await {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => error,
        outcome => return outcome,
    };
    // Outside mode `open`, the last look may be long ago.
    watch::look(gateway).await;
    let listener = gateway.ports.borrow().listening.get(&box_port).map(|listener| listener.address);
    let address = listener.filter(|at| !watch::is_usual(at.ip())).ok_or(error)?;
    Stream::into_box(&gateway.dial, BoxAddress::At(address)).await
}

/// Tries the service's `localhost`, and then the address that its host name stands for.
async fn connect_to_neighbour(Neighbour { station, dial }: &Neighbour, port: u16) -> io::Result<Stream> {
    match Stream::into_box(dial, BoxAddress::Port(port)).await {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
            Stream::into_box(dial, BoxAddress::At((station.own_address(), port).into())).await
        }
        outcome => outcome,
    }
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
