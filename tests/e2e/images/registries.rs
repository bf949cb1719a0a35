//! Finding a registry, trusting it and logging in.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::rig::*;

const REMOTE: &str = "registry.example.org/busybox";

#[test]
fn a_private_registry_is_found_by_name_trusted_by_the_hosts_store_and_logged_in_to() {
    let world = World::new();
    let passwords = world.path().join("htpasswd");
    // bcrypt of `secret`.
    fs::write(&passwords, "me:$2y$04$Y2pkbtVoqm4pVJAex1Du7..O/c2ug5VaTgS9Ddm8y7dS5U5sR8BEm\n").unwrap();
    let auth = json!({ "auth": { "htpasswd": { "realm": "test", "path": passwords } } });
    let registry = TlsRegistry::start(&world, auth);
    let pull = || world.lbox(["pull", REMOTE]);

    pull().fails().says("registry.example.org").says("check the registry's name");
    world.dns.add(TlsRegistry::NAME, PUBLIC_ADDRESS);
    pull().fails().says("is not trusted");
    fs::create_dir_all("/etc/ssl/certs").unwrap();
    fs::copy(&registry.ca, "/etc/ssl/certs/ca-certificates.crt").unwrap();
    pull().fails().says("denied access without credentials").says("docker login registry.example.org");

    let docker = |config: serde_json::Value| {
        world.user.write(&world.user.home.join(".docker/config.json"), config.to_string());
    };
    docker(json!({ "auths": { TlsRegistry::NAME: { "username": "me", "password": "wrong" } } }));
    pull().fails().says("denied access with your credentials");
    docker(json!({ "auths": { TlsRegistry::NAME: { "auth": "bWU6c2VjcmV0" } } }));
    pull().ok();

    let helper = world.path().join("bin/docker-credential-vault");
    let script = r#"{ id -u; echo "$1"; cat; } >~/asked; echo '{"Username":"me","Secret":"secret"}'"#;
    // Written by another process: a descriptor open for writing here could leak into a fork.
    Run::new("tee").arg(&helper).stdin(format!("#!/bin/sh\n{script}\n")).ok();
    fs::set_permissions(&helper, Permissions::from_mode(0o755)).unwrap();
    docker(json!({ "credHelpers": { TlsRegistry::NAME: "vault" } }));
    pull().ok();
    let asked = fs::read_to_string(world.user.home.join("asked")).unwrap();
    assert_eq!(asked, format!("{}\nget\nregistry.example.org", world.user.uid));
}

#[test]
fn https_proxy_reaches_a_registry_that_the_host_cannot_resolve() {
    let world = World::new();
    let registry = TlsRegistry::start(&world, json!({}));
    let proxy = Server::proxy(("127.0.0.1", 3128), format!("{PUBLIC_ADDRESS}:443").parse().unwrap());
    let pull = || {
        let pull = world.lbox(["pull", REMOTE]).env("SSL_CERT_FILE", &registry.ca);
        pull.env("HTTPS_PROXY", "http://localhost:3128")
    };

    pull().env("NO_PROXY", ".example.org").fails();
    assert_eq!(proxy.connections(), 0);
    pull().ok();
    assert!(proxy.requests()[0].starts_with("CONNECT registry.example.org:443 "));
}

#[test]
fn a_mirror_from_the_settings_stands_in_for_its_registry() {
    let world = World::new();
    world.settings(
        "[registries.mirrors]\n'registry.example.org' = ['localhost:5000/empty', 'localhost:5000']",
    );
    world.lbox(["pull", REMOTE]).ok().says("skipping the mirror");
    world.lbox(["images"]).ok().prints(REMOTE);
    assert!(world.dns.queries().is_empty());
}
