//! The real link and gateway, between network namespaces that each test makes. This needs root.
//!
//! A test's own thread plays the host, in a namespace that has only `lo` and in which every address
//! is local: whatever the gateway dials ends at a server of that test, or nowhere.

mod allowlist;
mod door;
mod names;
mod outbound;
mod ports;
mod proxy;
mod servers;
mod stations;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, SystemTime};

use hickory_resolver::proto::op::{Message, Query};
use hickory_resolver::proto::rr::{self, RecordType};
use nix::sched::{CloneFlags, unshare};
use tempfile::TempDir;

use crate::gateway::{self, HostSettings};
use crate::link::route::Routing;
use crate::link::{self, GATEWAY_ADDRESS};
use crate::{BoxAddress, BoxDialer, Client, Peers, Policy, Refusal};

/// Only a test that is failing waits this long.
const PATIENCE: Option<Duration> = Some(Duration::from_secs(20));
/// The box answers a request for this port with a file.
const NOT_A_SOCKET: u16 = 6666;

fn new_namespace() -> File {
    unshare(CloneFlags::CLONE_NEWNET).expect("these tests make network namespaces; run them as root");
    File::open("/proc/thread-self/ns/net").unwrap()
}

fn become_a_host() {
    new_namespace();
    let mut routing = Routing::open().unwrap();
    routing.bring_up("lo").unwrap();
    routing.make_every_address_local().unwrap();
}

struct TestBox {
    netns: Arc<File>,
    control: Client,
    log: Arc<Mutex<String>>,
    files: TempDir,
}

impl TestBox {
    /// A box on a host of its own.
    fn new() -> Self {
        become_a_host();
        Self::on_this_host(&[])
    }

    fn on_this_host(variables: &[(&str, &str)]) -> Self {
        Self::confined(variables, || ())
    }

    /// `confine` runs in the gateway's thread before it starts.
    fn confined(variables: &[(&str, &str)], confine: impl FnOnce() + Send + 'static) -> Self {
        let make = || {
            let netns = new_namespace();
            new_namespace();
            let sockets = Vec::<OwnedFd>::from(link::connect(netns.as_fd()).unwrap().sockets);
            (Arc::new(netns), sockets.try_into().unwrap())
        };
        let (netns, sockets) = thread::spawn(make).join().unwrap();
        let files = TempDir::new().unwrap();
        let host = HostSettings {
            resolv_conf: files.path().join("resolv.conf"),
            hosts: files.path().join("hosts"),
            variables: variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        };
        let listener = UnixListener::bind(files.path().join("control")).unwrap();
        let control = Client::new(UnixStream::connect(files.path().join("control")).unwrap());
        let (dial, log) = (dialer(netns.clone()), Arc::<Mutex<String>>::default());
        let lines = log.clone();
        let write = move |line: &str| lines.lock().unwrap().extend([line, "\n"]);
        thread::spawn(move || {
            confine();
            let peers = Peers {
                can_ask: true,
                dial,
                commands: Arc::new(|_| Ok(Vec::new())),
                announce: Box::new(drop),
                stations: Default::default(),
                record: None,
            };
            gateway::run_with(host, sockets, listener, Policy::default(), peers, write)
        });
        Self { netns, control, log, files }
    }

    /// A socket stays in the namespace in which it was made.
    fn inside<T>(&self, make: impl FnOnce() -> io::Result<T>) -> T {
        link::inside(self.netns.as_fd(), make).unwrap()
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.files.path().join(file), text).unwrap();
    }

    fn allow(&self, rules: &[&str]) {
        let allow = rules.iter().map(|rule| rule.parse().unwrap()).collect();
        self.control.set_policy(Policy { allow, ..Policy::default() }).unwrap();
    }

    fn ask(&self, name: &str, kind: RecordType) -> Message {
        let socket = self.inside(|| UdpSocket::bind("0.0.0.0:0"));
        socket.set_read_timeout(PATIENCE).unwrap();
        socket.send_to(&question(name, kind), (GATEWAY_ADDRESS, 53)).unwrap();
        let mut reply = [0; 512];
        let length = socket.recv(&mut reply).unwrap();
        Message::from_vec(&reply[..length]).unwrap()
    }

    fn resolve(&self, name: &str) -> Ipv4Addr {
        let reply = self.ask(name, RecordType::A);
        reply.answers.first().unwrap_or_else(|| panic!("{reply}")).data.to_string().parse().unwrap()
    }

    fn connect(&self, host: &str, port: u16) -> TcpStream {
        let address = host.parse().unwrap_or_else(|_| self.resolve(host));
        self.inside(|| connect((address, port)))
    }

    /// The whole reply to an HTTP request, or the name of the error.
    fn get(&self, host: &str, port: u16) -> String {
        let address = host.parse().unwrap_or_else(|_| self.resolve(host));
        self.inside(|| Ok(get((address, port), host)))
    }

    fn refusals(&self) -> Vec<Refusal> {
        self.control.refusals(SystemTime::UNIX_EPOCH).unwrap()
    }
}

fn dialer(netns: Arc<File>) -> BoxDialer {
    Arc::new(move |address| match address {
        BoxAddress::Port(NOT_A_SOCKET) => tempfile::tempfile().map(Into::into),
        BoxAddress::Port(port) => {
            link::inside(netns.as_fd(), || connect((Ipv4Addr::LOCALHOST, *port))).map(Into::into)
        }
        BoxAddress::At(address) => link::inside(netns.as_fd(), || connect(*address)).map(Into::into),
        BoxAddress::Socket(path) => UnixStream::connect(path).map(Into::into),
    })
}

fn question(name: &str, kind: RecordType) -> Vec<u8> {
    Message::query().add_query(Query::query(rr::Name::from_ascii(name).unwrap(), kind)).to_vec().unwrap()
}

fn connect(address: impl Into<SocketAddr>) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address.into())?;
    stream.set_read_timeout(PATIENCE)?;
    Ok(stream)
}

fn get(address: impl Into<SocketAddr>, host: &str) -> String {
    let exchange = |mut stream: TcpStream| {
        stream.write_all(format!("GET / HTTP/1.1\r\nHost: {host}\r\n\r\n").as_bytes())?;
        io::read_to_string(stream)
    };
    connect(address).and_then(exchange).unwrap_or_else(|error| format!("{:?}", error.kind()))
}

/// Reads the head of an HTTP message and no further.
fn head(stream: &mut impl Read) -> String {
    let (mut head, mut byte) = (String::new(), [0]);
    while !head.ends_with("\r\n\r\n") && stream.read_exact(&mut byte).is_ok() {
        head.push(byte[0].into());
    }
    head
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
