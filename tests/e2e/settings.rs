//! Personal settings, which add to a project without editing its file.

use crate::properties::{busybox, on_busybox};
use crate::rig::*;

#[test]
fn mounts_and_variables_are_added_globally_and_for_one_project() {
    let world = World::new();
    world.user.write(&world.user.home.join("notes/file"), "private\n");
    world.settings(
        r#"mounts = ["~/notes:~/notes:ro"]
        env = { A = "global", B = "global", PATH = "${containerEnv:PATH}:/opt/mine" }
        [projects."~/shop"]
        mounts = ["scratch:/scratch"]
        env.B = "${localEnv:TOKEN}""#,
    );
    for (name, expected) in [
        ("shop", "global token team private /opt/mine /scratch\n"),
        ("blog", "global global team private /opt/mine\n"),
    ] {
        let project = busybox(&world, name, json!({ "containerEnv": { "A": "team", "C": "team" } }));
        project.lbox(["up"]).env("TOKEN", "token").ok();
        assert_eq!(
            project.sh("echo $A $B $C $(cat ~/notes/file) ${PATH##*:} $(ls -d /scratch)").ok().stdout,
            expected
        );
        project.sh("touch ~/notes/new").fails().says("Read-only");
    }
}

#[test]
fn a_change_applies_at_the_next_start_and_a_mistake_shows_its_line() {
    let world = World::new();
    let project = busybox(&world, "app", json!({}));
    project.lbox(["up"]).ok();
    world.settings("env.A = \"new\"\n[features.\"example.com/features/go:1\"]\n");
    project.lbox(["up"]).ok().says("have changed since the box started").says("Features in your settings");
    project.lbox(["stop"]).ok();
    project.sh("echo $A").ok().prints("new");

    world.settings("\nkeep_hom = []\n");
    project.lbox(["up"]).fails().says("config.toml:2").says("keep_hom");
}

#[test]
fn kept_paths_survive_rebuilds_and_stay_in_their_project() {
    for no_idmap in ["", "1"] {
        let world = World::new();
        world.settings(r#"keep_home = [".history", "~/.config/agent", ".never-made"]"#);
        let [project, other] = ["app", "other"].map(|name| busybox(&world, name, json!({})));
        let rebuild = || project.lbox(["rebuild"]).env("LBOX_NO_IDMAP", no_idmap).ok();
        let kept = || {
            project.sh("cd; cat .history .config/agent/deep/login; stat -c '%U %a' .config/agent/deep/login; ls -A").ok().stdout
        };
        rebuild();
        project.sh("cd; umask 077; mkdir -p .config/agent/deep; echo token > .config/agent/deep/login; echo one > .history; touch lost").ok();

        rebuild();
        project.sh("cd; (cat .history; echo two) > new && mv new .history && touch .config/beside").ok();
        rebuild();
        assert_eq!(kept(), "one\ntwo\ntoken\ndev 600\n.config\n.history\n");

        project.configure(on_busybox(json!({ "remoteUser": "root" })));
        rebuild();
        assert_eq!(kept(), "one\ntwo\ntoken\nroot 600\n.config\n.history\n");
        other.lbox(["up"]).ok();
        assert_eq!(other.sh("ls -A ~").ok().stdout, "");
    }
}

#[test]
fn p6_a_kept_path_that_is_a_link_brings_nothing_from_the_host() {
    let world = World::new();
    let outside = world.folder("outside");
    outside.write("file", "private\n");
    world.settings(r#"keep_home = ["link", "through/file", "plain/file"]"#);
    let project = busybox(&world, "app", json!({}));
    project.lbox(["up"]).ok();
    project
        .sh(&format!(
            "cd; ln -s {0} link; ln -s {0} through; mkdir plain; echo own > plain/file",
            outside.path.display()
        ))
        .ok();
    project.lbox(["rebuild"]).ok();
    assert_eq!(project.sh("cd; cat link/file through/file plain/file").fails().stdout, "own\n");
}

fn commit(project: &Project, folder: &str) {
    let script =
        "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm files";
    project.command("sh").args(["-c", script]).dir(folder).ok();
}

#[test]
fn dotfiles_are_linked_or_installed_once_for_each_box() {
    let world = World::new();
    let project = world.project("app", json!({ "image": DEBIAN, "remoteUser": "vscode" }));
    let rebuild_with = |more: &str| {
        world.settings(&format!("[dotfiles]\nrepository = \"/workspaces/app/dots\"\n{more}"));
        project.lbox(["rebuild"]).ok()
    };
    rebuild_with("").says("your dotfiles are not installed");

    project.write("dots/.profile", "export DOTS=linked\n");
    project.write("dots/.config/tool/rc", "mine\n");
    commit(&project, "dots");
    project.sh("mkdir -p ~/.config/other").ok();
    project.lbox(["up"]).ok();
    assert_eq!(
        project.sh("echo $DOTS; cat ~/.config/tool/rc; ls -d ~/.config/other").ok().stdout,
        "linked\nmine\n/home/vscode/.config/other\n"
    );

    project.write("dots/install.sh", "#!/bin/sh\necho $PWD >> ~/installed\n");
    commit(&project, "dots");
    rebuild_with("");
    project.lbox(["stop"]).ok();
    project.lbox(["up"]).ok();
    assert_eq!(project.sh("cat ~/installed").ok().stdout, "/home/vscode/dotfiles\n");

    rebuild_with("target = \"~/.dots\"\ninstall_command = \"echo custom $PWD > ~/installed\"\n");
    assert_eq!(project.sh("cat ~/installed").ok().stdout, "custom /home/vscode/.dots\n");
    rebuild_with("[projects.\"~/app\"]\ndotfiles.repository = \"\"\n");
    project.sh("test ! -e ~/dotfiles").ok();
}
