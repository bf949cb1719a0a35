//! `lbox audit` and `lbox net log`.

use serde_json::Value;

use super::*;

fn events(project: &Project, filters: &[&str]) -> Vec<Value> {
    let record = project.lbox(["audit", "--json"]).args(filters).ok().stdout;
    record.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn seen(project: &Project, host: &str) -> Value {
    let hosts = project.lbox(["net", "log", "--json"]).ok().json();
    hosts.as_array().unwrap().iter().find(|seen| seen["host"] == host).cloned().unwrap_or_default()
}

#[test]
fn one_timeline_tells_what_happened_without_any_variable() {
    let world = World::new();
    let _site = sites(&world, &["site.example.org", "closed.example.org"]);
    let config = json!({
        "image": BUSYBOX,
        "initializeCommand": "test -n ${localEnv:TOKEN}",
        "postCreateCommand": "echo ${localEnv:TOKEN} >given",
    });
    let project = world.project("app", config);
    project.lbox(["up", "--trust"]).env("TOKEN", "s3cret").ok();
    assert_eq!(project.read("given"), "s3cret\n");
    let follower = project.lbox(["audit", "--follow", "--kind", "denial,box"]).spawn();
    follower.expect("the box started");

    project.lbox(["exec", "-e", "KEY=s3cret", "--", "true", "\x1b[2J\nforged"]).ok();
    assert_open(&project, "site.example.org");
    project.lbox(["net", "deny", "closed.example.org"]).ok();
    fetch(&project, "closed.example.org").fails();
    follower.expect("refused closed.example.org:80");
    project.lbox(["net", "mode", "allowlist"]).ok();
    project.lbox(["trust", "revoke", "--all"]).ok();
    project.lbox(["stop"]).ok();

    let timeline = project.lbox(["audit"]).ok().stdout;
    let mut rest = timeline.as_str();
    for part in [
        "approved: ",
        "initializeCommand: /bin/sh -c 'test -n ${localEnv:TOKEN}'",
        "the box started",
        "postCreateCommand: /bin/sh -c 'echo ${localEnv:TOKEN} >given'",
        "forged",
        "site.example.org:80: sent ",
        "added the rule: deny closed.example.org",
        "refused closed.example.org:80",
        "the network mode is allowlist",
        "revoked: ",
        "the box stopped",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place:\n{timeline}")).1;
    }
    let all = events(&project, &[]);
    assert!(!timeline.contains('\x1b') && timeline.lines().count() == all.len(), "{timeline}");
    assert!(!json!(all).to_string().contains("s3cret"), "{timeline}");

    assert_eq!(events(&project, &["--host", "closed.example.org"]).len(), 1);
    assert_eq!(
        events(&project, &["--host", "*.example.org", "--since", "1h"]).last().unwrap()["event"],
        "refused"
    );
    assert!(events(&project, &["--since", "2999-01-01"]).is_empty());
    project.lbox(["audit", "--since", "teatime"]).fails().says("such as 10m");
    project.lbox(["audit", "--kind", "gossip"]).fails().says("connection");
    project.lbox(["net", "log"]).ok().prints("site.example.org:80").prints("closed.example.org:80");

    project.lbox(["rm", "--force"]).ok();
    assert!(!follower.wait().stdout.contains("site.example.org"));
}

#[test]
fn the_sum_has_builds_and_open_connections_and_outlasts_the_box() {
    let world = World::new();
    let _site = sites(&world, &["build.example.org", "echo.example.org"]);
    let _echo = world.on_internet(|| Server::echo((PUBLIC_ADDRESS, 7)));
    let config = json!({ "build": { "dockerfile": "Dockerfile" } });
    // Root's supervisor and build write the record under another id than its commands do.
    for project in [world.project("app", &config), world.root_project("admin", &config)] {
        project.write(
            ".devcontainer/Dockerfile",
            format!("FROM {BUSYBOX}\nRUN wget -qO- http://build.example.org/\n"),
        );
        project.lbox(["up"]).ok();
        project
            .lbox(["audit"])
            .ok()
            .prints("build.example.org:80 from a build: sent ")
            .prints("the box started");

        let mut talker = project.lbox(["exec", "--", "nc", "echo.example.org", "7"]).spawn();
        talker.send("hello\n");
        talker.expect("hello");
        let open = seen(&project, "echo.example.org");
        assert_eq!([&open["connections"], &open["sent"], &open["received"]], [1, 6, 6]);
        project.lbox(["audit"]).ok().prints("still open");
        talker.send("again\n");
        talker.expect("again");

        project.lbox(["stop"]).ok();
        project.lbox(["rebuild"]).ok();
        assert_eq!(seen(&project, "echo.example.org")["sent"], 12);
        assert_eq!(seen(&project, "build.example.org")["connections"], 1);
        project.lbox(["rm", "--force"]).ok();
    }
}

#[test]
fn a_connection_names_its_compose_service() {
    let world = World::new();
    let _site = sites(&world, &["site.example.org"]);
    let project = world.project("app", json!({ "dockerComposeFile": "compose.yaml", "service": "app" }));
    let service =
        json!({ "image": BUSYBOX, "command": "sleep 1000", "init": true, "stop_grace_period": "0s" });
    project.write(
        ".devcontainer/compose.yaml",
        json!({ "services": { "app": service, "db": service } }).to_string(),
    );
    project.lbox(["up"]).ok();
    project.lbox(["exec", "--service", "db", "--", "wget", "-qO-", "http://site.example.org/"]).ok();
    project.lbox(["audit"]).ok().prints("in db: wget").prints("site.example.org:80 from db: sent ");
}

#[test]
fn each_way_in_and_a_declined_grant_outlast_a_flood() {
    let world = World::new();
    let project =
        world.project("app", json!({ "image": BUSYBOX, "containerEnv": { "A": "${localEnv:TOKEN}" } }));
    let mut up = project.lbox(["up", "--net", "allowlist"]).env("TOKEN", "s3cret").terminal();
    assert_eq!(up.expect("TOKEN").expect("Allow").send("n\r").wait(), 0);
    project.lbox(["shell"]).stdin("true\n").ok();
    project.lbox(["ssh", "--", "echo by-ssh"]).ok();
    project.lbox(["docker", "exec", "app", "echo", "by-docker"]).ok();

    let flood = format!(
        "for n in $(seq 8); do (for port in $(seq 100); do nc </dev/null {PUBLIC_ADDRESS} $port; done) & \
         done >/dev/null 2>&1; wait"
    );
    project.sh(&flood).ok();
    let hosts = project.lbox(["net", "log", "--json"]).ok().json();
    let refused: u64 = hosts.as_array().unwrap().iter().map(|it| it["refused"].as_u64().unwrap()).sum();
    let denials = events(&project, &["--kind", "denial"]);
    let told: u64 = denials.iter().map(|it| it["count"].as_u64().unwrap_or(1)).sum();
    assert_eq!((refused, told), (800, 800));

    let timeline = project.lbox(["audit", "--kind", "grant,command"]).ok();
    timeline
        .prints("declined: ")
        .prints("shell as ")
        .prints("ssh: 'echo by-ssh'")
        .prints("docker as root: echo");
}
