//! `forwardPorts`.

use std::net::TcpStream;

use super::{GREETING, assert_closed, assert_open, fetch, running};
use crate::rig::*;

fn project<'a>(world: &'a World, ports: &[u16]) -> Project<'a> {
    let project =
        world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev", "forwardPorts": ports }));
    project.write("index.html", GREETING);
    project
}

fn serve(project: &Project, address: &str) -> Running {
    let server = project.lbox(["exec", "--", "httpd", "-f", "-p", address]).spawn();
    wait_until("the server in the box", || fetch(project, address).output().code == 0);
    server
}

#[test]
fn servers_on_the_boxs_loopback_appear_on_the_hosts_loopback_only() {
    let world = World::new();
    let project = project(&world, &[3000, 4000]);
    project.lbox(["up", "--net", "none"]).ok().says("Port 3000 is at 127.0.0.1:3000");
    let _servers = ["127.0.0.1:3000", "[::1]:4000"].map(|address| serve(&project, address));

    for place in ["127.0.0.1:3000", "[::1]:3000", "127.0.0.1:4000", "[::1]:4000"] {
        assert_eq!(curl(&format!("http://{place}/"), &[]).body, GREETING);
    }
    let _control = Server::echo(("0.0.0.0", 7));
    let connects = |ip, port| TcpStream::connect(format!("{ip}:{port}")).is_ok();
    assert!(world.on_internet(|| connects(HOST_ADDRESS, 7) && !connects(HOST_ADDRESS, 3000)));

    project.lbox(["stop"]).ok();
    assert!(!connects("127.0.0.1", 3000));
}

#[test]
fn a_port_that_is_taken_or_needs_root_moves() {
    let world = World::new();
    let _taken = Server::http(("127.0.0.1", 3000), "the host's own");
    let project = project(&world, &[3000, 80]);
    let up =
        project.lbox(["up", "--json"]).ok().says("port 3000 is in use").says("port 80 needs root").json();
    assert_eq!(
        [&up["ports"][0]["address"], &up["ports"][1]["address"]],
        ["127.0.0.1:3001", "127.0.0.1:8080"]
    );

    let _server = serve(&project, "127.0.0.1:3000");
    assert_eq!(curl("http://127.0.0.1:3001/", &[]).body, GREETING);
    assert_eq!(curl("http://127.0.0.1:3000/", &[]).body, "the host's own");
}

#[test]
fn p1_a_box_reaches_anothers_port_only_by_a_rule_with_its_number() {
    let world = World::new();
    let project = project(&world, &[3000]);
    project.lbox(["up"]).ok();
    let _server = serve(&project, "0.0.0.0:3000");
    world.settings("[network.hosts]\n'loop.test' = '127.0.0.1'\n");
    let other = running(&world, "other");

    // Every box has this address on its eth0.
    assert_open(&project, "198.19.64.2:3000");
    for place in ["198.19.64.2:3000", "198.19.64.1:3000", "127.0.0.1:3000"] {
        fetch(&other, place).fails();
    }
    for place in ["host.lbox.internal:3000", "loop.test:3000"] {
        assert_closed(&other, place).says("a port forwarded from a box");
    }
    other.lbox(["net", "allow", "host:3000"]).ok();
    assert_open(&other, "host.lbox.internal:3000");
}
