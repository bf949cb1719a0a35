//! Looks names up in `/etc/hosts` and DNS, since static glibc crashes in `getaddrinfo`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, OnceLock};

use hickory_resolver::TokioResolver;
use hickory_resolver::config::{LookupIpStrategy, ResolverConfig};
use hickory_resolver::net::NetError;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::source::is_loopback;

/// Set up at the first lookup, inside the client's runtime.
#[derive(Default)]
pub struct Resolver(Arc<OnceLock<Result<TokioResolver, NetError>>>);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = Arc::clone(&self.0);
        Box::pin(async move {
            // These names may use plain HTTP, so no DNS server gets a say in them.
            let addresses: Vec<IpAddr> = if is_loopback(name.as_str()) {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            } else {
                resolver.get_or_init(system).clone()?.lookup_ip(name.as_str()).await?.iter().collect()
            };
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

/// Without a usable `resolv.conf`, only `/etc/hosts` answers: no public server is asked instead.
fn system() -> Result<TokioResolver, NetError> {
    let mut builder = TokioResolver::builder_tokio().unwrap_or_else(|_| {
        TokioResolver::builder_with_config(ResolverConfig::from_name_servers(Vec::new()), Default::default())
    });
    builder.options_mut().ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
    builder.build()
}
