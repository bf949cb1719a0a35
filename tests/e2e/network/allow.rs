//! The host and its LAN are closed, until the user opens them.

use super::{GREETING, assert_closed, assert_open, running};
use crate::rig::*;

fn allow(project: &Project, arguments: &str) -> Run {
    project.lbox(["net", "allow"]).args(arguments.split(' '))
}

#[test]
fn the_host_and_the_lan_open_with_each_form_of_rule_and_close_again() {
    let world = World::new();
    let host = Server::http(("0.0.0.0", 8000), GREETING);
    let neighbour = world.on_internet(|| Server::http((NEIGHBOUR_ADDRESS, 8000), GREETING));
    world.dns.add("nas.corp.example", NEIGHBOUR_ADDRESS);
    world.dns.add("rebound.example", "127.0.0.1");
    let project = running(&world, "app");

    let cases = [
        ("host.lbox.internal:8000", "host:8000"),
        ("rebound.example:8000", "rebound.example:8000"),
        ("192.0.2.2:8000", HOST_ADDRESS),
        ("192.0.2.1:8000", "192.0.2.1:8000"),
        ("192.0.2.1:8000", "192.0.2.0/24"),
        ("nas.corp.example:8000", "nas.corp.example"),
        ("nas.corp.example:8000", "*.corp.example"),
    ];
    for (done, (place, rule)) in cases.into_iter().enumerate() {
        assert_closed(&project, place).says("lbox net allow");
        assert_eq!(host.connections() + neighbour.connections(), done);
        allow(&project, rule).ok().says(rule);
        assert_open(&project, place);
        allow(&project, &format!("--remove {rule}")).ok();
    }
    assert_closed(&project, "nas.corp.example:8000");
}

#[test]
fn a_host_port_has_three_names_stays_open_after_a_restart_and_opens_nothing_else() {
    let world = World::new();
    let _servers = [8000, 8001].map(|port| Server::http(("127.0.0.1", port), GREETING));
    let [project, other] = ["app", "other"].map(|name| running(&world, name));

    allow(&project, "host:8000").ok();
    project.lbox(["stop"]).ok();
    for name in ["lbox", "docker", "containers"] {
        assert_open(&project, &format!("host.{name}.internal:8000"));
    }
    assert_closed(&project, "host.lbox.internal:8001");
    assert_closed(&other, "host.lbox.internal:8000");
}

#[test]
fn a_global_rule_reaches_every_running_box() {
    let world = World::new();
    let _server = Server::http(("::1", 8000), GREETING);
    let projects = ["one", "two"].map(|name| running(&world, name));

    world.lbox(["net", "allow", "--global", "host:8000"]).ok().says("every project");
    allow(&projects[0], "--remove host:8000").fails().says("--global");
    for project in &projects {
        assert_open(project, "host.lbox.internal:8000");
    }
    allow(&projects[0], "--remove --global host:8000").ok();
    for project in &projects {
        assert_closed(project, "host.lbox.internal:8000");
    }
}

#[test]
fn a_bad_rule_is_named_and_nothing_is_saved() {
    let world = World::new();
    let project = world.project("app", json!({ "image": BUSYBOX }));
    for rule in ["host", "host:0", "host:70000", "192.0.2.0/33", "a*.example", "http://example.org/", "*"] {
        allow(&project, &format!("example.org {rule}")).fails().says(rule).says("hint:");
    }
    assert!(!world.user.home.join(".config/lbox/config.toml").exists());
}

#[test]
fn personal_settings_map_a_name_to_an_address() {
    let world = World::new();
    let _host = Server::http(("127.0.0.1", 8000), GREETING);
    let _neighbour = world.on_internet(|| Server::http((NEIGHBOUR_ADDRESS, 80), GREETING));
    world
        .settings(&format!("[network.hosts]\n'db.test' = '127.0.0.1'\n'nas.test' = '{NEIGHBOUR_ADDRESS}'\n"));
    let project = running(&world, "app");

    assert_open(&project, "db.test:8000");
    assert_open(&project, "nas.test");
    assert_closed(&project, "host.lbox.internal:8000");
    assert!(world.dns.queries().is_empty());
}
