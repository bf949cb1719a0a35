use super::*;
use crate::{Mode, Rule, Verdict};

const ZONE: &[(&str, &str)] = &[
    ("a.example.org", "203.0.113.5"),
    ("b.example.org", "203.0.113.5"),
    ("b.example.org", "a text"),
    ("inward.example.org", "10.0.0.5"),
];

fn rules(texts: &str) -> Vec<Rule> {
    texts.split_whitespace().map(|text| text.parse().unwrap()).collect()
}

fn listing(public: &str) -> Policy {
    Policy { mode: Mode::Allowlist, allow_public: rules(public), ..Policy::default() }
}

#[test]
fn p11_a_name_that_is_not_allowed_is_never_asked_for() {
    let lbox = TestBox::new();
    let asked = servers::dns("127.0.0.1", ZONE);
    let try_all = |policy| {
        lbox.control.set_policy(policy).unwrap();
        for kind in [RecordType::A, RecordType::AAAA, RecordType::TXT, RecordType::MX, RecordType::HTTPS] {
            lbox.ask("b.example.org", kind);
        }
        lbox.control.check("b.example.org".parse().unwrap()).unwrap().verdict
    };
    assert_eq!(try_all(listing("a.example.org 203.0.113.0/24")), Verdict::Deny);
    assert_eq!(try_all(Policy { mode: Mode::Ask, ..Policy::default() }), Verdict::Ask);
    assert_eq!(try_all(Policy { deny: rules("*.example.org"), ..listing("b.example.org") }), Verdict::Deny);
    assert_eq!(try_all(listing("")), Verdict::Deny);
    assert_has(&lbox.get("b.example.org", 80), "403 Forbidden");
    assert_eq!(*asked.lock().unwrap(), [""; 0]);

    assert_eq!(try_all(listing("b.example.org")), Verdict::Allow);
    assert!(!asked.lock().unwrap().is_empty());
}

#[test]
fn p12_a_private_address_takes_a_grant_and_a_denial_beats_that() {
    let lbox = TestBox::new();
    servers::dns("127.0.0.1", ZONE);
    servers::web("10.0.0.5:80");
    let granted = Policy { allow: rules("inward.example.org"), ..listing("") };
    for (policy, verdict, reply) in [
        (listing("inward.example.org"), Verdict::Deny, "a private address"),
        (granted.clone(), Verdict::Allow, "served at 10.0.0.5:80"),
        (Policy { deny: rules("10.0.0.0/8"), ..granted }, Verdict::Deny, "`10.0.0.0/8` denies"),
    ] {
        lbox.control.set_policy(policy).unwrap();
        assert_has(&lbox.get("inward.example.org", 80), reply);
        assert_eq!(lbox.control.check("inward.example.org:80".parse().unwrap()).unwrap().verdict, verdict);
    }
}

#[test]
fn a_check_of_udp_follows_the_name_to_its_address() {
    let lbox = TestBox::new();
    servers::dns("127.0.0.1", ZONE);
    let granted = Policy { allow: rules("inward.example.org:123/udp"), ..listing("") };
    let denied = Policy { deny: rules("10.0.0.0/8"), ..granted.clone() };
    for (policy, verdict) in [(granted, Verdict::Allow), (denied, Verdict::Deny)] {
        lbox.control.set_policy(policy).unwrap();
        let told = lbox.control.check("inward.example.org:123/udp".parse().unwrap()).unwrap();
        assert_eq!(told.verdict, verdict);
    }
}

#[test]
fn a_change_ends_only_the_connections_that_it_closes() {
    let lbox = TestBox::new();
    servers::dns("127.0.0.1", ZONE);
    servers::echo("203.0.113.5:80");
    let echoes = |stream: &mut TcpStream, host: &str| {
        let request = format!("GET / HTTP/1.1\r\nHost: {host}\r\n\r\n");
        stream.write_all(request.as_bytes()).is_ok() && head(stream) == request
    };
    let [mut kept, mut ended] = [(); 2].map(|()| lbox.connect("a.example.org", 80));
    assert!(echoes(&mut kept, "a.example.org") && echoes(&mut ended, "b.example.org"));
    lbox.control.set_policy(listing("a.example.org")).unwrap();
    assert_eq!(ended.read(&mut [0]).unwrap_err().kind(), io::ErrorKind::ConnectionReset);
    assert!(echoes(&mut kept, "a.example.org"));
    lbox.control.set_policy(listing("")).unwrap();
    assert_eq!(kept.read(&mut [0]).unwrap_err().kind(), io::ErrorKind::ConnectionReset);
}

#[test]
fn a_granted_proxy_leads_only_to_allowed_hosts() {
    let lbox = TestBox::new();
    servers::web("127.0.0.1:3128");
    lbox.control.set_policy(Policy { allow: rules("host:3128"), ..listing("a.example.org") }).unwrap();
    for (target, reply) in [
        ("CONNECT a.example.org:443", "served"),
        ("CONNECT b.example.org:443", "refused b.example.org:443"),
        ("GET http://203.0.113.5/", "refused 203.0.113.5:80"),
    ] {
        let mut stream = lbox.connect("host.lbox.internal", 3128);
        stream.write_all(format!("{target} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
        assert_has(&io::read_to_string(stream).unwrap(), reply);
    }
}
