use std::net::{Ipv4Addr, Ipv6Addr};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

#[test]
fn names_are_canonical_or_refused() {
    assert_eq!(name("_SIP._tcp.Example.TEST.").as_str(), "_sip._tcp.example.test");
    let (long_label, long_name) = ("a".repeat(64), "a.".repeat(128));
    for text in ["", ".", "a..b", "a.b..", "a b", "a\r\nb", "a\0", "é.test", "-x", "127.1", "0X7F000001"] {
        assert!(text.parse::<Name>().is_err(), "{text:?}");
    }
    assert!(long_label.parse::<Name>().is_err() && long_name.parse::<Name>().is_err());
}

#[test]
fn rules_are_written_one_way() {
    for (text, canonical) in [
        ("DB.lan.", "db.lan"),
        ("*.Corp.test:443", "*.corp.test:443"),
        ("10.1.2.3/8", "10.0.0.0/8"),
        ("10.0.0.0/8:22", "10.0.0.0/8:22"),
        ("10.1.2.3/32", "10.1.2.3"),
        ("FD00::1", "fd00::1"),
        ("[fd00::1]", "fd00::1"),
        ("[fd00::1/8]:22", "[fd00::/8]:22"),
        ("::ffff:10.0.0.1", "10.0.0.1"),
        ("::ffff:10.0.0.0/104", "10.0.0.0/8"),
        ("host:5432", "host:5432"),
        ("localhost:5432", "host:5432"),
        ("host.docker.internal:5432", "host:5432"),
    ] {
        assert_eq!(text.parse::<Rule>().unwrap().to_string(), canonical);
    }
}

