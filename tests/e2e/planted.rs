//! What a box leaves in its workspace must not widen it, or any other box.

use crate::properties::{busybox, on_busybox};
use crate::rig::*;

#[test]
fn p6_no_boxs_link_chooses_a_mount_or_a_project() {
    let world = World::new();
    world.user.write(&world.user.home.join("private/file"), "");
    world.user.write(&world.user.home.join("shared/file"), "");
    let planter = busybox(&world, "b", json!({ "runArgs": ["-v", "~/shared:/shared"] }));
    planter.lbox(["up", "--trust"]).ok();
    planter
        .sh("ln -s ../private api && ln -s ../private /shared/notes && mkdir real && ln -s real alias")
        .ok();

    planter.lbox(["up", "api"]).fails().says("leads out of that box");
    planter.lbox(["-C", "api", "up"]).fails().says("leads out of that box");
    let link = planter.path.join("api");
    planter.lbox(["up"]).dir(&link).env("PWD", &link).fails().says("leads out of that box");
    planter.lbox(["-C", "alias", "exec", "true"]).ok();

    let victim = busybox(&world, "a", json!({}));
    for source in ["~/b/api", "~/shared/notes"] {
        world.settings(&format!("mounts = ['{source}:/notes']"));
        victim.lbox(["up"]).fails().says("could have made");
    }

    // As a later lbox would leave it.
    planter.lbox(["stop"]).ok();
    let newer = r#"for it in ~/.local/share/lbox/boxes/*/box.json; do echo '{"version": 2}' > $it; done"#;
    world.command("sh").args(["-ec", newer]).ok();
    victim.lbox(["up"]).fails().says("could have made").says("box.json has format version 2");
    victim.lbox(["up", "../b/api"]).fails().says("cannot tell whether a box made the link");

    world.settings("mounts = ['~/private:/notes']");
    victim.lbox(["up"]).ok().says("cannot tell which programs on your PATH");
}

#[test]
fn p5_a_box_in_another_boxs_workspace_is_a_grant() {
    let world = World::new();
    let outer = busybox(&world, "app", json!({ "runArgs": ["--network=none"] }));
    outer.lbox(["up"]).ok();
    let inner = busybox(&world, "app/docs", json!({ "postCreateCommand": "touch ran" }));
    inner.write(".git/HEAD", "");
    inner.lbox(["up", "."]).fails().says("may have written this configuration");
    inner.lbox(["up", ".", "--without-grants"]).fails().says("not approved");
    assert!(!inner.has("ran"));
    inner.lbox(["up", ".", "--trust"]).ok();
    assert!(inner.has("ran"));
}

#[test]
fn p5_a_box_adds_no_request_without_a_rebuild() {
    let world = World::new();
    // The guard would keep the box from deleting `.git`.
    world.settings("git_guard = false");
    world.user.write(&world.user.home.join("repo/.git/HEAD"), "");
    let project = busybox(&world, "repo/part", json!({ "runArgs": ["--env-file=.env"] }));
    project.write(".git", "");
    project.write(".env", "FIRST\n");
    let lbox = |arguments: &[&str]| project.lbox(arguments).env("FIRST", "1").env("TOKEN", "token");
    let reach = || project.sh("echo $FIRST $TOKEN $(ls -d ../.git)").ok().stdout;
    lbox(&["up", "--without-grants"]).ok();
    project.sh("echo TOKEN >> .env && rm .git").ok();
    lbox(&["up", "--trust"]).ok().says("Granted by --trust").says(".env names").says("git root moved");
    project.lbox(["stop"]).ok();
    lbox(&["up", "--trust"]).ok().says("TOKEN; that is ignored until `lbox rebuild`");
    assert_eq!(reach(), "1\n");

    lbox(&["rebuild", "--trust"]).ok().says("asked by an env file");
    assert_eq!(reach(), "1 token ../.git\n");
    project.sh("chmod 777 ..").ok();
    project.root_sh("touch ../built").ok();
    project.lbox(["reclaim"]).ok().says("Took back 1");
}

#[test]
fn p5_a_rebuild_asks_before_it_loosens_the_box() {
    let world = World::new();
    let strict = json!({
        "runArgs": ["--network=none", "-v", "./guarded:/workspaces/app/guarded:ro"],
        "customizations": { "lbox": { "sshAgent": false } },
    });
    let project = busybox(&world, "app", strict);
    project.lbox(["up"]).ok();
    project.sh("touch /dev/shm/running").ok();
    project.configure(on_busybox(json!({})));
    project.lbox(["rebuild"]).fails().says("no longer closed").says("agent").says("guarded is removed");
    assert_ne!(project.lbox(["rebuild"]).terminal().expect("Loosen 3").send("\r").wait(), 0);
    project.sh("test -e /dev/shm/running && ! touch guarded/file").ok();

    assert_eq!(project.lbox(["rebuild"]).terminal().expect("Loosen 3").send("y\r").wait(), 0);
    project.sh("touch guarded/file && rm -r .devcontainer").ok();
    project.lbox(["rebuild"]).fails().says("the host's own programs");
    project.lbox(["rebuild", "--trust"]).ok().says("the host's own programs");
}
