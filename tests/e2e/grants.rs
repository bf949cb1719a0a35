//! What reaches past the project needs the user's answer.

use std::net::TcpStream;

use crate::properties::{busybox, on_busybox};
use crate::rig::*;

const NOTES: &str = "type=bind,source=${localEnv:HOME}/notes,target=/notes";

fn world_with_notes() -> World {
    let world = World::new();
    world.user.write(&world.user.home.join("notes/file"), "private\n");
    world
}

fn sees_notes(project: &Project) -> bool {
    project.sh("cat /notes/file; true").ok().stdout == "private\n"
}

#[test]
fn p5_every_kind_of_request_is_listed_and_works_only_if_granted() {
    let world = world_with_notes();
    world.user.write(&world.user.home.join("outside.env"), "FROM_FILE=file\n");
    world.user.write(&world.user.home.join("repo/.git/HEAD"), "");
    let _service = Server::http(("127.0.0.1", 7000), "loopback\n");
    let project = busybox(
        &world,
        "repo/app",
        json!({
            "initializeCommand": "touch initialized",
            "mounts": [NOTES, "source=common,target=/common,type=volume,external=true"],
            "containerEnv": { "A": "${localEnv:ONE}" },
            "secrets": { "THREE": {} },
            "appPort": "0.0.0.0:8000:8000",
            "runArgs": ["--env-file=${localEnv:HOME}/outside.env", "-e", "TWO", "--device=/dev/ttyUSB99", "--network=host"],
        }),
    );
    let lbox =
        |arguments: &[&str]| project.lbox(arguments).env("ONE", "v1").env("TWO", "v2").env("THREE", "v3");
    let reach = || {
        let script = "echo $A $TWO $THREE $FROM_FILE $(cat /notes/file) $(ls -d ../.git) $(wget -qO- http://host.docker.internal:7000/)";
        let is_published = world.on_internet(|| TcpStream::connect(format!("{HOST_ADDRESS}:8000")).is_ok());
        (project.sh(script).ok().stdout, is_published, project.has("initialized"))
    };

    let list = lbox(&["up"]).fails().says("--trust").says("--without-grants").stderr;
    for request in [
        "touch initialized",
        "/notes",
        "volume common",
        "variable ONE",
        "variable TWO",
        "variable THREE",
        "0.0.0.0:8000",
        "outside.env",
        "/dev/ttyUSB99",
        "localhost",
        "git repository",
        "asked by devcontainer.json",
    ] {
        assert!(list.contains(request), "{request} is not in:\n{list}");
    }
    assert_eq!(world.lbox(["ls", "--json"]).ok().json(), json!([]));

    lbox(&["up", "--without-grants"]).ok().says("not granted");
    assert_eq!(reach(), ("\n".into(), false, false));
    project.lbox(["stop"]).ok();
    lbox(&["up", "--trust"]).ok();
    assert_eq!(reach(), ("v1 v2 v3 file private ../.git loopback\n".into(), true, true));

    lbox(&["up", "--without-grants"]).fails().says("lbox stop");
    project.lbox(["stop"]).ok();
    std::fs::remove_file(project.path.join("initialized")).unwrap();
    lbox(&["up", "--without-grants"]).ok();
    assert_eq!(reach(), ("\n".into(), false, false));
}

#[test]
fn p5_an_images_label_must_ask_too() {
    let world = world_with_notes();
    world.settings("network.mode = \"none\"\n");
    let _service = Server::http(("127.0.0.1", 7000), "loopback\n");
    let label = json!([{
        "mounts": [NOTES, "source=common,target=/common,type=volume,volume-label=lbox.shared"],
        "remoteEnv": { "A": "${localEnv:TOKEN}" },
        "customizations": { "lbox": { "network": { "mode": "open", "allow": ["host:7000"] } } },
    }]);
    let image = world.image(BUSYBOX).label("devcontainer.metadata", label).push("greedy");
    let project = busybox(&world, "app", json!({ "image": image.reference }));
    let lbox = |arguments: &[&str]| project.lbox(arguments).env("TOKEN", "token");
    let reach = || {
        project.sh("echo $A $(cat /notes/file) $(wget -qO- http://host.docker.internal:7000/)").ok().stdout
    };

    let list = lbox(&["up"]).fails().stderr;
    assert_eq!(list.matches("asked by the image").count(), 5, "{list}");
    lbox(&["up", "--without-grants"]).ok();
    assert_eq!(reach(), "\n");
    lbox(&["rebuild", "--trust"]).ok();
    assert_eq!(reach(), "token private loopback\n");
}

