//! A tarball is fetched from the host's network, but only from where the box could fetch it.

use std::io::Write;

use super::{config, files, publish_files};
use crate::rig::{HOST_ADDRESS, PUBLIC_ADDRESS, Server, TlsRegistry, World, json};

/// A server that counts connections, and fails each handshake.
fn canary(address: &str) -> Server {
    Server::tcp((address, 8443), |mut stream| stream.write_all(b"no TLS here\n"))
}

#[test]
fn a_tarball_on_the_hosts_own_network_needs_a_rule() {
    let world = World::new();
    let canary = canary("0.0.0.0");
    world.dns.add("inside.example.org", HOST_ADDRESS);
    let project = world.folder("app");
    let build = |host: &str| {
        project.configure(config(json!({ format!("https://{host}:8443/tool.tgz"): {} })));
        project.lbox(["build"])
    };
    for host in ["localhost", "127.0.0.1", "0x7f.1", "[::ffff:127.0.0.1]", HOST_ADDRESS, "inside.example.org"]
    {
        build(host).fails().says("is closed").says("lbox net allow");
    }
    let proxy = Server::proxy(("127.0.0.1", 3128), canary.address());
    for host in ["inside.example.org", "unknown.internal"] {
        build(host).env("HTTPS_PROXY", "http://127.0.0.1:3128").fails().says("is closed");
    }
    assert_eq!((canary.connections(), proxy.connections()), (0, 0));

    project.lbox(["net", "allow", "inside.example.org:8443"]).ok();
    build("inside.example.org").fails().says("the connection to");
    assert!(canary.connections() > 0);
    build("unknown.example.org").env("HTTPS_PROXY", "http://127.0.0.1:3128").fails();
    assert!(proxy.requests()[0].starts_with("CONNECT unknown.example.org:8443"));
}

#[test]
fn a_redirect_is_held_to_the_same_rules() {
    let world = World::new();
    let canary = canary("127.0.0.1");
    let redirect = json!({ "name": "redirect", "options": { "baseurl": "https://127.0.0.1:8443" } });
    let server = TlsRegistry::start(&world, json!({ "middleware": { "storage": [redirect] } }));
    world.dns.add(TlsRegistry::NAME, PUBLIC_ADDRESS);
    let (_, archive) = publish_files(&world, "tool", files(&json!({ "id": "tool" }), "tool"));
    let url = format!(
        "https://{}/v2/features/tool/blobs/{}",
        TlsRegistry::NAME,
        archive["digest"].as_str().unwrap()
    );
    let project = world.project("app", config(json!({ url: {} })));
    let build = || project.lbox(["build"]).env("SSL_CERT_FILE", &server.ca).fails();

    build().says("lbox net allow host:8443");
    assert_eq!(canary.connections(), 0);
    project.lbox(["net", "allow", "host:8443"]).ok();
    build().says("the connection to 127.0.0.1:8443");
    assert!(canary.connections() > 0);
}
