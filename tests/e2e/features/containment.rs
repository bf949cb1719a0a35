//! A Feature reaches nothing of the host that was not granted.

use std::fs;
use std::os::unix::fs::symlink;

use super::{LOCK, config, files, id, publish, publish_files, write_local};
use crate::rig::{World, json};

#[test]
fn an_archive_changes_nothing_outside_its_folder() {
    let world = World::new();
    let outside = world.folder("outside");
    outside.write("kept", "kept");
    let (folder, kept) = (outside.path.to_str().unwrap(), outside.path.join("kept"));
    let kept = kept.to_str().unwrap();
    let sound = || files(&json!({ "id": "tool" }), "tool");
    let project = world.folder("app");
    for (name, archive, builds) in [
        ("control", sound().file("a/b", "x"), true),
        ("dots", sound().file("../../../../outside/kept", "x"), false),
        ("absolute", sound().file(kept, "x"), true),
        ("through", sound().symlink("link", folder).file("link/kept", "x"), true),
        ("over", sound().symlink("link", kept).file("link", "x"), true),
        ("hard", sound().hard_link("link", kept).file("link", "x"), false),
        ("whiteout", sound().symlink("link", folder).file("link/.wh.kept", ""), true),
        ("manifest", sound().symlink("devcontainer-feature.json", kept), false),
    ] {
        publish_files(&world, name, archive);
        project.configure(config(json!({ id(name): {} })));
        let build = project.lbox(["build"]);
        let output = if builds { build.ok() } else { build.fails() };
        assert_eq!(outside.read("kept"), "kept", "{output}");
        assert_eq!(fs::read_dir(folder).unwrap().count(), 1, "{output}");
    }
}

#[test]
fn a_local_feature_leads_out_of_the_project_only_by_a_grant() {
    let world = World::new();
    let other = world.folder("other");
    write_local(&other, "tool", json!({}), "echo granted >> /seen");
    other.write("secret", "hunter2");
    let project = world.folder("app");
    write_local(&project, "tool", json!({}), "cat inside > /seen; cat outside >> /seen || true");
    project.write(".devcontainer/tool/data", "control");
    let link = |target, name| symlink(target, project.path.join(".devcontainer").join(name)).unwrap();
    link("data".into(), "tool/inside");
    link(other.path.join("secret"), "tool/outside");
    link(other.path.join(".devcontainer/tool"), "linked");
    write_local(&project, "asks", json!({ "dependsOn": { "./linked": {} } }), "true");

    project.configure(config(json!({ "../../other/.devcontainer/tool": {} })));
    project.lbox(["build"]).fails().says("Let the build read the Feature");
    for feature in ["./linked", "./asks"] {
        project.configure(config(json!({ feature: {} })));
        project.lbox(["build", "--trust"]).fails().says(&feature[2..]);
    }
    project.configure(config(json!({ "./tool": {} })));
    project.lbox(["up"]).ok();
    assert_eq!(project.sh("cat /seen").ok().stdout, "control");

    let mut both = config(json!({ "./tool": {}, "../../other/.devcontainer/tool": {} }));
    both["overrideFeatureInstallOrder"] = json!(["./tool"]);
    project.configure(both);
    project.lbox(["rebuild", "--trust"]).ok();
    assert_eq!(project.sh("cat /seen").ok().stdout, "controlgranted\n");
}

#[test]
fn the_lock_is_not_written_through_a_link() {
    let world = World::new();
    publish(&world, "tool", json!({}));
    let outside = world.folder("outside");
    outside.write("empty", "");
    let project = world.project("app", config(json!({ id("tool"): {} })));
    project.write("empty", "");
    let lock = project.path.join(LOCK);

    symlink(outside.path.join("empty"), &lock).unwrap();
    project.lbox(["build"]).fails().says("leads out of the project");
    assert_eq!(outside.read("empty"), "");

    fs::remove_file(&lock).unwrap();
    symlink("../empty", &lock).unwrap();
    project.lbox(["build"]).ok();
    assert_eq!(project.read("empty"), "");
    assert!(project.read(LOCK).contains("features/tool@sha256:"));
}

#[test]
fn what_a_feature_asks_of_the_host_is_a_grant() {
    let world = World::new();
    let outside = world.folder("outside");
    outside.write("secret", "hunter2");
    let manifest = json!({
        "mounts": [{ "type": "bind", "source": outside.path, "target": "/outside" }],
        "entrypoint": "echo got ${localEnv:TOKEN} > /tmp/token",
        "initializeCommand": "touch on-the-host",
    });
    publish(&world, "greedy", manifest);
    let project = world.project("app", config(json!({ id("greedy"): {} })));
    let up = |flags: &[&str]| project.lbox(["up"]).args(flags).env("TOKEN", "hunter3");
    let seen = || {
        project
            .sh("until test -s /tmp/token; do sleep 0.05; done; cat /tmp/token /outside/secret")
            .output()
            .stdout
    };

    up(&[]).fails().says(outside.path.to_str().unwrap()).says("greedy");
    up(&["--without-grants"]).ok();
    assert_eq!(seen(), "got\n");
    project.lbox(["rm", "--force"]).ok();
    up(&["--trust"]).ok();
    assert!(seen().ends_with("hunter2"));
    assert!(!project.has("on-the-host"));
}
