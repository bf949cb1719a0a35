//! How services reach each other, the internet and the host.

use super::{project, project_with};
use crate::rig::*;

const GREETING: &str = "greetings\n";

/// Every service answers on port 8000 with the word that it is given.
const SERVER: &str = r#"
x-server: &server
  image: BUSYBOX
  cap_add: [NET_ADMIN, NET_RAW]
  stop_grace_period: 0s
  command: [sh, -c, 'mkdir -p /www; echo $$WORD > /www/index.html; exec httpd -f -p $$(hostname -i):8000 -h /www']
"#;

const TIERS: &str = "
services:
  app: { <<: *server, environment: [WORD=app], volumes: ['..:/workspace'], networks: [front, back] }
  web: { <<: *server, environment: [WORD=web], networks: [front] }
  db: { <<: *server, environment: [WORD=db], networks: { back: { aliases: [Store, db.example.org] } } }
networks:
  front:
  back: { internal: true }
";

fn sh(project: &Project, service: &str, script: &str) -> Run {
    project.lbox(["exec", "--service", service, "--user", "root", "--", "sh", "-c", script])
}

fn fetch(project: &Project, service: &str, place: &str) -> Run {
    sh(project, service, &format!("timeout 2 wget -qO- http://{place}/"))
}

/// Waits, since a service's server starts after `up` has returned.
#[track_caller]
fn assert_answers(project: &Project, service: &str, place: &str, answer: &str) {
    wait_until(&format!("{place} to answer {service}"), || {
        fetch(project, service, place).output().stdout.trim() == answer.trim()
    });
}

fn address(project: &Project, service: &str) -> String {
    sh(project, service, "hostname -i").ok().stdout.trim().into()
}

#[test]
fn services_reach_those_on_their_networks_by_name_and_no_others() {
    let world = World::new();
    let project = project(&world, &[SERVER, TIERS].concat());
    project.lbox(["up", "--net", "none"]).ok();

    for (from, name, answer) in [
        ("app", "db", "db"),
        ("app", "store", "db"),
        ("app", "db.example.org", "db"),
        ("app", "web", "web"),
        ("app", "app", "app"),
        ("db", "db", "db"),
        ("db", "app", "app"),
    ] {
        assert_answers(&project, from, &format!("{name}:8000"), answer);
    }
    sh(&project, "web", "ping -c 1 app").ok();
    let db = address(&project, "db");
    assert_answers(&project, "app", &format!("{db}:8000"), "db");
    fetch(&project, "web", "db:8000").fails().says("bad address");
    fetch(&project, "web", &format!("{db}:8000")).fails();
    assert_eq!(world.dns.queries(), Vec::<String>::new());

    project.lbox(["stop"]).ok();
    project.lbox(["up"]).ok();
    assert_eq!(address(&project, "db"), db);
}

#[test]
fn the_policy_binds_every_service_and_a_closed_one_cannot_open_itself() {
    let world = World::new();
    world.dns.add("example.org", PUBLIC_ADDRESS);
    let site = world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), GREETING));
    let on_host = Server::http(("127.0.0.1", 9000), GREETING);
    let project = project(&world, &[SERVER, TIERS].concat());
    project.lbox(["up"]).ok();

    fetch(&project, "web", "host.docker.internal:9000").fails().says("403");
    project.lbox(["net", "allow", "host:9000"]).ok();

    // The closed service gives itself the route that the others have. Their link has the same addresses.
    fetch(&project, "db", PUBLIC_ADDRESS).fails().says("unreachable");
    sh(&project, "db", "ip route add default via 198.19.64.1").ok();
    for place in ["example.org", PUBLIC_ADDRESS, "host.docker.internal:9000"] {
        fetch(&project, "db", place).fails();
    }
    sh(&project, "db", "nslookup -type=txt example.org").fails();
    assert_eq!((site.connections(), on_host.connections(), world.dns.queries()), (0, 0, vec![]));

    for place in ["example.org", PUBLIC_ADDRESS, "host.docker.internal:9000"] {
        assert_eq!(fetch(&project, "web", place).ok().stdout, GREETING);
    }
    project.lbox(["up", "--net", "none"]).ok();
    fetch(&project, "web", "example.org").fails().says("403");
    assert_answers(&project, "web", "web:8000", "web");
}

#[test]
fn ports_of_services_are_forwarded_and_listed_by_name() {
    let world = World::new();
    let services = "
services:
  app: { <<: *server, environment: [WORD=app], volumes: ['..:/workspace'] }
  web: { <<: *server, environment: [WORD=web], ports: ['8100:8000'] }
  db: { <<: *server, environment: [WORD=db], network_mode: none }
";
    let forwards =
        json!({ "forwardPorts": ["db:8000"], "otherPortsAttributes": { "onAutoForward": "ignore" } });
    let project = project_with(&world, &[SERVER, services].concat(), forwards);
    project.lbox(["up"]).ok();
    let on_host = |port: u16| project.command("curl").args(["-fsS", &format!("http://127.0.0.1:{port}/")]);
    let assert_forwarded =
        |port, answer: &str| wait_until(answer, || on_host(port).output().stdout.trim() == answer);

    assert_forwarded(8000, "db");
    assert_forwarded(8100, "web");
    project.lbox(["ports"]).ok().prints("db:8000").prints("web:8000");

    project.lbox(["ports", "add", "8200:db:8000"]).ok();
    project.lbox(["ports", "add", "8300:app:8000"]).ok();
    assert_forwarded(8200, "db");
    assert_forwarded(8300, "app");
    project.lbox(["ports", "remove", "db:8000"]).ok();
    on_host(8000).fails();
    on_host(8200).fails();
    assert_forwarded(8100, "web");
    assert_forwarded(8300, "app");
    project.lbox(["ports", "add", "cache:6379"]).fails().says("no service \"cache\"");
}

#[test]
fn containers_of_podman_4_reach_services_by_name() {
    // Its name server passes on no name without a dot.
    nested_containers_reach_services("", "db.lbox.internal");
}

#[test]
fn containers_of_podman_5_reach_services_by_name() {
    nested_containers_reach_services(&format!("engine.path = {}", json!(cached("podman"))), "db");
}

fn nested_containers_reach_services(podman: &str, name_on_own_network: &str) {
    let world = World::new();
    world.settings(&format!(
        "network.hosts.'registry.test' = '127.0.0.1'\nregistries.plain_http = ['registry.test:5000']\n\
         engine.docker_path = {}\n{podman}\n",
        json!(cached("docker"))
    ));
    let project = project(&world, &[SERVER, TIERS].concat());
    project.lbox(["up"]).ok();
    assert_answers(&project, "app", "db:8000", "db");

    project.sh("docker network create own").ok();
    for (flags, name) in [("", "db"), ("--network own", name_on_own_network)] {
        let script = format!("docker run {flags} registry.test:5000/busybox wget -qO- http://{name}:8000/");
        assert_eq!(project.sh(&script).ok().stdout, "db\n");
    }

    // Podman has turned forwarding on in the dev container, which still does not join its two networks.
    let db = address(&project, "db");
    sh(&project, "web", &route_through_app(&db)).ok();
    fetch(&project, "web", &format!("{db}:8000")).fails();
}

fn route_through_app(address: &str) -> String {
    format!(
        "ip route add {address} via $(nslookup -type=a app | awk '/^Address/ {{ a = $2 }} END {{ print a }}')"
    )
}