#[test]
fn a_bad_rule_says_why() {
    for (text, why) in [
        ("", "empty"),
        ("host", "one port at a time"),
        ("https://a.test", "URL"),
        ("a.test:0", "1 to 65535"),
        ("a.test:65536", "1 to 65535"),
        ("a.test:", "1 to 65535"),
        ("10.0.0.0/33", "neither"),
        ("010.0.0.0/8", "neither"),
        ("10.0.0.256", "number"),
        ("[a.test]:1", "brackets"),
        ("[::1]x", "brackets"),
        ("a.test/udp", "UDP is opened one port"),
        ("*", "only ASCII"),
        ("a.*.test", "only ASCII"),
    ] {
        let error = text.parse::<Rule>().unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn grants() {
    for (rule, by_name, address, port, expected) in [
        ("db.lan", "db.lan", "10.0.0.1", 1, Grant::AnyPort),
        ("db.lan", "x.db.lan", "10.0.0.1", 1, Grant::None),
        ("db.lan:2", "db.lan", "10.0.0.1", 1, Grant::None),
        ("*.db.lan", "db.lan", "10.0.0.1", 1, Grant::None),
        ("10.0.0.0/8:1", "x", "::ffff:10.0.0.1", 1, Grant::ThisPort),
        ("10.0.0.0/8", "x", "11.0.0.1", 1, Grant::None),
        ("fd00::/8", "x", "fd00::1", 1, Grant::AnyPort),
        ("host:1", "x", "::1", 1, Grant::ThisPort),
        ("host:1", "x", "127.0.0.1", 2, Grant::None),
        ("host:1", "x", "10.0.0.1", 1, Grant::None),
        ("127.0.0.1:1", "x", "127.0.0.1", 1, Grant::ThisPort),
        ("0.0.0.0/0", "x", "127.0.0.1", 1, Grant::None),
        ("0.0.0.0/0", "x", "0.0.0.0", 1, Grant::None),
        ("::/0", "x", "::1", 1, Grant::None),
    ] {
        let policy = Policy { allow: vec![rule.parse().unwrap()], ..Policy::default() };
        assert_eq!(policy.grant(&[name(by_name)], address.parse().ok(), port), expected, "{rule} {address}");
    }
}

#[test]
fn classes() {
    let interfaces = ["198.51.100.7/24", "2001:db8:1::7/64"].map(|subnet| subnet.parse().unwrap());
    for (class, addresses) in [
        (Class::Public, "203.0.113.1 192.0.2.1 172.15.0.1 172.32.0.1 100.63.0.1 100.128.0.1 2001:db8::1"),
        (Class::Loopback, "127.0.0.1 127.255.0.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1"),
        (Class::HostNetwork, "198.51.100.7 198.51.100.200 2001:db8:1::9 ::ffff:198.51.100.1"),
        (Class::Private, "10.0.0.1 172.16.0.1 172.31.255.255 192.168.0.1 fc00::1 fd00::1 64:ff9b::10.0.0.1"),
        (Class::CarrierNat, "100.64.0.0 100.127.255.255"),
        (Class::LinkLocal, "169.254.0.1 fe80::1 2002:a9fe:1::1"),
        (Class::Multicast, "224.0.0.1 239.255.255.255 ff02::1"),
        (Class::Reserved, "0.1.2.3 255.255.255.255 192.0.0.1 198.19.65.1 ::10.0.0.1 2001::1 64:ff9b:1::1"),
    ] {
        for address in addresses.split(' ') {
            assert_eq!(Class::of(address.parse().unwrap(), &interfaces), class, "{address}");
        }
    }
}

pub(super) fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_name_is_canonical_after_one_pass(text in r"[a-cA-C0x_. \n-]{0,8}") {
        if let Ok(parsed) = text.parse::<Name>() {
            prop_assert_eq!(&parsed, &name(&parsed.as_str().to_uppercase()));
            prop_assert_eq!(&parsed, &name(&format!("{parsed}.")));
            prop_assert!(!parsed.as_str().contains([' ', '\n']));
        }
    }

    #[test]
    fn a_rule_survives_being_written(
        text in r"\[?(\*\.)?(host|[a-fF0-9:.]{1,9}|(::ffff:)?10\.[0-9]\.0\.[0-9]|f[de]00::1?)(/[0-9]{1,3})?\]?(:[0-9]{1,5})?(/udp)?"
    ) {
        if let Ok(rule) = text.parse::<Rule>() {
            prop_assert_eq!(serde_json::from_value::<Rule>(rule.to_string().into()).unwrap(), rule);
        }
    }

    #[test]
    fn a_wildcard_matches_only_at_a_label(front in "[a-c]{1,3}", parent in r"[a-c]{1,3}\.[a-c]{1,3}") {
        let rule: Rule = format!("*.{parent}").parse().unwrap();
        let [below, glued, extended] = [[&front, ".", &parent], [&front, "", &parent], ["x.", &parent, ".x"]]
            .map(|parts| rule.covers_name(&name(&parts.concat())));
        prop_assert!(below && !glued && !extended);
    }

    #[test]
    fn an_ipv6_form_has_the_class_of_its_ipv4_address(bits: u32) {
        let (address, wide) = (Ipv4Addr::from_bits(bits), u128::from(bits));
        let class = Class::of(address.into(), &[]);
        for form in [0xffff << 32 | wide, 0x64_ff9b << 96 | wide, 0x2002 << 112 | wide << 80 | 1] {
            prop_assert_eq!(Class::of(Ipv6Addr::from_bits(form).into(), &[]), class);
        }
        let closed = address.is_private() || address.is_loopback() || address.is_multicast();
        prop_assert!(!closed || class != Class::Public);
    }

    #[test]
    fn the_rule_in_a_refusal_opens_that_port_alone(address: IpAddr, port in 1..u16::MAX) {
        let rule = Rule::opening(None, address, port).to_string().parse().unwrap();
        let policy = Policy { allow: vec![rule], ..Policy::default() };
        prop_assert_eq!(policy.grant(&[], Some(address), port), Grant::ThisPort);
        prop_assert_eq!(policy.grant(&[], Some(address), port + 1), Grant::None);
    }
}