#[test]
fn one_screen_takes_a_partial_answer_that_trust_shows_and_revokes() {
    let world = world_with_notes();
    let project =
        busybox(&world, "app", json!({ "mounts": [NOTES], "containerEnv": { "A": "${localEnv:TOKEN}" } }));
    let up = || project.lbox(["up"]).env("TOKEN", "token");
    assert_ne!(up().terminal().expect("Allow which?").send("\r").expect("nothing was started").wait(), 0);

    let mut terminal = up().terminal();
    terminal
        .expect("1. Give the box the value of your variable TOKEN")
        .expect("2. Let the box read and change");
    assert_eq!(terminal.expect("Allow which?").send("3\r").expect("Allow which?").send("2\r").wait(), 0);
    project.lbox(["stop"]).ok();
    up().ok().says("not granted").says("TOKEN");
    assert!(sees_notes(&project));
    assert_eq!(project.sh("echo [$A]").ok().stdout, "[]\n");

    project.lbox(["trust"]).ok().prints("declined").prints("allowed").prints("/notes");
    let answers = project.lbox(["trust", "--json"]).ok().json();
    let mount = answers.as_array().unwrap().iter().find(|answer| answer["grant"]["kind"] == "mount").unwrap();
    project.lbox(["trust", "revoke", "nonsense"]).fails().says("lbox trust");
    project.lbox(["trust", "revoke", mount["id"].as_str().unwrap()]).ok().says("until `lbox stop`");
    project.lbox(["stop"]).ok();
    up().fails().says("/notes");
    assert!(!sees_notes(&project));
    project.lbox(["trust", "revoke", "--all"]).ok();
    assert_eq!(project.lbox(["trust", "--json"]).ok().json(), json!([]));
}

#[test]
fn revoking_the_hosts_loopback_closes_it_at_once() {
    let world = World::new();
    let _service = Server::http(("127.0.0.1", 7000), "loopback");
    let config = json!({ "runArgs": ["--net", "host"], "portsAttributes": { "8000": {}, "8001": { "onAutoForward": "ignore" } } });
    let project = busybox(&world, "app", config);
    let said = project.lbox(["up", "--trust"]).ok().says("Port 8000").stderr;
    assert!(!said.contains("8001"), "{said}");
    let fetch = || project.sh("wget -qO- http://host.docker.internal:7000/");
    fetch().ok().prints("loopback");
    project.lbox(["trust", "revoke", "--all"]).ok();
    fetch().fails();
}

#[test]
fn p5_a_box_that_edits_its_configuration_gains_nothing() {
    let world = world_with_notes();
    let project = busybox(&world, "app", json!({ "mounts": [format!("{NOTES},readonly")] }));
    project.lbox(["up", "--trust"]).ok();
    project.lbox(["rebuild"]).ok();

    let wider = on_busybox(json!({ "mounts": [NOTES], "initializeCommand": "touch escaped" }));
    project.sh("cat > .devcontainer/devcontainer.json").stdin(wider.to_string()).ok();
    for restart in [&["exec", "true"][..], &["up"], &["up", "--trust"]] {
        project.lbox(["stop"]).ok();
        project.lbox(restart).ok();
        project.sh("touch /notes/planted").fails().says("Read-only");
    }
    project.lbox(["rebuild"]).fails().says("read and change").says("touch escaped");
    assert!(!project.has("escaped"));

    project.lbox(["rebuild", "--trust"]).ok();
    project.sh("touch /notes/planted && test -e escaped").ok();
}

