//! What a box reaches through its gateway.

mod allow;
mod ports;

use crate::rig::*;

const GREETING: &str = "greetings\n";

#[track_caller]
fn running<'a>(world: &'a World, name: &str) -> Project<'a> {
    let project = world.project(name, json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    project.lbox(["up"]).ok();
    project
}

fn public_site(world: &World) -> Server {
    world.dns.add("example.org", PUBLIC_ADDRESS);
    world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), GREETING))
}

fn fetch(project: &Project, place: &str) -> Run {
    project.lbox(["exec", "--", "wget", "-qO-", &format!("http://{place}/")])
}

#[track_caller]
fn assert_open(project: &Project, place: &str) {
    assert_eq!(fetch(project, place).ok().stdout, GREETING);
}

#[track_caller]
fn assert_closed(project: &Project, place: &str) -> Output {
    fetch(project, place).fails().says("403").says(&format!("refused {place}"))
}

#[test]
fn busybox_resolves_names_and_reaches_any_tcp_port() {
    let world = World::new();
    let _site = public_site(&world);
    world.dns.add("six.example.org", PUBLIC_ADDRESS_6);
    let _others = world.on_internet(|| {
        [Server::echo((PUBLIC_ADDRESS, 65535)), Server::http((PUBLIC_ADDRESS_6, 80), GREETING)]
    });
    let project = running(&world, "app");

    project.sh("nslookup example.org").ok().prints(PUBLIC_ADDRESS);
    for place in ["example.org", PUBLIC_ADDRESS, "six.example.org"] {
        assert_open(&project, place);
    }
    assert_eq!(project.sh("echo bounce | nc example.org 65535").ok().stdout, "bounce\n");
    fetch(&project, "absent.example.org").fails().says("bad address");
}

#[test]
fn curl_fetches_over_tls_and_is_told_how_to_open_what_is_closed() {
    let world = World::new();
    let registry = TlsRegistry::start(&world, json!({}));
    world.dns.add(TlsRegistry::NAME, PUBLIC_ADDRESS);
    let database = Server::echo(("127.0.0.1", 5432));
    let project = world.project("app", json!({ "image": DEBIAN, "remoteUser": "vscode" }));
    project.write("ca.crt", std::fs::read(&registry.ca).unwrap());
    project.lbox(["up"]).ok();

    project.sh("getent hosts registry.example.org").ok().prints(PUBLIC_ADDRESS);
    project.sh("curl -fsS --cacert ca.crt https://registry.example.org/v2/_catalog").ok().prints("busybox");

    let advice = "run `lbox net allow host:5432` on the host";
    project.sh("curl -sS host.lbox.internal:5432").ok().prints(advice);
    project.sh("curl -sS https://host.lbox.internal:5432").fails().says(advice);
    wait_until("the refusal in the log", || project.lbox(["logs"]).ok().stdout.contains(advice));
    assert_eq!(database.connections(), 0);
    assert!(!project.sh("false").fails().stderr.contains("refused"));
}

#[test]
fn mode_none_comes_from_the_flag_the_file_or_the_settings() {
    let world = World::new();
    let site = public_site(&world);
    world.settings("[projects.'~/settings']\nnetwork.mode = 'none'\n");
    let plain = json!({ "image": BUSYBOX });
    let closed = json!({ "image": BUSYBOX, "customizations": { "lbox": { "network": { "mode": "none" } } } });

    let cases = [("flag", &plain, &["--net", "none"][..]), ("file", &closed, &[]), ("settings", &plain, &[])];
    for (name, configuration, flags) in cases {
        let project = world.project(name, configuration);
        project.lbox(["up"]).args(flags).ok();
        assert_closed(&project, "example.org").says("the box has no network");
        project.lbox(["stop"]).ok();
        project.lbox(["up"]).ok();
        assert_closed(&project, PUBLIC_ADDRESS);
    }
    assert_eq!((site.connections(), world.dns.queries()), (0, vec![]));
    assert_open(&running(&world, "control"), "example.org");
}

#[test]
fn the_mode_of_a_running_box_changes_at_once_and_outranks_rules() {
    let world = World::new();
    let _servers = [public_site(&world), Server::http(("127.0.0.1", 8000), GREETING)];
    let project = running(&world, "app");
    project.lbox(["net", "allow", "host:8000"]).ok();
    let places = ["example.org", "host.lbox.internal:8000"];

    project.lbox(["up", "--net", "none"]).ok();
    project.lbox(["net", "allow", "example.org"]).ok();
    for place in places {
        assert_closed(&project, place);
    }
    project.lbox(["up", "--net", "open"]).ok();
    for place in places {
        assert_open(&project, place);
    }
}

#[test]
fn an_upstream_proxy_carries_connections_and_its_password_stays_outside() {
    let world = World::new();
    let site = world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), GREETING));
    let proxy = Server::proxy(("127.0.0.1", 3128), site.address());
    let project = world.project("app", json!({ "image": BUSYBOX }));
    project.lbox(["up"]).env("HTTPS_PROXY", "http://me:secret@localhost:3128").ok();

    assert_open(&project, "unresolved.example.org:8443");
    let request = &proxy.requests()[0];
    assert!(request.starts_with("CONNECT unresolved.example.org:8443 "), "{request}");
    assert!(request.contains("Basic bWU6c2VjcmV0"), "{request}");

    assert!(!project.sh("env").ok().stdout.contains("secret"));
    assert_closed(&project, "host.lbox.internal:3128");
    assert_eq!(proxy.connections(), 1);
}
