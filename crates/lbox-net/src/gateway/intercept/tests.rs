use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::{HeaderMap, Request, Response};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::mask::{Mask, Masker};
use super::site::Site;
use super::websocket::{frame, mask_frames};
use super::{Authority, Secret, Secrets, reply, request};
use crate::Host;

const VALUE: &str = "sk-Live/0123+456789";

fn mask() -> Rc<Mask> {
    Rc::new(Mask::new([VALUE]))
}

fn secret(value: &str) -> Secret {
    let hosts = ["api.test", "*.cdn.test:8443"].map(|rule| rule.parse().unwrap()).into();
    Secret { name: "TOKEN".into(), placeholder: "stand-in".into(), value: value.into(), hosts }
}

fn site(name: &str, port: u16) -> Site {
    Site { host: Host::Name(name.parse().unwrap()), port }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), ..ProptestConfig::default() })]

    #[test]
    fn pieces_are_masked_as_the_whole_is(
        around in prop::collection::vec("(sk-Li|[a-z\n ]){0,30}", 1..5),
        size in 1..40_usize,
        pauses: bool,
    ) {
        let (text, mut masker, mut out) = (around.join(VALUE), Masker::new(mask()), Vec::new());
        for piece in text.as_bytes().chunks(size) {
            out.extend(masker.push(piece));
            if pauses {
                out.extend(masker.pause());
            }
        }
        out.extend(masker.finish());
        let mut expected = around.join(&"*".repeat(VALUE.len())).into_bytes();
        // A pause within a value's first three bytes lets those before it through, and no others.
        for (start, _) in text.match_indices(VALUE).filter(|_| pauses) {
            let shown = ((start + 3) / size * size).saturating_sub(start);
            expected[start..][..shown].copy_from_slice(&VALUE.as_bytes()[..shown]);
        }
        prop_assert_eq!(out, expected);
    }

    #[test]
    fn base64_is_masked_wherever_the_value_lies(before in "[a-z:]{0,9}", after in "[a-z:]{0,9}") {
        let hidden = mask().hide(STANDARD.encode(format!("{before}{VALUE}{after}")).as_bytes());
        prop_assert!(hidden.iter().filter(|byte| **byte == b'*').count() >= VALUE.len() * 4 / 3 - 1);
    }
}

#[test]
fn escaped_values_are_masked() {
    let mask = Mask::new(["a/b+c&d e="]);
    for text in [
        r"a\/b+c&d e=",
        r"a/b+c\u0026d e=",
        r"a/b+c\u0026d e\u003d",
        r"a/b\u002Bc\u0026d e=",
        "a%2Fb%2Bc%26d%20e%3D",
        "a%2fb%2bc%26d%20e%3d",
        "a/b%2Bc%26d%20e%3D",
        "a%2Fb%2Bc%26d+e%3D",
    ] {
        assert_eq!(mask.hide(text.as_bytes()), "*".repeat(text.len()).as_bytes(), "{text}");
    }
}

#[test]
fn whole_lines_pass_at_once_and_sizes_do_not_tell_a_good_guess() {
    let passed = |text: &str| Masker::new(mask()).push(text.as_bytes()).len();
    assert_eq!(passed("data: sk-Live\n\n"), 15);
    assert_eq!(passed(&format!("{:99}sk-Live", "")), passed(&format!("{:99}sk-Dead", "")));
}

#[test]
fn a_secret_is_for_its_hosts_and_ports() {
    for (name, port, expected) in [
        ("api.test", 443, true),
        ("a.cdn.test", 8443, true),
        ("api.test", 8443, false),
        ("a.cdn.test", 443, false),
        ("cdn.test", 8443, false),
        ("a.api.test", 443, false),
        ("myapi.test", 443, false),
    ] {
        assert_eq!(site(name, port).may_have(&secret(VALUE)), expected, "{name}:{port}");
    }
}

#[test]
fn every_name_in_a_request_must_be_the_verified_one() {
    for (target, hosts, expected) in [
        ("/", &["API.test.:443"][..], true),
        ("https://api.test/", &[], true),
        ("/", &[], false),
        ("/", &["api.test:444"], false),
        ("/", &["api.test", "other.test"], false),
        ("https://other.test/", &["api.test"], false),
        ("https://api.test/", &["other.test"], false),
        ("https://api.test@other.test/", &[], false),
        ("http://api.test/", &["api.test"], false),
    ] {
        let request = hosts.iter().fold(Request::get(target), |request, host| request.header("host", *host));
        let verdict = request::is_for(&request.body(()).unwrap(), &site("api.test", 443));
        assert_eq!(verdict, expected, "{target} {hosts:?}");
    }
}

#[test]
fn a_value_cannot_add_a_header() {
    let mut headers = HeaderMap::new();
    headers.insert("x-key", "stand-in,stand-in".parse().unwrap());
    assert_eq!(request::swap(&mut headers.clone(), &[&secret("a\r\nb: c")]), Err("TOKEN"));
    assert_eq!(request::swap(&mut headers, &[&secret("a")]), Ok(["TOKEN"].into()));
    assert_eq!(headers["x-key"], "a,a");
}

#[test]
fn a_reply_that_cannot_be_masked_is_refused() {
    for (name, value, passes) in [
        ("content-encoding", "GZIP", true),
        ("content-encoding", "gzip, gzip", false),
        ("content-encoding", "zstd", false),
        ("transfer-encoding", "gzip, chunked", false),
        ("grpc-encoding", "identity", true),
        ("grpc-encoding", "gzip", false),
        ("sec-websocket-extensions", "permessage-deflate", false),
    ] {
        let (mut head, ()) = Response::builder().header(name, value).body(()).unwrap().into_parts();
        assert_eq!(reply::prepare(&mut head, true, &mask()).is_ok(), passes, "{name}: {value}");
    }
}

#[tokio::test]
async fn websocket_frames_are_masked_or_end_the_connection() {
    let through = async |input: Vec<u8>| {
        let mut output = Vec::new();
        mask_frames(&*input, &mut output, mask()).await.unwrap_err();
        output
    };
    let stars = "*".repeat(VALUE.len());
    assert_eq!(through(frame(0x89, VALUE.as_bytes())).await, frame(0x89, stars.as_bytes()));
    let long = through(frame(0x82, VALUE.repeat(20_000).as_bytes())).await;
    assert_eq!(long.iter().filter(|byte| **byte == b'*').count(), 20_000 * VALUE.len());
    assert_eq!(through(frame(0xc1, b"compressed")).await, b"");
}

#[test]
fn debug_output_holds_no_value_and_no_key() {
    let authority = Authority::generate().unwrap();
    let all = Secrets { authority: authority.clone(), secrets: vec![secret(VALUE)], host_cas: String::new() };
    let shown = format!("{all:?} {authority:?} {}", authority.certificate_pem());
    assert!(shown.contains("TOKEN") && !shown.contains(VALUE) && !shown.contains("PRIVATE KEY"), "{shown}");
}

#[test]
fn a_value_that_overlaps_itself_is_masked_whole() {
    assert_eq!(Mask::new(["abcdab"]).hide(b"<abcdabcdab>"), b"<**********>");
}
