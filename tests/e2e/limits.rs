//! Limits where no cgroup can be had, as in every world. `tests/vm/checks/limits.sh` has the rest.

use crate::rig::*;

/// Starts this many processes, and ends them again.
fn crowd(count: u32) -> String {
    format!("(for i in $(seq {count}); do sleep 999 & done); status=$?; trap '' TERM; kill 0; exit $status")
}

#[test]
fn the_process_cap_holds_for_all_users_together_and_root_cannot_raise_it() {
    let world = World::new();
    let config =
        |args: &[&str]| json!({ "image": BUSYBOX, "remoteUser": "dev", "privileged": true, "runArgs": args });
    let project = world.project("app", config(&["--pids-limit=500"]));
    project.lbox(["up"]).ok();
    project.root_sh(&crowd(80)).ok();
    project.lbox(["stop"]).ok();

    world.settings("limits.processes = 60");
    project.lbox(["up"]).ok().says("the limit on processes is lowered to your cap");
    project.root_sh(&crowd(35)).ok();
    project.sh("for i in $(seq 35); do sleep 999 >/dev/null 2>&1 & done").ok();
    project.root_sh(&format!("ulimit -u unlimited; {}", crowd(35))).fails().says("can't fork");
    project.lbox(["run", "--", "sh", "-c", &crowd(80)]).fails().says("fork");

    project.configure(json!({ "build": { "dockerfile": "Dockerfile" } }));
    project.write(".devcontainer/Dockerfile", format!("FROM {BUSYBOX}\nRUN {}\n", crowd(80)));
    project.lbox(["build"]).fails().says("can't fork");
    world.settings("");
    project.lbox(["build"]).fails().says("the box may use more processes");
    project.lbox(["build", "--trust"]).ok();
}

#[test]
fn stats_has_each_service_and_only_the_limits_that_hold() {
    let world = World::new();
    let config = json!({ "dockerComposeFile": "compose.yml", "service": "app", "workspaceFolder": "/" });
    let project = world.project("shop", config);
    let hog = "dd if=/dev/zero bs=64M count=1 | sleep 999";
    let services = json!({
        "app": { "image": BUSYBOX, "command": "sleep 999" },
        "db": { "image": BUSYBOX, "command": ["sh", "-c", hog], "mem_limit": "32m" },
    });
    project.write(".devcontainer/compose.yml", json!({ "services": services }).to_string());
    project.lbox(["up"]).ok().says("limits on memory are not enforced").says("lbox doctor");

    let is_large = |figures: &serde_json::Value| figures["memory"].as_u64().unwrap() > 64 << 20;
    let stats = wait_for("the service to take its memory", || {
        Some(world.lbox(["stats", "--json", "shop"]).ok().json()[0].take()).filter(is_large)
    });
    let (app, db) = (&stats["services"][0], &stats["services"][1]);
    assert!(db["name"] == "db" && is_large(db) && !is_large(app), "{stats:#}");
    assert!(db["memoryLimit"].is_null() && db["processes"].as_u64() > app["processes"].as_u64(), "{stats:#}");
    assert!(stats["source"] == "proc" && stats["processLimit"] == 8192, "{stats:#}");
    world.lbox(["stats", "shop"]).ok().prints("shop/db").prints(" / 8192");

    project.lbox(["stop"]).ok();
    assert_eq!(world.lbox(["stats", "--json"]).ok().json(), json!([]));
    world.lbox(["stats", "shop"]).fails().says("is stopped");
}
