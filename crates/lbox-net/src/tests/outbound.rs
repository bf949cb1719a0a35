use std::io::ErrorKind;
use std::net::Shutdown;

use super::*;
use crate::Mode;

#[test]
fn the_public_internet_is_open_on_any_port() {
    let lbox = TestBox::new();
    for port in [1, 53, 443, 65535] {
        servers::web(&format!("203.0.113.5:{port}"));
        assert_eq!(lbox.get("203.0.113.5", port), format!("served at 203.0.113.5:{port}"));
    }
    assert_eq!(lbox.get("203.0.113.5", 2), "ConnectionReset");
    assert_eq!(lbox.refusals(), []);
}

#[test]
fn the_hosts_loopback_opens_one_port_at_a_time() {
    let lbox = TestBox::new();
    servers::web("127.0.0.1:5432");
    servers::web("[::1]:5433");
    let reply = lbox.get("host.docker.internal", 5432);
    assert_has(&reply, "403 Forbidden");
    assert_has(&reply, "`lbox net allow host:5432`");
    assert_has(&lbox.log.lock().unwrap(), "`lbox net allow host:5432`");

    lbox.allow(&[&lbox.refusals()[0].rule.as_ref().unwrap().to_string()]);
    assert_eq!(lbox.get("host.lbox.internal", 5432), "served at 127.0.0.1:5432");
    assert_has(&lbox.get("host.lbox.internal", 5433), "403");
    assert_eq!(lbox.get(&GATEWAY_ADDRESS.to_string(), 5432), "ConnectionReset");

    lbox.control.set_policy(Policy { host_loopback: true, ..Policy::default() }).unwrap();
    assert_eq!(lbox.get("host.lbox.internal", 5433), "served at [::1]:5433");
    assert_eq!(lbox.control.refusals(SystemTime::now()).unwrap(), []);
}

#[test]
fn a_network_closes_when_the_host_joins_it() {
    let lbox = TestBox::new();
    servers::web("198.51.100.9:80");
    assert_has(&lbox.get("198.51.100.9", 80), "served");
    Routing::open().unwrap().add_address("lo", Ipv4Addr::new(198, 51, 100, 7), 24).unwrap();
    assert_has(&lbox.get("198.51.100.9", 80), "`lbox net allow 198.51.100.9:80`");
    lbox.allow(&["198.51.100.0/24"]);
    assert_has(&lbox.get("198.51.100.9", 80), "served");
}

#[test]
fn a_refused_client_that_does_not_speak_http_is_reset() {
    let lbox = TestBox::new();
    for opening in ["", "SSH-2.0-test\r\n"] {
        let mut stream = lbox.connect("host.lbox.internal", 22);
        stream.write_all(opening.as_bytes()).unwrap();
        assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    }
    assert_eq!(lbox.refusals().len(), 1);
}

#[test]
fn mode_none_refuses_everything_and_asks_nobody() {
    let lbox = TestBox::new();
    let asked = servers::dns("127.0.0.1", &[("a.example.org", "203.0.113.5")]);
    servers::web("0.0.0.0:80");
    servers::echo("203.0.113.5:7");
    let mut open = lbox.connect("203.0.113.5", 7);
    open.write_all(b"x").unwrap();
    open.read_exact(&mut [0]).unwrap();

    let policy = Policy { mode: Mode::None, host_loopback: true, ..Policy::default() };
    lbox.control.set_policy(policy).unwrap();
    assert_eq!(open.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    for host in ["a.example.org", "203.0.113.5", "host.lbox.internal"] {
        assert_has(&lbox.get(host, 80), &format!("refused {host}:80: the box has no network"));
    }
    assert_eq!(lbox.ask("a.example.org", RecordType::TXT).answers, []);
    assert!(asked.lock().unwrap().is_empty());

    lbox.allow(&[]);
    assert_has(&lbox.get("a.example.org", 80), "served");
    assert_eq!(*asked.lock().unwrap(), ["a.example.org"]);
}

#[test]
fn other_udp_and_ipv6_fail_at_once() {
    let lbox = TestBox::new();
    let socket = lbox.inside(|| UdpSocket::bind("0.0.0.0:0"));
    socket.set_read_timeout(PATIENCE).unwrap();
    socket.connect("203.0.113.5:443").unwrap();
    // More than the kernel's usual burst of ICMP errors.
    for _ in 0..100 {
        socket.send(b"quic").unwrap();
        assert_eq!(socket.recv(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionRefused);
    }
    let address: SocketAddr = "[2001:db8::1]:80".parse().unwrap();
    assert_eq!(lbox.inside(|| Ok(get(address, "x"))), "NetworkUnreachable");
}

#[test]
fn data_arrives_whole_across_a_half_close() {
    let lbox = TestBox::new();
    servers::tcp("203.0.113.5:7", |mut stream| {
        let mut all = Vec::new();
        stream.read_to_end(&mut all).unwrap();
        stream.write_all(&all).unwrap();
    });
    let sent: Vec<u8> = (0..2_000_000u32).flat_map(u32::to_le_bytes).collect();
    let (mut stream, mut received) = (lbox.connect("203.0.113.5", 7), Vec::new());
    stream.write_all(&sent).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    stream.read_to_end(&mut received).unwrap();
    assert!(sent == received);
}

#[test]
fn a_reset_is_passed_on() {
    let lbox = TestBox::new();
    servers::tcp("203.0.113.5:80", |mut stream| {
        head(&mut stream);
        rustix::net::sockopt::set_socket_linger(&stream, Some(Duration::ZERO)).unwrap();
    });
    assert_eq!(lbox.get("203.0.113.5", 80), "ConnectionReset");
}

#[test]
fn another_version_of_the_protocol_is_refused_by_name() {
    let lbox = TestBox::new();
    let channel = lbox_base::Channel::from(UnixStream::connect(lbox.files.path().join("control")).unwrap());
    channel.send(&(99, "Status")).unwrap();
    assert_has(&channel.receive::<lbox_base::Result<()>>().unwrap().unwrap_err().message, "version 99");
}
