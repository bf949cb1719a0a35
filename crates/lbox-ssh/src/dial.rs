//! `ssh -L` and `ssh -D`: connections made from inside the box, so under its network policy.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use hickory_resolver::TokioResolver;
use tokio::net::TcpStream;

pub async fn tcp(host: String, port: u32) -> io::Result<TcpStream> {
    let port = u16::try_from(port).map_err(io::Error::other)?;
    let addresses: Vec<_> = resolve(&host).await?.into_iter().map(|ip| SocketAddr::new(ip, port)).collect();
    let socket = TcpStream::connect(&addresses[..]).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

/// By the box's `/etc/hosts` and `/etc/resolv.conf`. A static binary cannot use the C library for this.
async fn resolve(host: &str) -> io::Result<Vec<IpAddr>> {
    if let Ok(address) = host.parse() {
        return Ok(vec![address]);
    }
    if host.eq_ignore_ascii_case("localhost") {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    let resolver =
        TokioResolver::builder_tokio().and_then(|builder| builder.build()).map_err(io::Error::other)?;
    Ok(resolver.lookup_ip(host).await.map_err(io::Error::other)?.iter().collect())
}
