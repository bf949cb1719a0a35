//! TLS, plain HTTP and proxies.

use crate::support::*;

fn sample(request: &Request) -> Reply {
    Content::sample().serve(request)
}

#[test]
fn tls_on_loopback_needs_a_trusted_certificate() {
    let (mut user, (server, certificate)) = (User::new(), Server::tls(sample));
    user.assert_failed(user.pull(&server.image()), "is not trusted");
    user.set("SSL_CERT_FILE", user.write("ca.pem", certificate));
    user.pull(&server.image()).unwrap();
}

#[test]
fn tls_is_not_left_for_plain_http() {
    let plain = Server::new(sample);
    let target = format!("http://{}/latest", plain.host());
    for header in ["location", "www-authenticate"] {
        let target = target.clone();
        let (server, certificate) = Server::tls(move |_| match header {
            "location" => Reply::status(302).header(header, &target),
            _ => Reply::status(401).header(header, &format!("Bearer realm=\"{target}\"")),
        });
        let mut user = User::new();
        user.set("SSL_CERT_FILE", user.write("ca.pem", certificate));
        user.assert_failed(user.pull(&server.image()), "over plain HTTP");
    }
    assert_eq!(plain.count(|_| true), 0);
}

#[test]
fn redirects_are_bounded() {
    let (user, server) = (User::new(), Server::new(|_| Reply::status(302).header("location", "/again")));
    user.assert_failed(user.pull(&server.image()), "redirects without end");
}

#[test]
fn https_proxy_is_used_except_for_loopback() {
    let (server, certificate) = Server::tls(sample);
    let port = server.port;
    let proxy = Server::new(move |_| Reply::tunnel(port));
    let mut user = User::new();
    user.set("SSL_CERT_FILE", user.write("ca.pem", certificate));
    user.set("https_proxy", format!("http://me:secret@{}", proxy.host()));

    user.pull(&server.image()).unwrap();
    assert_eq!(proxy.count(|_| true), 0);
    user.pull("registry.test/base").unwrap();
    let authorised = |request: &Request| request.header("proxy-authorization") == Some("Basic bWU6c2VjcmV0");
    assert!(proxy.count(|request| request.target == "registry.test:443" && authorised(request)) > 0);
}

#[test]
fn other_hosts_get_plain_http_only_if_listed() {
    let proxy =
        Server::new(|request| if request.method == "GET" { sample(request) } else { Reply::status(502) });
    let mut user = User::new();
    user.set("HTTPS_PROXY", proxy.host());
    user.set("HTTP_PROXY", proxy.host());
    user.assert_failed(user.pull("registry.test:5000/base"), "the connection to registry.test:5000 failed");
    assert_eq!(proxy.count(|request| request.method == "GET"), 0);

    user.registries.plain_http.push("registry.test".into());
    user.pull("registry.test:5000/base").unwrap();
}

#[test]
fn no_proxy_is_obeyed() {
    let (server, proxy) = (Server::new(sample), Server::new(|_| Reply::status(403)));
    // This spelling reaches the server on loopback, but is not exempt from proxies by itself.
    let image = format!("[::ffff:7f00:1]:{}/base", server.port);
    let mut user = User::new();
    user.registries.plain_http.push("[::ffff:7f00:1]".into());
    user.set("HTTPS_PROXY", proxy.host());
    user.set("HTTP_PROXY", proxy.host());
    user.assert_failed(user.pull(&image), "denied");

    user.set("NO_PROXY", "other.test, ::ffff:7f00:1");
    user.pull(&image).unwrap();
}
