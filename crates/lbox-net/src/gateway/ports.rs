//! Ports of the box, published on the host.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::rc::Rc;

use lbox_base::Hinted;
use tokio::net::TcpStream;

use super::listen::{Mark, Port};
use super::relay::relay;
use super::stream::Stream;
use super::{BoxAddress, Gateway, door, http};
use crate::{Forward, Forwarded};

const MAX_FORWARDS: usize = 1024;

/// Each published port, with the address that was asked for.
#[derive(Default)]
pub struct Ports(Vec<(SocketAddr, Forwarded)>);

#[derive(Debug, thiserror::Error)]
pub enum ForwardError {
    #[error("cannot forward port {box_port} to {wanted}")]
    Bind { box_port: u16, wanted: SocketAddr, source: io::Error },
    #[error("cannot forward more than {MAX_FORWARDS} ports")]
    TooMany,
}

impl Hinted for ForwardError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::TooMany => "list fewer in forwardPorts",
            Self::Bind { source, .. } => match source.kind() {
                ErrorKind::AddrInUse => {
                    "stop what listens there (`ss -ltnp` shows it), or choose another port"
                }
                ErrorKind::PermissionDenied => "choose a host port above 1023",
                _ => "choose an address that this host has",
            },
        };
        Some(hint.into())
    }
}

impl Ports {
    pub fn list(&self) -> Vec<Forwarded> {
        self.0.iter().map(|(_, forwarded)| forwarded.clone()).collect()
    }
}

pub fn forward(gateway: &Rc<Gateway>, forward: Forward) -> Result<Forwarded, ForwardError> {
    let Forward { box_port, host_address, host_port, required, label } = forward;
    let wanted = SocketAddr::new(host_address, host_port);
    let ports = &mut gateway.ports.borrow_mut().0;
    let earlier = ports.iter_mut().find(|(asked, earlier)| {
        (*asked, earlier.box_port) == (wanted, box_port) && !(required && earlier.moved.is_some())
    });
    if let Some((_, earlier)) = earlier {
        earlier.label = label;
        return Ok(earlier.clone());
    }
    if ports.len() == MAX_FORWARDS {
        return Err(ForwardError::TooMany);
    }
    let (port, moved) =
        bind(wanted, required).map_err(|source| ForwardError::Bind { box_port, wanted, source })?;
    let forwarded = Forwarded { box_port, address: port.address, label, moved };
    ports.push((wanted, forwarded.clone()));
    let gateway = gateway.clone();
    port.serve(move |client| handle(gateway.clone(), client, box_port));
    Ok(forwarded)
}

/// Takes the port or one that is easy to remember instead: 3001 for 3000, 8080 for 80.
fn bind(wanted: SocketAddr, required: bool) -> io::Result<(Port, Option<String>)> {
    let on = |port| Port::bind(SocketAddr::new(wanted.ip(), port), Mark::Forward);
    let port = wanted.port();
    let why = match on(port) {
        Err(error) if !required && error.kind() == ErrorKind::AddrInUse => "is in use",
        Err(error) if !required && error.kind() == ErrorKind::PermissionDenied => "needs root",
        outcome => return outcome.map(|port| (port, None)),
    };
    let first = if port < 1024 { port + 8000 } else { port.saturating_add(1) };
    let nearby = (first..=first.saturating_add(20)).find_map(|port| on(port).ok());
    Ok((nearby.map_or_else(|| on(0), Ok)?, Some(format!("port {port} {why} on the host"))))
}

async fn handle(gateway: Rc<Gateway>, client: TcpStream, box_port: u16) -> io::Result<()> {
    let client = Stream::tcp(client)?;
    let server = Stream::into_box(&gateway.dial, BoxAddress::Port(box_port)).await.inspect_err(|error| {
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
