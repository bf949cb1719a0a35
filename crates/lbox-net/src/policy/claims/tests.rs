use proptest::prelude::*;

use super::*;
use crate::policy::tests::seeded;

fn site(host: &str) -> Claim {
    Claim::Site(parse_host(host).unwrap())
}

fn vector(width: usize, content: &[u8]) -> Vec<u8> {
    [&content.len().to_be_bytes()[size_of::<usize>() - width..], content].concat()
}

/// A hello with these server names, in records of at most `size` bytes.
fn hello(names: &[&str], size: usize) -> Vec<u8> {
    let entry = |name: &&str| [vec![0], vector(2, name.as_bytes())].concat();
    let list: Vec<_> = names.iter().flat_map(entry).collect();
    let encrypted = [vec![0xfe, 0x0d], vector(2, &[7; 40])].concat();
    let extensions = [encrypted, vec![0, 0], vector(2, &vector(2, &list))].concat();
    let body = [vec![3; 34], vector(1, &[]), vector(2, &[0x13, 1]), vector(1, &[0]), vector(2, &extensions)];
    let message = [vec![1], vector(3, &body.concat())].concat();
    message.chunks(size).flat_map(|fragment| [vec![22, 3, 1], vector(2, fragment)].concat()).collect()
}

fn claims(bytes: &[u8], segment: usize) -> Vec<Claim> {
    let mut reader = Reader::new(443);
    bytes.chunks(segment).flat_map(|bytes| reader.read(bytes)).collect()
}

#[test]
fn other_protocols_name_nothing_and_never_wait() {
    let mongodb = |length: u32| [&length.to_le_bytes()[..], &[5; 256]].concat();
    for bytes in [
        &mongodb(260)[..],
        &mongodb(261),
        &mongodb(517),
        b"SSH-2.0-x\r\n",
        b"ping",
        b"GET /key\r\n",
        b"*1\r\n$4\r\nPING\r\n",
        b"\0\0\0\x08",
        b"\x16",
    ] {
        let mut reader = Reader::new(443);
        assert_eq!((reader.read(bytes), reader.undecided()), (Vec::new(), 0), "{bytes:?}");
    }
}

#[test]
fn what_servers_could_read_differently_is_unreadable() {
    let request = |rest: &str| format!("POST / HTTP/1.1\r\nHost: a.test\r\n{rest}").into_bytes();
    for bytes in [
        request("Host: b.test\r\n\r\n"),
        request("Host : b.test\r\n\r\n"),
        request(" folded\r\n\r\n"),
        request("Content-Length: +1\r\n\r\n"),
        request("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"),
        request("Transfer-Encoding: chunked\r\n\r\n1\nx"),
        request("Transfer-Encoding: chunked\r\n\r\n1\r\nxyz"),
        request("\r\n\0other"),
        request(&format!("Long: {}", "x".repeat(MAX_PIECE))),
        b"GET http://a.test@b.test/ HTTP/1.1\r\n\r\n".into(),
        b"GET http://b.test/\r\n".into(),
        b"get  /  http/1.1\r\n".into(),
        hello(&["a.test", "b.test"], 999),
        hello(&["a.test\0.b.test"], 999),
        [vec![21, 3, 3, 0, 2, 1, 90], hello(&["b.test"], 999)].concat(),
    ] {
        let found = claims(&bytes, 4096);
        assert!(matches!(found.last(), Some(Claim::Unreadable(_))), "{}: {found:?}", bytes.escape_ascii());
    }
}

#[test]
fn socks_is_unreadable_however_it_is_cut() {
    let request = b"\x05\x01\0\x03\x06b.test\0P";
    for greeting in [&b"\x05\x01\0"[..], b"\x05\x02\0\x02", b"\x04\x01\0P\0\0\0\x01\0b.test\0"] {
        let bytes = [greeting, request].concat();
        for segment in 1..=bytes.len() {
            assert_eq!(claims(&bytes, segment), [Claim::Unreadable(SOCKS)], "{greeting:?} by {segment}");
        }
    }
}

#[test]
fn what_names_no_site_could_reach_any() {
    for bytes in [hello(&[], 999), b"PRI * HTTP/2.0\r\n\r\nSM".into(), b"GET / HTTP/1.0\r\n\r\n".into()] {
        assert!(matches!(claims(&bytes, 3)[..], [Claim::AnySite(_)]), "{}", bytes.escape_ascii());
    }
}

#[test]
fn a_tunnel_is_read_too_and_an_upgrade_ends_nothing_by_itself() {
    let onward = |host| Claim::Onward(parse_host(host).unwrap(), 8443);
    let tunnel = [b"CONNECT a.test:8443 HTTP/1.1\r\n\r\n".into(), hello(&["b.test"], 999)].concat();
    assert_eq!(claims(&tunnel, 7), [onward("a.test"), onward("b.test")]);
    assert_eq!(
        claims(b"GET http://[::1]:8443/ HTTP/1.1\r\nHost: a\r\n\r\n", 7),
        [onward("::1"), onward("a")]
    );

    let after_upgrade =
        |rest: &[u8]| claims(&[b"GET / HTTP/1.1\r\nHost: a\r\nUpgrade: x\r\n\r\n", rest].concat(), 7);
    assert_eq!(after_upgrade(b"\x81\x80mask"), [site("a")]);
    assert_eq!(after_upgrade(b"GET / HTTP/1.1\r\nHost: b\r\n\r\n"), [site("a"), site("b")]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_server_name_is_found_however_the_hello_is_cut(record in 1..150usize, segment in 1..150usize) {
        let bytes = hello(&["A.Test."], record);
        prop_assert_eq!(claims(&bytes, segment), [site("a.test")]);
        let (mut reader, most) = (Reader::new(443), bytes.len() - 1);
        prop_assert_eq!((reader.read(&bytes[..most]), reader.undecided()), (Vec::new(), most));
    }

    #[test]
    fn each_request_is_found_and_no_body_is_taken_for_one(
        requests in prop::collection::vec(("[a-c]{1,3}", 0..3u8), 1..5),
        segment in 1..200usize,
    ) {
        let body = "GET / HTTP/1.1\r\nHost: decoy\r\n\r\n";
        let write = |(host, kind): &(String, u8)| {
            let rest = match kind {
                0 => "\r\n\r\n".into(),
                1 => format!("Content-Length: {}\r\n\r\n{body}", body.len()),
                _ => format!("Transfer-Encoding: chunked\r\n\r\n{:x};a=b\r\n{body}\r\n0\r\nA: b\r\n\r\n", body.len()),
            };
            format!("PUT / HTTP/1.1\r\nhOsT: {host}:81\r\n{rest}")
        };
        let expected: Vec<_> = requests.iter().map(|(host, _)| site(host)).collect();
        prop_assert_eq!(claims(requests.iter().map(write).collect::<String>().as_bytes(), segment), expected);
    }

    #[test]
    fn a_damaged_hello_gives_at_most_one_claim(at: prop::sample::Index, byte: u8, record in 1..150usize) {
        let mut bytes = hello(&["a.test"], record);
        *at.get_mut(&mut bytes) = byte;
        prop_assert!(claims(&bytes, 9).len() <= 1);
    }
}
