//! Several boxes on one project.

use crate::properties::{busybox, on_busybox};
use crate::rig::*;

fn named(project: &Project, name: &str, script: &str) -> Run {
    project.sh(script).env("LBOX_NAME", name)
}

#[test]
fn each_box_has_its_own_files_and_the_project_keeps_its_grants() {
    let world = World::new();
    let properties = json!({
        "mounts": ["source=data,target=/data,type=volume", "source=common,target=/common,type=volume,external=true"],
    });
    let project = busybox(&world, "app", properties);
    project.lbox(["up", "--name", "../x"]).fails().says("lowercase");
    project.lbox(["up"]).env("LBOX_NAME", "A").fails().says("LBOX_NAME");
    project.lbox(["up", "--name", "one"]).fails().says("--trust");
    project.lbox(["up", "--name", "one", "--trust", "--net", "allowlist"]).ok().says("app-one");
    project.lbox(["--name", "two", "up", "--net", "allowlist"]).env("LBOX_NAME", "one").ok().says("app-two");

    for name in ["one", "two"] {
        named(&project, name, &format!("touch ~/{name} /data/{name}")).ok();
    }
    assert_eq!(named(&project, "two", "ls ~; ls /data").ok().stdout, "two\ntwo\n");
    project.sh("true").fails().says("only named boxes: one, two");
    named(&project, "three", "true").fails().says("lbox up --name three");
    project.lbox(["ssh", "--name", "one", "--", "ls"]).ok().prints("one");
    assert!(!project.lbox(["audit", "--name", "one"]).ok().prints("/data/one").stdout.contains("/data/two"));

    project.lbox(["net", "allow", "good.example"]).ok();
    project.lbox(["secret", "add", "KEY", "--host", "api.example"]).stdin("canary-value").ok();
    for name in ["one", "two"] {
        let status = named(&project, name, "test -n \"$KEY\" && lbox status --json").ok().json();
        assert_eq!(
            (&status["name"], &status["allow"][0]),
            (&json!(format!("app-{name}")), &json!("good.example"))
        );
    }

    // A name from the list wins over the variable, also for a box that must be started.
    project.lbox(["stop", "two"]).ok();
    project.lbox(["ssh", "app-two", "--", "ls"]).env("LBOX_NAME", "one").ok().prints("two");

    project.lbox(["rm", "--force", "--volumes", "--name", "one"]).ok();
    project.lbox(["trust"]).ok().prints("common");
    named(&project, "two", "ls /data/two").ok();
    project.lbox(["rm", "--force", "app-two"]).ok().says("lbox rm --volumes --name two");
    project.lbox(["trust"]).ok().says("no grants");
}

#[test]
fn a_box_gains_nothing_through_the_start_of_another() {
    let world = World::new();
    let limited = json!({ "customizations": { "lbox": { "network": { "mode": "none" } } } });
    let project = busybox(&world, "app", limited);
    project.lbox(["up"]).ok();
    project.configure(on_busybox(json!({})));
    project.lbox(["up", "--name", "two"]).fails().says("loosens");

    project.configure(on_busybox(json!({ "initializeCommand": "touch ran" })));
    project.lbox(["up", "--name", "two", "--trust"]).fails().says("lbox stop app");
    assert!(!project.has("ran"));
    project.lbox(["stop"]).ok();
    project.lbox(["up", "--name", "two", "--trust"]).ok();
    assert!(project.has("ran"));
    project.lbox(["stop", "two"]).ok();
}
