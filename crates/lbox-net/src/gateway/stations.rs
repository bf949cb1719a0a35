//! The network namespaces that one gateway serves.

use std::io;
use std::rc::Rc;

use tokio::task::spawn_local;

use super::{BoxDialer, Gateway, dns, outbound, udp};
use crate::Sockets;
use crate::link::{Datagrams, Station};

/// The default is a box without Compose.
#[derive(Default)]
#[expect(missing_debug_implementations, reason = "it holds closures")]
pub struct Stations {
    /// The dev container's.
    pub own: Station,
    pub others: Vec<(Neighbour, Sockets)>,
}

/// A station other than the dev container's.
#[expect(missing_debug_implementations, reason = "it holds a closure")]
pub struct Neighbour {
    pub station: Station,
    pub dial: BoxDialer,
}

/// Takes a station's queries, datagrams and connections from now on.
pub(super) fn serve(gateway: &Rc<Gateway>, station: &Station, sockets: Sockets) -> io::Result<()> {
    sockets.tcp.set_nonblocking(true)?;
    sockets.dns.set_nonblocking(true)?;
    let station = Rc::new(station.clone());
    spawn_local(dns::serve_udp(gateway.clone(), station.clone(), sockets.dns.try_into()?));
    if !station.is_closed {
        spawn_local(udp::serve(gateway.clone(), station.clone(), Datagrams::new(sockets.raw)?));
    }
    spawn_local(outbound::serve(gateway.clone(), station, sockets.tcp.try_into()?));
    Ok(())
}

impl Gateway {
    pub(super) fn neighbour(&self, service: &str) -> Option<&Neighbour> {
        self.neighbours.iter().find(|it| it.station.services.iter().any(|name| name == service))
    }

    /// The one name that a service's ports go by: its station's first, or none in the dev container's.
    pub(super) fn port_owner(&self, service: Option<String>) -> Result<Option<String>, UnknownService> {
        let Some(name) = service.filter(|name| !self.own.services.contains(name)) else { return Ok(None) };
        let owner = self.neighbour(&name).map(|it| it.station.services.first().cloned());
        owner.ok_or(UnknownService(name))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the box runs no service {0:?}")]
pub struct UnknownService(String);

impl lbox_base::Hinted for UnknownService {
    fn hint(&self) -> Option<String> {
        Some("name a Compose service that runs, as in db:5432; `lbox ls --service` shows them".into())
    }
}
