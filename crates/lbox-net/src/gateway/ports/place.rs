//! Finds a forwarded port its place on the host.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use crate::forward::NEEDS_ROOT;
use crate::gateway::listen::{Mark, Port};

const FIRST_UNPRIVILEGED: u16 = 1024;

/// Takes the port, or one that is easy to remember instead: 3001 for 3000, 8080 for 80. Gives the
/// reason for a move. `reserved` tells why a port must be left alone, if it must.
pub fn bind(
    wanted: SocketAddr,
    required: bool,
    mark: Mark,
    reserved: impl Fn(u16) -> Option<&'static str>,
) -> io::Result<(Port, Option<String>)> {
    let on = |port| Port::bind(SocketAddr::new(wanted.ip(), port), mark);
    let port = wanted.port();
    let why = match reserved(port) {
        Some(why) if required => return Err(io::Error::new(ErrorKind::AddrInUse, format!("it {why}"))),
        Some(why) => why,
        None => match on(port) {
            Err(error) if !required && error.kind() == ErrorKind::AddrInUse => "is in use",
            Err(error) if !required && error.kind() == ErrorKind::PermissionDenied => NEEDS_ROOT,
            outcome => return outcome.map(|port| (port, None)),
        },
    };
    let first = if port < FIRST_UNPRIVILEGED { port + 8000 } else { port.saturating_add(1) };
    let mut nearby = (first..=first.saturating_add(20)).filter(|port| reserved(*port).is_none());
    let found = nearby.find_map(|port| on(port).ok());
    Ok((found.map_or_else(|| on(0), Ok)?, Some(format!("port {port} {why} on the host"))))
}
