use hickory_resolver::proto::op::ResponseCode;

use super::*;
use crate::link::STAND_INS;

const ZONE: &[(&str, &str)] = &[
    ("www.example.org", "203.0.113.5"),
    ("www.example.org", "2001:db8::5"),
    ("www.example.org", "some text"),
    ("nas.example.org", "198.51.100.9"),
    ("rebound.example.org", "127.0.0.1"),
    ("six.example.org", "::1"),
];

#[test]
fn answers() {
    let lbox = TestBox::new();
    servers::dns("127.0.0.1", ZONE);
    assert_eq!(lbox.resolve("WWW.Example.org.").to_string(), "203.0.113.5");
    assert_eq!(lbox.ask("www.example.org", RecordType::TXT).answers[0].data.to_string(), "some text");
    let six = lbox.ask("www.example.org", RecordType::AAAA);
    assert_eq!((six.metadata.response_code, six.answers.len()), (ResponseCode::NoError, 0));
    for name in ["missing.example.org", r"www\.example.org"] {
        assert_eq!(lbox.ask(name, RecordType::A).metadata.response_code, ResponseCode::NXDomain);
    }
}

#[test]
fn dns_works_over_tcp_and_survives_nonsense() {
    let lbox = TestBox::new();
    servers::dns("127.0.0.1", ZONE);
    lbox.inside(|| UdpSocket::bind("0.0.0.0:0")?.send_to(&[0x7f; 2000], (GATEWAY_ADDRESS, 53)));
    let mut stream = lbox.connect(&GATEWAY_ADDRESS.to_string(), 53);
    for _ in 0..2 {
        let (query, mut length) = (question("www.example.org", RecordType::A), [0; 2]);
        stream.write_all(&[&[0, query.len().try_into().unwrap()], &query[..]].concat()).unwrap();
        stream.read_exact(&mut length).unwrap();
        let mut reply = vec![0; u16::from_be_bytes(length).into()];
        stream.read_exact(&mut reply).unwrap();
        assert_eq!(Message::from_vec(&reply).unwrap().answers[0].data.to_string(), "203.0.113.5");
    }
    assert_eq!(lbox.resolve("www.example.org").to_string(), "203.0.113.5");
}

#[test]
fn a_name_that_resolves_to_a_closed_address_needs_a_rule() {
    let lbox = TestBox::new();
    Routing::open().unwrap().add_address("lo", Ipv4Addr::new(198, 51, 100, 7), 24).unwrap();
    servers::dns("127.0.0.1", ZONE);
    for (name, server) in [("nas", "198.51.100.9:80"), ("rebound", "127.0.0.1:80"), ("six", "[::1]:80")] {
        let name = format!("{name}.example.org");
        servers::web(server);
        assert_has(&lbox.get(&name, 80), &format!("`lbox net allow {name}:80`"));
        lbox.allow(&[&format!("{name}:80")]);
        assert_eq!(lbox.get(&name, 80), format!("served at {server}"));
        assert_has(&lbox.get(&name, 81), "403");
        assert_has(&lbox.get("host.lbox.internal", 80), "403");
    }
}

#[test]
fn personal_names_are_dialled_wherever_they_point() {
    let lbox = TestBox::new();
    Routing::open().unwrap().add_address("lo", Ipv4Addr::new(198, 51, 100, 7), 24).unwrap();
    let hosts = [("a.test", "127.0.0.1"), ("b.test", "::1"), ("c.test", "198.51.100.9")]
        .map(|(name, address)| (name.parse().unwrap(), address.parse().unwrap()));
    lbox.control.set_policy(Policy { hosts: hosts.clone().into(), ..Policy::default() }).unwrap();
    for (name, address) in hosts {
        let server = SocketAddr::new(address, 80).to_string();
        servers::web(&server);
        assert_eq!(STAND_INS.contains(&lbox.resolve(name.as_str())), address.is_loopback());
        assert_eq!(lbox.get(name.as_str(), 80), format!("served at {server}"));
    }
    assert_has(&lbox.get("host.lbox.internal", 80), "403");
}

#[test]
fn changes_to_the_hosts_files_are_followed() {
    let lbox = TestBox::new();
    servers::dns("127.0.0.1", ZONE);
    servers::dns("127.0.0.2", &[("www.example.org", "203.0.113.6")]);
    assert_eq!(lbox.resolve("www.example.org").to_string(), "203.0.113.5");
    lbox.write("resolv.conf", "nameserver 127.0.0.2\nsearch example.org\n");
    assert_eq!(lbox.resolve("www.example.org").to_string(), "203.0.113.6");
    assert_eq!(lbox.resolve("www").to_string(), "203.0.113.6");
    lbox.write("hosts", "203.0.113.7 www.example.org short\n");
    assert_eq!(lbox.resolve("www.example.org").to_string(), "203.0.113.7");
    assert_eq!(lbox.resolve("short").to_string(), "203.0.113.7");
}
