//! A configuration that changes, `lbox rebuild` and `lbox reclaim`.

use crate::properties::{busybox, on_busybox};
use crate::rig::*;

fn version(number: &str) -> serde_json::Value {
    json!({ "containerEnv": { "VERSION": number } })
}

#[test]
fn u6_up_tells_of_a_change_and_offers_a_rebuild() {
    let world = World::new();
    let project = busybox(&world, "app", version("1"));
    let state = || project.sh("echo $VERSION $(ls ~)").ok().stdout;
    project.lbox(["up"]).ok();
    project.sh("touch ~/old").ok();
    assert!(!project.lbox(["up"]).ok().stderr.contains("changed"));

    project.configure("{ broken");
    project.lbox(["up"]).ok().says("now has an error");
    project.configure(on_busybox(version("2")));
    project.lbox(["up"]).ok().says("containerEnv changed").says("lbox rebuild");
    project.lbox(["stop"]).ok();
    assert_eq!(project.lbox(["up"]).terminal().expect("Rebuild now?").send("\r").wait(), 0);
    assert_eq!(state(), "1 old\n");

    assert_eq!(project.lbox(["up"]).terminal().expect("Rebuild now?").send("y\r").wait(), 0);
    assert_eq!(state(), "2\n");
}

#[test]
fn a_rebuild_that_fails_keeps_the_old_box() {
    let world = World::new();
    let project = busybox(&world, "app", version("1"));
    project.lbox(["up"]).ok();
    project.sh("touch ~/old /dev/shm/running").ok();
    for (properties, cause, keeps_running) in [
        (json!({ "forwardPorts": true }), "forwardPorts", true),
        (json!({ "image": "localhost:5000/absent" }), "absent", true),
        (json!({ "capAdd": ["MAGIC"] }), "MAGIC", true),
        (json!({ "runArgs": ["--network=host"] }), "--trust", true),
        (json!({ "remoteUser": "stranger" }), "stranger", false),
        (json!({ "mounts": ["type=tmpfs,target=/etc/passwd"] }), "/etc/passwd", false),
    ] {
        project.configure(on_busybox(properties));
        project.lbox(["rebuild"]).fails().says(cause);
        assert_eq!(project.sh("echo $VERSION $(ls ~)").ok().stdout, "1 old\n");
        assert_eq!(project.sh("test -e /dev/shm/running").output().code == 0, keeps_running, "{cause}");
    }
    project.configure(on_busybox(version("2")));
    project.lbox(["rebuild"]).ok().says("Applying: containerEnv changed");
    assert_eq!(project.sh("echo $VERSION $(ls ~)").ok().stdout, "2\n");
}

#[test]
fn u5_reclaim_hands_back_what_the_boxs_root_made() {
    let world = World::new();
    let (project, other) = (busybox(&world, "app", json!({})), busybox(&world, "other", json!({})));
    for project in [&project, &other] {
        project.lbox(["up"]).ok();
        project.sh("chmod 777 .").ok();
        project.root_sh("mkdir -m 700 built && touch built/tool && chmod 4755 built/tool && ln -s ../other/built link").ok();
        project.root_sh("touch built/data && chown nobody:nogroup built/data").ok();
    }
    project.command("rm").args(["-r", "built"]).fails();

    project.lbox(["reclaim"]).ok().says("Took back 4");
    for file in ["built/tool", "built/data"] {
        assert_eq!(project.owner_of(file), (world.user.uid, world.user.gid));
    }
    project.command("test").args(["!", "-u", "built/tool"]).ok();
    project.command("rm").args(["-r", "built"]).ok();
    assert_ne!(other.owner_of("built").0, world.user.uid);
    world.lbox(["reclaim"]).fails().says("where images are kept");
}

#[test]
fn a_cancelled_rebuild_stops_the_box_only_for_initialize_command_and_says_so() {
    let world = World::new();
    let project = busybox(&world, "app", json!({}));
    project.lbox(["up"]).ok();
    project.sh("touch /dev/shm/running").ok();
    for (properties, is_stopped) in
        [(json!({ "runArgs": ["--network=host"] }), false), (json!({ "initializeCommand": "true" }), true)]
    {
        project.configure(on_busybox(properties));
        let mut terminal = project.lbox(["rebuild"]).terminal();
        assert_ne!(terminal.expect("In all, 1 request").expect("Allow which?").send("\r").wait(), 0);
        assert_eq!(terminal.text().contains("the old box was stopped"), is_stopped);
        assert_eq!(project.sh("test -e /dev/shm/running").output().code != 0, is_stopped);
    }
}

#[test]
fn kept_paths_survive_behind_links_and_in_anonymous_volumes() {
    let world = World::new();
    world.settings("keep_home = ['.tool', '.cache/token', 'state', 'outer', 'away']");
    let mounts =
        ["~/.cache", "/home/dev/state", "~/outer/inner"].map(|target| format!("type=volume,target={target}"));
    let project = busybox(&world, "app", json!({ "mounts": mounts }));
    project.lbox(["up"]).ok();
    let files = ".tool/file .cache/token state/file outer/inner/file";
    project
        .sh("cd; mkdir -p .config/tool /tmp/away && ln -s .config/tool .tool && ln -s /tmp/away away")
        .ok();
    project.sh(&format!("cd; echo kept | tee {files} .cache/other")).ok();
    project.lbox(["rebuild"]).ok().says("~/away is kept only as a link");
    assert_eq!(project.sh(&format!("cd; cat {files} .cache/other; true")).ok().stdout, "kept\n".repeat(4));
}

#[test]
fn a_box_that_renames_or_deletes_its_user_still_starts() {
    let world = World::new();
    let project = busybox(&world, "app", json!({ "containerUser": "dev" }));
    project.lbox(["up"]).ok();
    for edit in ["s/^dev:/renamed:/", "/^renamed:/d"] {
        project.root_sh(&format!("sed -i '{edit}' /etc/passwd")).ok();
        project.lbox(["stop"]).ok();
        project.lbox(["up"]).ok().says("no longer has the user dev");
        project.sh("rm -f made && touch made").ok();
        assert_eq!(project.owner_of("made"), (world.user.uid, world.user.gid));
    }
}

#[test]
fn any_remote_user_of_the_host_image_is_the_host_user() {
    let world = World::new();
    let project = world.folder("app");
    for user in ["root", "1234", "1000"] {
        project.configure(on_busybox(json!({ "remoteUser": user })));
        project.lbox(["rebuild", "--image", "host"]).ok();
        project.sh(&format!("touch {user}")).ok();
        assert_eq!(project.owner_of(user), (world.user.uid, world.user.gid));
    }
}