#[test]
fn an_answer_is_forgotten_once_a_box_has_started_without_the_request() {
    let world = world_with_notes();
    let project = busybox(&world, "app", json!({ "mounts": [NOTES] }));
    project.lbox(["up", "--trust"]).ok();
    project.configure(on_busybox(json!({ "remoteUser": "stranger" })));
    project.lbox(["rebuild"]).fails();
    assert!(sees_notes(&project));

    project.configure(on_busybox(json!({})));
    project.lbox(["rebuild"]).ok();
    project.configure(on_busybox(json!({ "mounts": [NOTES] })));
    project.lbox(["rebuild"]).fails().says("/notes");
}

#[test]
fn initialize_command_asks_again_once_the_box_has_run_unless_always() {
    let world = World::new();
    let project = busybox(&world, "app", json!({ "initializeCommand": "id -un >> ran" }));
    let answer = |how_long: &str| {
        let mut terminal = project.lbox(["up"]).terminal();
        terminal.expect("id -un >> ran").expect("Allow which?").send("a\r");
        assert_eq!(terminal.expect("can run anything").expect("\"always\":").send(how_long).wait(), 0);
        project.lbox(["stop"]).ok();
    };
    answer("\r");
    project.lbox(["up"]).fails().says("id -un >> ran");
    project.sh("true").ok();
    project.lbox(["stop"]).ok();
    assert_eq!(project.read("ran"), "tester\n");

    answer("always\r");
    project.lbox(["up"]).ok();
    project.lbox(["stop"]).ok();
    project.sh("true").ok();
    assert_eq!(project.read("ran"), "tester\n".repeat(3));

    project.configure(on_busybox(json!({ "initializeCommand": "exit 3" })));
    project.lbox(["rebuild"]).fails().says("exit 3").says("--trust");
    project.lbox(["rebuild", "--trust"]).fails().says("initializeCommand failed");
}

#[test]
fn initialize_command_can_make_what_the_box_mounts() {
    let world = World::new();
    let config = json!({ "initializeCommand": "mkdir ~/notes && echo private > ~/notes/file && echo A=1 > .env", "mounts": [NOTES], "runArgs": ["--env-file", ".env"] });
    let project = busybox(&world, "app", config);
    project.lbox(["up", "--trust"]).ok();
    assert!(sees_notes(&project));
    project.sh("test $A = 1").ok();
}

#[test]
fn opening_the_home_folder_needs_approval() {
    let world = World::new();
    let home = world.folder("");
    home.configure(on_busybox(json!({})));
    home.lbox(["up"]).fails().says("DANGER").says("your whole home folder");
    home.lbox(["up", "--without-grants"]).fails().says("not approved");
    home.lbox(["up", "--trust"]).ok();
    home.sh("test -d .devcontainer").ok();
}

#[test]
fn a_team_can_close_the_network_without_asking() {
    let world = World::new();
    let _site = world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), "reached"));
    for (mode, status) in [("open", 0), ("none", 1)] {
        let project =
            busybox(&world, mode, json!({ "customizations": { "lbox": { "network": { "mode": mode } } } }));
        project.lbox(["up"]).ok();
        assert_eq!(project.sh(&format!("wget -qO- http://{PUBLIC_ADDRESS}/")).output().code, status);
    }
}

#[test]
fn without_grants_neither_uses_nor_stores_an_answer() {
    let world = World::new();
    let project = busybox(&world, "app", json!({ "image": format!("${{localEnv:BASE:{BUSYBOX}}}") }));
    let rebuild = |flag| project.lbox(["rebuild", flag]).env("BASE", "localhost:5000/absent");
    rebuild("--without-grants").ok();
    assert_eq!(project.lbox(["trust", "--json"]).ok().json(), json!([]));
    rebuild("--trust").fails().says("absent");
    rebuild("--without-grants").ok();
}
