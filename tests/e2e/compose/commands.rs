//! The commands, as they apply to a project with several services.

use nix::sys::signal::Signal;

use super::{project, project_with, write_compose};
use crate::rig::{BUSYBOX, Project, World, json};

/// `app` waits for `db`, whose command goes in for `COMMAND`.
const PAIR: &str = r#"
services:
  app:
    image: BUSYBOX
    command: sleep infinity
    volumes: ["..:/workspace", "data:/data"]
    depends_on: { db: { condition: service_healthy } }
  db:
    image: BUSYBOX
    command: [sh, -c, "COMMAND"]
    volumes: ["data:/data"]
    healthcheck: { test: test -e /data/ready, interval: 50ms, retries: 2000 }
volumes: { data: {} }
"#;

fn pair(command: &str) -> String {
    PAIR.replace("COMMAND", command)
}

fn in_service(project: &Project<'_>, service: &str, script: &str) -> String {
    project.lbox(["exec", "--service", service, "--", "sh", "-c", script]).ok().stdout
}

fn assert_nothing_runs(world: &World) {
    for text in ["sleep", "internal supervisor"] {
        assert!(world.processes_with(text).is_empty(), "{text} is left");
    }
}

#[test]
fn commands_reach_a_service() {
    let world = World::new();
    let compose = pair(
        "trap 'rm /data/ready; echo goodbye; exit' TERM; echo hello; sleep 0.2; touch /data/ready; \
         sleep 999 & wait",
    );
    let compose = compose
        .replace("  db:\n", "  db:\n    user: dev\n    working_dir: /tmp\n    environment: [ROLE=db]\n");
    let project = project_with(&world, &compose, json!({ "postStartCommand": "ls /data >> seen" }));
    project.lbox(["up"]).ok().says("Service db is healthy");

    let own_view = "echo $(id -un) $PWD $ROLE";
    assert_eq!(in_service(&project, "db", own_view), "dev /tmp db\n");
    assert_eq!(in_service(&project, "app", own_view), "dev /workspace\n");
    let shell = project.lbox(["shell", "--service", "db", "-u", "root", "-w", "/etc", "-e", "ROLE=x"]);
    assert_eq!(shell.stdin(own_view).ok().stdout, "root /etc x\n");

    project.lbox(["ls", "--service"]).ok().prints("running (healthy)");
    let listed = || project.lbox(["ls", "--service", "db", "--json"]).ok().json();
    assert_eq!(listed()[0]["health"], "healthy");

    let follower = project.lbox(["logs", "--service", "db", "--follow"]).spawn();
    follower.expect("hello");
    project.lbox(["stop"]).ok();
    follower.wait().prints("goodbye");
    project.lbox(["logs", "--service", "db"]).ok().prints("goodbye");
    for command in ["ls", "logs", "shell"] {
        project.lbox([command, "--service", "bd"]).fails().says("app, db");
    }
    assert_eq!(listed()[0]["status"], "stopped");

    assert_eq!(project.sh("cat seen").ok().stdout, "ready\nready\n");
    project.lbox(["rm", "--force"]).ok().says("kept the volumes");
    project.lbox(["rm", "--volumes"]).ok().says("Removed the volumes");
    assert_nothing_runs(&world);
}

#[test]
fn a_start_that_fails_or_is_interrupted_loses_nothing() {
    let world = World::new();
    let (broken, stuck) = (pair("echo no such table; exit 3"), pair("exec sleep 999"));
    let project = project(&world, &broken.replace("/data/ready", "/ready"));
    let interrupt = |command| {
        let start = project.lbox([command]).spawn();
        start.expect("Service db has started");
        start.signal(Signal::SIGINT);
        assert_eq!(start.wait().code, 130);
        assert_nothing_runs(&world);
    };
    let write = |compose: &str| write_compose(&project, &compose.replace("/data/ready", "/ready"));

    project.lbox(["up"]).fails().says("no such table");
    assert_nothing_runs(&world);
    write(&stuck);
    interrupt("up");
    assert_eq!(project.lbox(["ls", "--json"]).ok().json(), json!([]));

    write(&pair("test -e /poison && echo poisoned && exit 1; touch /ready; exec sleep 999"));
    project.lbox(["up"]).ok();
    project.sh("echo mine > ~/note").ok();
    in_service(&project, "db", "echo theirs > /note");

    write(&stuck.replacen("image: BUSYBOX\n    command: [", "image: localhost:5000/none\n    command: [", 1));
    project.lbox(["rebuild"]).fails().says("the service db has no image");
    project.lbox(["ls"]).ok().prints("running");
    write(&stuck.replace("retries: 2000", "retries: 2"));
    project.lbox(["rebuild"]).fails().says("healthy");
    assert_nothing_runs(&world);
    write(&stuck);
    interrupt("rebuild");
    assert_eq!(project.sh("cat ~/note").ok().stdout, "mine\n");
    assert_eq!(in_service(&project, "db", "cat /note; rm /ready; touch /poison"), "theirs\n");

    project.lbox(["stop"]).ok();
    project.sh("true").fails().says("poisoned");
    assert_nothing_runs(&world);
    project.lbox(["logs", "--service", "db"]).ok().prints("poisoned");
}

#[test]
fn images_are_built_or_pulled_once_and_then_pinned() {
    let world = World::new();
    let publish = |version| world.image(BUSYBOX).config("Env", json!(["PATH=/bin", version])).push("cache");
    let project = project_with(
        &world,
        "services:
          app: { image: BUSYBOX, command: sleep infinity, volumes: ['..:/workspace'] }
          cache: { image: 'localhost:5000/cache', command: sleep infinity }
          worker: { build: worker, command: sleep infinity }",
        json!({}),
    );
    let write_dockerfile = |word| {
        project.write(".devcontainer/worker/Dockerfile", format!("FROM {BUSYBOX}\nRUN echo {word} > /word"));
    };
    let versions = || in_service(&project, "cache", "echo $V") + &in_service(&project, "worker", "cat /word");
    publish("V=1");
    write_dockerfile("one");
    project.lbox(["build"]).ok().says("Building the service worker");
    project.lbox(["up"]).ok();

    publish("V=2");
    write_dockerfile("two");
    project.lbox(["stop"]).ok();
    project.lbox(["pull", "localhost:5000/cache"]).ok();
    project.lbox(["up"]).ok().says("worker/Dockerfile changed");
    assert_eq!(versions(), "1\none\n");

    publish("V=3");
    project.lbox(["rebuild", "--pull"]).ok();
    assert_eq!(versions(), "3\ntwo\n");
}

#[test]
fn initialize_command_may_write_what_compose_reads() {
    let world = World::new();
    let project = project_with(
        &world,
        "services:
          app: { image: '${IMAGE:?}', command: sleep infinity, volumes: ['..:/workspace'] }
          db: { image: '${IMAGE}', command: sleep infinity, volumes: ['../../shared:/shared'] }",
        json!({ "initializeCommand": format!("echo IMAGE={BUSYBOX} > .devcontainer/.env") }),
    );
    world.user.create_folder(&world.user.home.join("shared"));
    project.lbox(["up", "--trust"]).ok();

    // A link that only a sibling could have made is not followed, unlike the user's own.
    in_service(&project, "db", "ln -s .. /shared/link");
    world.lbox(["up", "shared/link/shop"]).fails().says("link");
    world.command("ln").args(["-s", ".", "mine"]).ok();
    world.lbox(["up", "mine/shop"]).ok();
}
