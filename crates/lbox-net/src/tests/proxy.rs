use super::*;

const ZONE: &[(&str, &str)] = &[
    ("www.example.org", "203.0.113.5"),
    ("direct.example.org", "203.0.113.6"),
    ("mixed.example.org", "203.0.113.7"),
    ("mixed.example.org", "127.0.0.1"),
    ("rebound.example.org", "127.0.0.1"),
    ("proxy.example.org", "203.0.113.99"),
];

/// The proxy answers each tunnel with the request that opened it.
fn behind_a_proxy(url: &str) -> TestBox {
    become_a_host();
    servers::dns("127.0.0.1", ZONE);
    servers::tcp("203.0.113.99:3128", |mut stream| {
        let request = head(&mut stream);
        let status = if request.contains("Basic bWU6cEBzcw==\r\n") { 200 } else { 407 };
        stream.write_all(format!("HTTP/1.1 {status} X\r\n\r\n{request}").as_bytes()).unwrap();
        head(&mut stream);
    });
    TestBox::on_this_host(&[("HTTPS_PROXY", url), ("no_proxy", "direct.example.org")])
}

#[test]
fn connections_go_through_the_proxy_by_name() {
    let lbox = behind_a_proxy("http://me:p%40ss@proxy.example.org:3128");
    for host in ["www.example.org", "unresolved.example.org", "203.0.113.8"] {
        assert_has(&lbox.get(host, 443), &format!("CONNECT {host}:443 HTTP/1.1\r\n"));
    }
    servers::web("203.0.113.6:443");
    assert_eq!(lbox.get("direct.example.org", 443), "served at 203.0.113.6:443");
}

#[test]
fn the_proxy_is_no_way_to_closed_addresses() {
    let lbox = behind_a_proxy("http://me:p%40ss@proxy.example.org:3128");
    for host in ["rebound.example.org", "host.lbox.internal", "intranet", "wiki.internal"] {
        assert_has(&lbox.get(host, 443), "403 Forbidden");
    }
    assert_has(&lbox.get("mixed.example.org", 443), "CONNECT 203.0.113.7:443 ");
    assert_has(&lbox.get("203.0.113.99", 3128), "it is the host's proxy");
    assert_eq!(lbox.ask("0x7f000001", RecordType::A).answers, []);

    lbox.allow(&["wiki.internal"]);
    assert_has(&lbox.get("wiki.internal", 443), "CONNECT wiki.internal:443 ");
}

#[test]
fn a_proxy_that_cannot_be_used_is_reported_and_not_bypassed() {
    for (url, why) in [("http://me:secret@203.0.113.99:3128", "407"), ("socks5://me:secret@x", "HTTPS_PROXY")]
    {
        let lbox = behind_a_proxy(url);
        servers::web("203.0.113.5:443");
        assert_eq!(lbox.get("www.example.org", 443), "ConnectionReset");
        let log = lbox.log.lock().unwrap();
        assert_has(&log, why);
        assert!(!log.contains("secret"), "{log}");
    }
}
