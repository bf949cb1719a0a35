//! Names as the host resolves them, following changes to its files.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use hickory_resolver::config::{LookupIpStrategy, ResolveHosts};
use hickory_resolver::net::NetError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::op::Query;
use hickory_resolver::proto::rr::{self, Record, RecordType};
use hickory_resolver::system_conf::parse_resolv_conf;
use hickory_resolver::{Hosts, TokioResolver};

use crate::Name;

/// Caching is for bursts of queries. Kept short, it cannot carry answers from one network to the next.
const CACHED_FOR: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unresolved {
    #[error("there is no such name")]
    NoSuchName,
    #[error("the name has no address")]
    NoRecords,
    #[error("the host's name servers do not answer")]
    Unanswered,
}

impl From<NetError> for Unresolved {
    fn from(error: NetError) -> Self {
        if error.is_nx_domain() {
            Self::NoSuchName
        } else if error.is_no_records_found() {
            Self::NoRecords
        } else {
            Self::Unanswered
        }
    }
}

/// Changes whenever a file is edited or replaced.
type Stamp = Option<(u64, u64, i64, i64)>;

pub struct Resolver {
    resolv_conf: PathBuf,
    hosts: PathBuf,
    loaded: RefCell<Option<Rc<Loaded>>>,
}

struct Loaded {
    stamps: [Stamp; 2],
    hosts: Hosts,
    upstream: TokioResolver,
}

impl Resolver {
    pub fn new(resolv_conf: PathBuf, hosts: PathBuf) -> Self {
        Self { resolv_conf, hosts, loaded: RefCell::default() }
    }

    /// A name's IPv4 addresses or, if it has none, its IPv6 ones. The list is never empty.
    pub async fn addresses(&self, name: &Name) -> Result<Vec<IpAddr>, Unresolved> {
        if name.is_within("localhost") {
            return Ok(vec![Ipv4Addr::LOCALHOST.into()]);
        }
        let (loaded, mut name) = (self.load()?, dns_name(name)?);
        let listed = |kind| loaded.hosts.lookup_static_host(&Query::query(name.clone(), kind));
        let found: Vec<_> = match listed(RecordType::A).or_else(|| listed(RecordType::AAAA)) {
            Some(lookup) => lookup.answers().iter().filter_map(|record| record.data.ip_addr()).collect(),
            None => {
                // The box knows nothing of the host's search domains, so they are applied here.
                name.set_fqdn(name.num_labels() > 1);
                loaded.upstream.lookup_ip(name).await?.iter().collect()
            }
        };
        if found.is_empty() { Err(Unresolved::NoRecords) } else { Ok(found) }
    }

    pub async fn records(&self, name: &Name, kind: RecordType) -> Result<Vec<Record>, Unresolved> {
        Ok(self.load()?.upstream.lookup(dns_name(name)?, kind).await?.answers().to_vec())
    }

    fn load(&self) -> Result<Rc<Loaded>, Unresolved> {
        let stamps = [stamp(&self.resolv_conf), stamp(&self.hosts)];
        let mut loaded = self.loaded.borrow_mut();
        if let Some(loaded) = loaded.as_ref().filter(|loaded| loaded.stamps == stamps) {
            return Ok(loaded.clone());
        }
        // As for the C library, a missing file lists no hosts and names a server on loopback.
        let mut hosts = Hosts::default();
        let _: io::Result<()> = File::open(&self.hosts).and_then(|file| hosts.read_hosts_conf(file));
        let (config, mut options) = parse_resolv_conf(fs::read(&self.resolv_conf).unwrap_or_default())
            .or_else(|_| parse_resolv_conf("nameserver 127.0.0.1"))?;
        options.use_hosts_file = ResolveHosts::Never;
        options.ip_strategy = LookupIpStrategy::Ipv4thenIpv6;
        options.cache_size = 256;
        options.max_active_requests = super::dns::MAX_QUERIES;
        options.positive_max_ttl = Some(CACHED_FOR);
        options.negative_max_ttl = Some(CACHED_FOR);
        let builder = TokioResolver::builder_with_config(config, TokioRuntimeProvider::default());
        let upstream = builder.with_options(options).build()?;
        Ok(loaded.insert(Rc::new(Loaded { stamps, hosts, upstream })).clone())
    }
}

fn stamp(path: &Path) -> Stamp {
    fs::metadata(path).ok().map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}

fn dns_name(name: &Name) -> Result<rr::Name, Unresolved> {
    rr::Name::from_labels(name.as_str().split('.').map(str::as_bytes)).map_err(|_| Unresolved::NoSuchName)
}
