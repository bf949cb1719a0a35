//! How services start, restart, fail and stop.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{project, write_compose};
use crate::rig::*;

/// Every service has the workspace, and writes there what happens to it.
const BASE: &str = "
x-base: &base { image: BUSYBOX, user: dev, volumes: ['..:/workspace'], working_dir: /workspace }
";

const CHAIN: &str = r#"
services:
  db:
    <<: *base
    command: [sh, -c, 'trap "echo db stops >> story; exit" USR1; sleep 0.3; echo db >> story; touch /tmp/up; sleep 7001 & wait']
    stop_signal: SIGUSR1
    healthcheck: { test: test -e /tmp/up, interval: 1h, retries: 1 }
  migrate:
    <<: *base
    command: [sh, -c, 'sleep 0.2; echo migrate >> story']
    depends_on: { db: { condition: service_healthy } }
  extra: { <<: *base, command: [sh, -c, 'echo no licence; exit 4'] }
  app:
    <<: *base
    command: [sh, -c, 'trap "sleep 0.2; echo app stops >> story; exit" TERM; echo app >> story; sleep 7002 & wait']
    healthcheck: { test: grep app story, interval: 100ms, start_period: 1h, start_interval: 100ms }
    depends_on:
      migrate: { condition: service_completed_successfully }
      extra: { condition: service_completed_successfully, required: false }
  deaf:
    <<: *base
    command: [sh, -c, 'trap "sleep 0.2; echo deaf goes on >> story" TERM; echo deaf >> story; while :; do setsid sleep 7003 & wait; done']
    stop_grace_period: 1s
    depends_on: { app: { condition: service_healthy } }
"#;

fn state(project: &Project, service: &str) -> String {
    project.lbox(["ls", "--service", service]).ok().stdout
}

fn log(project: &Project, service: &str) -> String {
    project.lbox(["logs", "--service", service]).ok().stdout
}

#[test]
fn services_start_in_order_and_stop_in_reverse() {
    let world = World::new();
    let project = project(&world, &[BASE, CHAIN].concat());
    project.lbox(["up"]).ok().says("the service extra exited with status 4").says("no licence");
    wait_until("every service's child", || {
        world.processes().iter().filter(|process| process.command.starts_with("sleep 700")).count() == 3
    });
    assert_eq!(project.read("story"), "db\nmigrate\napp\ndeaf\n");
    let db = state(&project, "db");
    assert!(db.contains("healthy") && !db.contains("unhealthy"), "{db}");
    project.lbox(["exec", "--service", "migrate", "--", "true"]).fails().says("not running: exited (0)");

    project.lbox(["stop"]).ok();
    assert_eq!(project.read("story"), "db\nmigrate\napp\ndeaf\ndeaf goes on\napp stops\ndb stops\n");
    assert_eq!(world.processes_with("sleep 700"), []);
    assert!(log(&project, "deaf").contains("did not stop within 1s"));
}

