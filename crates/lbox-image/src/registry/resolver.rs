//! Looks names up in `/etc/hosts` and DNS, since static glibc crashes in `getaddrinfo`.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use hickory_resolver::TokioResolver;
use hickory_resolver::config::{LookupIpStrategy, ResolverConfig};
use hickory_resolver::net::NetError;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::time::timeout;

use crate::source::is_loopback;

#[derive(Default)]
pub struct Resolver {
    /// Set up at the first lookup, inside the client's runtime.
    system: Arc<System>,
    pinned: Mutex<BTreeMap<String, Vec<IpAddr>>>,
}

type System = OnceLock<Result<TokioResolver, NetError>>;

impl Resolver {
    /// Looks `name` up, and gives the client no other answer afterwards. It is empty if there was none in time.
    pub fn pin(&self, name: &str, patience: Duration) -> io::Result<Vec<IpAddr>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let found = runtime.block_on(async { timeout(patience, look_up(&System::new(), name)).await });
        let addresses = found.ok().and_then(Result::ok).unwrap_or_default();
        self.pinned.lock().unwrap_or_else(PoisonError::into_inner).insert(name.into(), addresses.clone());
        Ok(addresses)
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = Arc::clone(&self.system);
        let pinned = self.pinned.lock().unwrap_or_else(PoisonError::into_inner).get(name.as_str()).cloned();
        Box::pin(async move {
            let addresses = match pinned {
                Some(none) if none.is_empty() => return Err("no address was found for the name".into()),
                Some(addresses) => addresses,
                None => look_up(&resolver, name.as_str()).await?,
            };
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

async fn look_up(resolver: &System, name: &str) -> Result<Vec<IpAddr>, NetError> {
    // These names may use plain HTTP, so no DNS server gets a say in them.
    if is_loopback(name) {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    Ok(resolver.get_or_init(system).clone()?.lookup_ip(name).await?.iter().collect())
}

/// Without a usable `resolv.conf`, only `/etc/hosts` answers: no public server is asked instead.
fn system() -> Result<TokioResolver, NetError> {
    let mut builder = TokioResolver::builder_tokio().unwrap_or_else(|_| {
        TokioResolver::builder_with_config(ResolverConfig::from_name_servers(Vec::new()), Default::default())
    });
    builder.options_mut().ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
    builder.build()
}
