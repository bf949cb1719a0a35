//! Listeners that nobody declared.

use std::io::Read;

use super::*;

#[test]
fn listeners_come_and_go_by_themselves_on_loopback_only() {
    let world = World::new();
    let _taken = Server::http(("127.0.0.1", 3100), "the host's own");
    let project = running(&world, "app", json!({}));
    project.lbox(["ports"]).ok().says("Nothing listens");
    serve(&project, &["127.0.0.1:3000", "[::1]:3001", "0.0.0.0:3002", "[::]:3003", "198.19.64.2:3004"]);
    (3000..=3004).for_each(await_page);
    let _control = Server::echo(("0.0.0.0", 7));
    let connects = |port| TcpStream::connect((HOST_ADDRESS, port)).is_ok();
    assert!(world.on_internet(|| connects(7) && !connects(3002)));

    serve(&project, &["3100"]);
    project.root_sh("httpd -p 80").ok();
    [3101, 8080].into_iter().for_each(await_page);
    assert_eq!(curl("http://127.0.0.1:3100/", &[]).body, "the host's own");
    let table = project.lbox(["ports"]).ok().says("ip_unprivileged_port_start");
    table.prints("http://localhost:3101").prints("port 3100 is in use").prints("port 80 needs root");
    let moved = "port 3100 is at http://localhost:3101 instead";
    wait_until("the move in the log", || project.lbox(["logs"]).ok().stdout.contains(moved));

    project.root_sh("killall httpd").ok();
    wait_until("the ports to go", || !is_open(3000) && !is_open(3101));
    project.sh("for port in $(seq 4000 4129); do httpd -p $port; done").ok();
    assert_closed(&project, 4129, "at most 128");
    await_page(4127);
}

#[test]
fn attributes_apply_by_number_range_and_command() {
    let world = World::new();
    let taken = Server::silent(("127.0.0.1", 3300));
    let attributes = json!({
        "3000": { "label": "Shop", "protocol": "https" },
        "3000-3009": { "onAutoForward": "ignore" },
        "^httpd .*-r admin": { "label": "Admin", "onAutoForward": "silent" },
        "3300": { "requireLocalPort": true },
    });
    let other = json!({ "label": "Other" });
    let project =
        running(&world, "app", json!({ "portsAttributes": attributes, "otherPortsAttributes": other }));
    serve(&project, &["3000", "3001", "3100 -r admin", "3200", "3300"]);
    project.root_sh("httpd -p 3101 -r admin").ok();

    assert_eq!(listed(&project, 3000)["url"], "https://localhost:3000");
    for (port, label) in [(3000, "Shop"), (3100, "Admin"), (3101, "Admin"), (3200, "Other")] {
        assert_eq!(listed(&project, port)["label"], label);
    }
    assert_closed(&project, 3001, "ignore");
    assert_closed(&project, 3300, "requireLocalPort");
    project.lbox(["ports", "add", "3300"]).fails().says("in use");
    assert!(!is_open(3001) && !is_open(3301));
    drop(taken);
    wait_until("the freed port", || listed(&project, 3300)["address"] == "127.0.0.1:3300");
    let log = || project.lbox(["logs"]).ok().stdout;
    wait_until("the news in the log", || log().contains("port 3300 is at"));
    assert!(log().contains("port 3200 (Other)") && !log().contains("Admin"), "{}", log());
}

#[test]
fn the_user_and_the_mode_decide_what_stays_forwarded() {
    let world = World::new();
    let project = running(&world, "app", json!({ "forwardPorts": [3000] }));
    serve(&project, &["3000", "3001", "3002"]);
    (3000..=3002).for_each(await_page);

    project.lbox(["ports", "remove", "3001"]).ok().says("no longer forwarded");
    project.sh("killall httpd; while pidof httpd; do sleep 0.05; done").ok();
    serve(&project, &["3000", "3001", "3002"]);
    assert_closed(&project, 3001, "you removed it");
    assert!(!is_open(3001));

    let mut idle = TcpStream::connect("127.0.0.1:3002").unwrap();
    idle.set_read_timeout(Some(PATIENCE)).unwrap();
    project.lbox(["up", "--net", "none"]).ok();
    assert!(is_open(3000) && !is_open(3002));
    assert_eq!(idle.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
    assert_closed(&project, 3002, "only declared ports");

    project.lbox(["ports", "add", "3000:3001"]).fails().says("in use");
    project.lbox(["ports", "add", "0"]).fails().says("from 1 to 65535");
    project
        .lbox(["ports", "add", "4001:3001", "--label", "API"])
        .ok()
        .says("(API) is at http://localhost:4001");
    await_page(4001);
    project.lbox(["up", "--net", "open"]).ok();
    await_page(3002);
    project.lbox(["stop"]).ok();
    project.lbox(["ports"]).fails().says("is stopped");
}

#[test]
fn a_box_cannot_pose_as_a_service_of_the_host() {
    let world = World::new();
    let (squatter, victim) = (running(&world, "squatter", json!({})), running(&world, "victim", json!({})));
    squatter.lbox(["net", "allow", "host:5100"]).ok();
    victim.lbox(["net", "allow", "host:5432"]).ok();
    serve(&squatter, &["5100", "5432", "6010"]);
    [5101, 5432, 6020].into_iter().for_each(await_page);
    assert!(!is_open(5100) && !is_open(6010));

    let fetch = || victim.sh("wget -qO- http://host.lbox.internal:5432/");
    fetch().fails().says("nobody declared");
    squatter.lbox(["ports", "add", "5432"]).ok();
    assert_eq!(fetch().ok().stdout, PAGE);
}
