//! The process at which all of a box's traffic ends.
//!
//! One thread runs everything, so state is shared with `Rc` and no borrow is held across an `await`.
//!
//! A connection from the box is taken by `outbound`, and passes these in turn:
//!
//! | Module | Its part |
//! |---|---|
//! | `target` | Traces the dialled address back to the names that `dns` gave it for |
//! | `admit` | Asks the policy, and perhaps the user |
//! | `route` | Chooses between the host's proxy and a direct connection |
//! | `guard` | Relays, judges the hosts that the client names, and cuts it if the policy changes |
//! | `intercept` | Opens the TLS, if it leads to a secret's host |
//!
//! `udp` does the like for datagrams. `ports` and `door` lead from the host into the box, and `commands`
//! serves the control socket.

mod admit;
mod ask;
mod commands;
mod dns;
mod door;
mod explain;
mod guard;
mod http;
pub(crate) mod intercept;
pub(crate) mod interfaces;
mod listen;
mod log;
mod names;
mod outbound;
mod ports;
mod proxy;
mod record;
mod relay;
mod resolver;
mod route;
mod stations;
mod stream;
mod target;
mod udp;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use lbox_base::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};
use tokio::task::{LocalSet, spawn_local};

pub use self::proxy::PROXY_VARIABLES;
pub use self::stations::{Neighbour, Stations};
use crate::link::Station;
use crate::{Announcement, Policy, Sockets};

/// Something that listens inside the box.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum BoxAddress {
    /// On the box's loopback.
    Port(u16),
    At(SocketAddr),
    Socket(String),
}

/// Connects inside the box. It may block, and what it returns is not trusted.
pub type BoxDialer = Arc<dyn Fn(&BoxAddress) -> io::Result<OwnedFd> + Send + Sync>;

/// Gives the command line behind each socket's inode. It may block, and is not trusted either.
pub type CommandFinder = Arc<dyn Fn(&[u32]) -> io::Result<Vec<Option<String>>> + Send + Sync>;

/// What other processes do for the gateway.
#[expect(missing_debug_implementations, reason = "it holds closures")]
pub struct Peers {
    pub dial: BoxDialer,
    pub commands: CommandFinder,
    /// It must not block.
    pub announce: Box<dyn Fn(Announcement) + Send>,
    /// Whether anyone hears an [`Announcement::Ask`]. In a build, nobody does.
    pub can_ask: bool,
    pub stations: Stations,
    /// Leads to [`lbox_audit::serve_gateway`].
    pub record: Option<UnixStream>,
}

/// Where the gateway learns how the host reaches the network.
#[derive(Debug, Clone)]
pub struct HostSettings {
    pub resolv_conf: PathBuf,
    pub hosts: PathBuf,
    /// Those of [`PROXY_VARIABLES`] that are set.
    pub variables: BTreeMap<String, String>,
}

impl HostSettings {
    pub fn system() -> Self {
        let variable = |name: &&str| Some((name.to_string(), std::env::var(name).ok()?));
        Self {
            resolv_conf: "/etc/resolv.conf".into(),
            hosts: "/etc/hosts".into(),
            variables: PROXY_VARIABLES.iter().filter_map(variable).collect(),
        }
    }
}

struct Gateway {
    policy: watch::Sender<Policy>,
    secrets: RefCell<Option<Rc<intercept::Keeper>>>,
    names: RefCell<names::Names>,
    asks: ask::Asks,
    resolver: resolver::Resolver,
    interfaces: RefCell<interfaces::Interfaces>,
    proxies: proxy::Proxies,
    ports: RefCell<ports::Ports>,
    watcher: Mutex<ports::watch::Watcher>,
    door: RefCell<Option<Rc<door::Door>>>,
    dial: BoxDialer,
    commands: CommandFinder,
    announce: Box<dyn Fn(Announcement) + Send>,
    own: Station,
    neighbours: Vec<Neighbour>,
    recorder: Rc<record::Recorder>,
    log: log::Log,
    /// Apart, so that news of ports cannot crowd out refusals.
    port_log: log::Log,
}

/// Serves the box until the process is ended. It returns only if it cannot start.
pub fn run(
    sockets: Sockets,
    control: UnixListener,
    policy: Policy,
    peers: Peers,
    log: impl Fn(&str) + 'static,
) -> Result<Infallible> {
    run_with(HostSettings::system(), sockets, control, policy, peers, log)
}

/// Like [`run`], with other files and variables than the system's.
pub fn run_with(
    host: HostSettings,
    sockets: Sockets,
    control: UnixListener,
    policy: Policy,
    Peers { dial, commands, announce, can_ask, stations, record }: Peers,
    log: impl Fn(&str) + 'static,
) -> Result<Infallible> {
    let start = || {
        raise_descriptor_limit();
        let (neighbours, their_sockets): (_, Vec<_>) = stations.others.into_iter().unzip();
        let log = Rc::new(log);
        let port_log = log.clone();
        let gateway = Rc::new(Gateway {
            policy: watch::Sender::new(policy),
            secrets: RefCell::default(),
            names: RefCell::default(),
            asks: ask::Asks::new(can_ask),
            resolver: resolver::Resolver::new(host.resolv_conf, host.hosts),
            interfaces: RefCell::new(interfaces::Interfaces::watch()?),
            proxies: proxy::Proxies::new(&host.variables),
            ports: RefCell::default(),
            watcher: Mutex::new(ports::watch::Watcher::new(sockets.listeners.try_clone()?)),
            door: RefCell::default(),
            dial,
            commands,
            announce,
            own: stations.own,
            neighbours,
            recorder: Rc::default(),
            log: log::Log::new(move |line| log(line)),
            port_log: log::Log::new(move |line| port_log(line)),
        });
        let runtime =
            tokio::runtime::Builder::new_current_thread().max_blocking_threads(16).enable_all().build()?;
        let tasks = LocalSet::new();
        tasks.spawn_local(record::serve(gateway.clone(), record));
        tasks.block_on(&runtime, serve(gateway, sockets, their_sockets, control))
    };
    start().context("cannot start the gateway")
}

async fn serve(
    gateway: Rc<Gateway>,
    own: Sockets,
    others: Vec<Sockets>,
    control: UnixListener,
) -> io::Result<Infallible> {
    control.set_nonblocking(true)?;
    stations::serve(&gateway, &gateway.own, own)?;
    for (neighbour, sockets) in gateway.neighbours.iter().zip(others) {
        stations::serve(&gateway, &neighbour.station, sockets)?;
    }
    spawn_local(ports::watch::keep_looking(gateway.clone()));
    Ok(commands::serve(gateway, control.try_into()?).await)
}

/// Each connection takes two descriptors. Under a low limit, connections wait their turn.
fn raise_descriptor_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}
