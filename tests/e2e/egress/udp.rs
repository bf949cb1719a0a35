//! UDP that is granted, and the packets that must find no way out.

use std::net::UdpSocket;
use std::sync::{Arc, Mutex};

use crate::rig::*;

const OTHER_ADDRESS: &str = "203.0.113.11";

/// Sends back each datagram, and notes its length.
struct Echo(Arc<Mutex<Vec<usize>>>);

impl Echo {
    fn at(address: &str, port: u16) -> Self {
        let socket = UdpSocket::bind((address.parse::<std::net::IpAddr>().unwrap(), port)).unwrap();
        socket.set_read_timeout(Some(std::time::Duration::from_secs(1))).unwrap();
        let lengths = Arc::<Mutex<Vec<usize>>>::default();
        let noted = lengths.clone();
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while Arc::strong_count(&noted) > 1 {
                if let Ok((length, client)) = socket.recv_from(&mut buffer) {
                    noted.lock().unwrap().push(length);
                    socket.send_to(&buffer[..length], client).unwrap();
                }
            }
        });
        Self(lengths)
    }

    fn take(&self) -> Vec<usize> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// A connected socket hears only from the address and port that it sent to.
const CLIENT: &str = "
import errno, os, socket, sys
def to(host, port):
    s = socket.socket(socket.AF_INET6 if ':' in host else socket.AF_INET, socket.SOCK_DGRAM)
    s.settimeout(60)
    s.connect((host, port))
    return s
def echo(s, size=4):
    data = os.urandom(size)
    s.send(data)
    assert s.recv(1 << 16) == data
def outcome(work):
    try:
        work()
        return 'echoed'
    except OSError as error:
        return errno.errorcode[error.errno]
";

fn python(project: &Project, script: &str) -> Run {
    project.lbox(["exec", "--", "python3", "-uc", &format!("{CLIENT}{script}")])
}

#[track_caller]
fn outcomes(project: &Project, places: &[(&str, u16)]) -> String {
    let script = format!("print(*(outcome(lambda: echo(to(*place))) for place in {places:?}), end='')");
    python(project, &script).ok().stdout
}

/// The host's own programs include Python, and need no unpacking.
fn with_python<'a>(world: &'a World, mode: &str) -> Project<'a> {
    let project = world.project("app", json!({ "image": BUSYBOX, "capAdd": ["NET_RAW"] }));
    project.lbox(["up", "--image", "host", "--net", mode]).ok();
    project
}

#[test]
fn a_granted_port_carries_datagrams_until_it_is_denied() {
    let world = World::new();
    world.dns.add("time.test", PUBLIC_ADDRESS);
    let server = world.on_internet(|| Echo::at(PUBLIC_ADDRESS, 123));
    let project = with_python(&world, "open");
    assert_eq!(outcomes(&project, &[("time.test", 123)]), "ECONNREFUSED");
    project.lbox(["net", "allow", "time.test:123/udp", "time.test:124/udp"]).ok();

    python(&project, "s = to('time.test', 123)\nfor size in 0, 1472, 1473, 65507: echo(s, size)").ok();
    assert_eq!(server.take(), [0, 1472, 1473, 65507]);
    // UDP_SEGMENT, with which QUIC sends several datagrams in one call.
    let batch = "s = to('time.test', 123); s.setsockopt(17, 103, 500); s.send(bytes(1200))\n\
                 for _ in range(3): s.recv(2000)";
    python(&project, batch).ok();
    assert_eq!(server.take(), [500, 500, 200]);
    // Nothing listens there, which the server's own refusal tells.
    assert_eq!(outcomes(&project, &[("time.test", 124)]), "ECONNREFUSED");

    // More flows than are kept: the idle ones make room, and the busy one goes on.
    let crowd = "busy, idle = to('time.test', 123), []\n\
                 for _ in range(700): idle.append(to(*busy.getpeername())); echo(idle[-1]); echo(busy)";
    python(&project, crowd).ok();
    let table = project.command("cat").arg("/proc/net/udp").ok().stdout;
    let flows = table.lines().filter(|line| line.contains(":007B")).count();
    assert!((1..=512).contains(&flows), "{flows} flows");

    let lasting =
        "s = to('time.test', 123); echo(s); print('open'); input(); print(outcome(lambda: echo(s)))";
    let mut client = python(&project, lasting).spawn();
    client.expect("open");
    project.lbox(["net", "deny", "time.test"]).ok();
    server.take();
    client.send("\n");
    client.wait().prints("ECONNREFUSED");
    assert_eq!(server.take(), [0; 0]);

    let record = project.lbox(["audit"]).ok().stdout;
    assert!(record.contains("time.test:123/udp"), "{record}");
    project.lbox(["net", "log"]).ok().prints("time.test:123/udp");
}

#[test]
fn other_udp_icmp_and_ipv6_offer_no_way_round() {
    let world = World::new();
    for (name, address) in [("time.test", PUBLIC_ADDRESS), ("lan.test", NEIGHBOUR_ADDRESS)] {
        world.dns.add(name, address);
    }
    let closed = [
        (OTHER_ADDRESS, 123),
        (PUBLIC_ADDRESS, 443),
        (PUBLIC_ADDRESS, 53),
        (NEIGHBOUR_ADDRESS, 123),
        (PUBLIC_ADDRESS_6, 123),
    ];
    let servers = world.on_internet(|| closed.map(|(address, port)| Echo::at(address, port)));
    let _granted = world.on_internet(|| Echo::at(PUBLIC_ADDRESS, 123));
    let own = Echo::at("127.0.0.1", 4000);
    world.settings("[network]\nallow_public = ['lan.test:123/udp']\n");
    let project = with_python(&world, "allowlist");
    // Rules for TCP, with or without a port, open no UDP.
    project.lbox(["net", "allow", "time.test:123/udp", "time.test", "time.test:443", "host:4000"]).ok();

    let by_name = [("time.test", 123), ("lan.test", 123), ("host.lbox.internal", 4000)];
    assert_eq!(outcomes(&project, &by_name), "echoed ECONNREFUSED ECONNREFUSED");
    assert_eq!(outcomes(&project, &closed), format!("{}ENETUNREACH", "ECONNREFUSED ".repeat(4)));
    assert!(servers.iter().chain([&own]).all(|server| server.take().is_empty()));

    let pings = || {
        let counters = world.on_internet(|| std::fs::read_to_string("/proc/thread-self/net/snmp")).unwrap();
        let mut rows = counters.lines().filter(|line| line.starts_with("Icmp:")).map(|line| line.split(' '));
        let mut columns = rows.next().unwrap().zip(rows.next().unwrap());
        columns.find(|(name, _)| *name == "InEchos").unwrap().1.to_owned()
    };
    let ping = format!("busybox ping -c1 -W1 {PUBLIC_ADDRESS}");
    project.root_sh(&ping).fails().prints("1 packets transmitted, 0 packets received");
    assert_eq!(pings(), "0");

    // The controls: each of these servers answers the host, and a rule opens the private ones.
    Run::new("busybox").args(["ping", "-c1", PUBLIC_ADDRESS]).ok();
    assert_eq!(pings(), "1");
    let from_host = format!("{CLIENT}for place in {closed:?}: echo(to(*place))");
    project.command("python3").args(["-c", &from_host]).ok();
    assert!(servers.iter().all(|server| server.take() == [4]));
    project.lbox(["net", "allow", "lan.test:123/udp", "host:4000/udp"]).ok();
    assert_eq!(outcomes(&project, &by_name), "echoed echoed echoed");
}