#[test]
fn a_failed_start_quotes_the_service_and_leaves_nothing() {
    let world = World::new();
    let project = project(&world, "");
    for (db, cause) in [
        (r#"command: [sh, -c, 'printf "no pass\033word"; exit 3']"#, r"no pass\u{1b}word"),
        ("command: [sh, -c, 'exit 3'], restart: always", "keeps exiting, last with status 3"),
        ("command: [postgres]", "postgres: command not found"),
        (
            "command: sleep 7004, healthcheck: { test: echo refused; false, interval: 50ms }",
            "is unhealthy (its health check: refused)",
        ),
        (
            "command: sleep 7004, healthcheck: { test: sleep 7005, interval: 50ms, timeout: 50ms }",
            "no answer within 50ms",
        ),
    ] {
        let check = if db.contains("healthcheck") { "" } else { ", healthcheck: { test: 'false' }" };
        let services = format!(
            "services:
  app: {{ <<: *base, command: touch ran, depends_on: {{ db: {{ condition: service_healthy }} }} }}
  cache: {{ <<: *base, command: sleep 7006 }}
  db: {{ <<: *base, {db}{check} }}"
        );
        write_compose(&project, &[BASE, &services].concat());
        project.lbox(["rebuild"]).fails().says("the service db").says(cause);
        assert_eq!(world.processes_with("sleep 700"), []);
        wait_until("lbox to end", || world.processes_with("lbox internal").is_empty());
        assert!(!project.has("ran"));
    }
}

const RESTLESS: &str = r#"
services:
  app: { <<: *base, command: sleep 7007, restart: unless-stopped }
  worker: { <<: *base, command: [sh, -c, 'setsid sleep 7008 & exec sleep 7009'], restart: on-failure }
  quiet: { <<: *base, command: [sh, -c, 'echo a rare word; until [ -e go ]; do sleep 0.1; done; exit 5'] }
  loud: { <<: *base, command: [sh, -c, 'echo the first word; yes $$(seq 100) | head -n 20000; echo the last word'] }
"#;

#[test]
fn the_box_outlives_services_that_crash_end_or_flood() {
    let world = World::new();
    let project = project(&world, &[BASE, RESTLESS].concat());
    project.lbox(["up"]).ok();
    let pids = |command: &str| -> Vec<_> {
        world.processes().iter().filter(|it| it.command == command).map(|it| it.pid).collect()
    };
    let first = |command| wait_for(command, || pids(command).pop());
    let (own, stray) = (first("sleep 7007"), first("sleep 7008"));
    first("sleep 7009");

    let mut shell = project.sh("echo here; read -r line; echo still here").spawn();
    shell.expect("here");
    for command in ["sleep 7007", "sleep 7009"] {
        world.processes_with(command).iter().for_each(|it| it.signal(Signal::SIGKILL));
    }
    wait_until("the dev container's command to restart", || pids("sleep 7007").iter().any(|pid| *pid != own));
    wait_until("the worker to restart", || pids("sleep 7008").iter().any(|pid| *pid != stray));
    assert!(!pids("sleep 7008").contains(&stray));
    shell.send("\n");
    shell.expect("still here");

    wait_until("the flood to end", || state(&project, "loud").contains("exited (0)"));
    let flood = log(&project, "loud");
    assert!(flood.contains("the last word") && !flood.contains("the first word") && flood.len() < 3 << 20);
    assert!(log(&project, "quiet").contains("a rare word"));

    project.write("go", "");
    wait_until("the quiet one to end", || state(&project, "quiet").contains("exited (5)"));
    project.lbox(["up"]).ok().says("the service quiet exited with status 5").says("a rare word");
}

#[test]
fn a_service_that_fails_at_once_is_reported_though_nothing_waits_for_it() {
    let world = World::new();
    let project = project(&world, "");
    for restart in ["no", "unless-stopped"] {
        let services = format!(
            "services:
  app: {{ <<: *base, command: sleep 7010, depends_on: [db], stop_grace_period: 0s }}
  db: {{ <<: *base, command: [sh, -c, 'sleep 0.02; echo no password; exit 1'], restart: '{restart}' }}"
        );
        write_compose(&project, &[BASE, &services].concat());
        project.lbox(["rebuild"]).ok().says("the service db exited with status 1").says("no password");
    }
}

/// Shaped like the official templates, in which the dev container borrows its database's network.
const NESTING: &str = r#"
services:
  app: { <<: *base, command: sleep 7011, network_mode: 'service:db' }
  db:
    <<: *base
    command: [sh, -c, 'trap "echo db stops >> story; exit" TERM; echo db >> story; httpd -f -p 6379 -h /workspace & wait']
    restart: unless-stopped
"#;

#[test]
fn neither_a_stop_nor_a_killed_supervisor_leaves_a_service_or_a_nested_container() {
    let world = World::new();
    world.settings(&format!(
        "network.hosts.'registry.test' = '127.0.0.1'\nregistries.plain_http = ['registry.test:5000']\n\
         engine.docker_path = {}\n",
        json!(cached("docker"))
    ));
    let project = project(&world, &[BASE, NESTING].concat());
    let start = |story: &str| {
        project.lbox(["up"]).ok();
        wait_until("db to answer", || project.sh("wget -qO- localhost:6379/story").output().stdout == story);
        project.sh("docker run -d --stop-timeout 0 registry.test:5000/busybox sleep 7012").ok();
        wait_until("the nested container", || world.processes().iter().any(|it| it.command == "sleep 7012"));
        let mut all = world.processes();
        all.retain(|it| ["sleep 701", "httpd", "lbox internal"].iter().any(|part| it.command.contains(part)));
        all
    };
    // By id, since an orphan would no longer count as the world's.
    let await_ends = |all: Vec<Process>| {
        let command = |it: &Process| std::fs::read(format!("/proc/{}/cmdline", it.pid)).unwrap_or_default();
        wait_until("every process to end", || all.iter().all(|it| command(it).is_empty()));
    };

    let all = start("db\n");
    project.lbox(["stop"]).ok();
    await_ends(all);

    let all = start("db\ndb stops\ndb\n");
    let boxes: serde_json::Value = serde_json::from_str(&project.lbox(["ls", "--json"]).ok().stdout).unwrap();
    kill(Pid::from_raw(boxes[0]["pid"].as_i64().unwrap().try_into().unwrap()), Signal::SIGKILL).unwrap();
    await_ends(all);
    assert!(state(&project, "db").contains("stopped"));
    project.lbox(["up"]).ok();
    project.lbox(["exec", "--service", "db", "--", "true"]).ok();
}
