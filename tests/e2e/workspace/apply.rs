//! `lbox apply`.

use std::os::unix::fs::MetadataExt;

use super::on_host;
use crate::rig::{BUSYBOX, Project, World, json};

/// Every name with its type, mode, target and content, as the host or a box sees it.
const SURVEY: &str = r#"find . -mindepth 1 ! -path './.devcontainer*' | LC_ALL=C sort | while read -r it; do
    if [ -L "$it" ]; then echo "$it -> $(readlink "$it")"
    elif [ -d "$it" ]; then echo "$it/"
    else echo "$it $(stat -c %a "$it") $(cat "$it")"; fi; done"#;

fn reviewed<'a>(world: &'a World, host: &str, in_box: &str) -> Project<'a> {
    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    on_host(&project, host);
    project.lbox(["up", "--review"]).ok();
    project.sh(in_box).ok();
    project
}

#[test]
fn every_kind_of_change_is_applied_and_undone() {
    let world = World::new();
    let project = reviewed(
        &world,
        "mkdir -p gone/deep to-file redone ../outside; ln -s ../outside out; ln -s a link
         for it in edit mode to-folder gone/deep/x to-file/x redone/old later; do echo host > $it; done",
        "set -e; rm -r gone to-file to-folder redone out; mkdir -p to-folder redone new/deep out
         for it in edit to-file to-folder/x redone/new new/deep/x out/x later \"$(printf 'odd\\377')\"; do
             echo box > $it; done
         chmod +x mode; ln -sf /etc/passwd link",
    );
    project.root_sh("echo box > by-root").ok();
    let (before, wanted) = (on_host(&project, SURVEY), project.sh(SURVEY).ok().stdout);

    project.lbox(["apply", "nonsense"]).fails().says("nonsense");
    project.lbox(["apply", "new"]).ok().says("Stopping");
    assert_eq!([project.read("new/deep/x"), project.read("edit")], ["box\n", "host\n"]);
    project.lbox(["apply"]).ok();
    assert_eq!(on_host(&project, SURVEY), wanted);
    assert_eq!(on_host(&project, "ls ../outside"), "");
    assert_eq!(project.owner_of("by-root"), (world.user.uid, world.user.gid));
    assert_eq!(project.lbox(["apply", "--json"]).ok().json()["applied"], json!([]));
    assert_eq!(project.sh(SURVEY).ok().stdout, wanted);

    project.lbox(["apply", "--undo"]).ok();
    project.lbox(["apply", "--undo"]).ok();
    project.lbox(["apply", "--undo"]).fails().says("no apply to undo");
    assert_eq!(on_host(&project, SURVEY), before);
    assert_eq!(project.sh(SURVEY).ok().stdout, wanted);

    // Both sides go on working before the undo.
    project.lbox(["apply"]).ok();
    project.write("edit", "host again\n");
    project.sh("echo box again > later").ok();
    project.lbox(["apply", "--undo"]).fails().says("edit: the host has changed it");
    assert_eq!([project.read("edit"), project.read("later")], ["host again\n", "host\n"]);
    assert_eq!(project.sh("cat edit later").ok().stdout, "box\nbox again\n");
    project.lbox(["apply"]).fails().says("edit: the host has changed it");
    assert_eq!([project.read("edit"), project.read("later")], ["host again\n", "box again\n"]);
}

#[test]
fn what_could_harm_the_host_stays_in_the_box() {
    let world = World::new();
    let project = reviewed(
        &world,
        "mkdir swapped ../outside; echo build > .gitignore; echo host > both; echo host > asked
         echo '*.pem' > .lboxignore",
        "set -e; mkdir -p sub/.git sub/.GIT build; mkfifo pipe
         for it in both asked plain suid new.pem .envrc sub/.git/config sub/.GIT/config sub/git~1 build/out swapped/x; do
             echo box > $it; done
         chmod 6777 suid",
    );
    project.write("both", "host again\n");
    on_host(&project, "rmdir swapped; ln -s ../outside swapped");

    let mut terminal = project.lbox(["apply", "--interactive", "asked", "plain"]).terminal();
    terminal.expect("+box").expect("Apply asked?");
    project.write("asked", "saved meanwhile\n");
    terminal.send("y\n").expect("Apply plain?").send("n\n").expect("asked: the host has changed it");
    assert_eq!(terminal.wait(), 1);
    assert!(!project.has("plain"));

    project.lbox(["apply"]).fails().says("both: the host has changed it").says("--allow-host-run");
    assert_eq!([project.read("both"), project.read("asked")], ["host again\n", "saved meanwhile\n"]);
    assert_eq!(project.read("plain"), "box\n");
    assert_eq!(project.path.join("suid").metadata().unwrap().mode() & 0o7777, 0o775);
    assert!(!project.has(".envrc") && !project.has("build"));

    project.lbox(["apply", "--allow-host-run", ".envrc", "build"]).ok();
    assert!(project.has(".envrc") && project.has("build/out"));
    project.lbox(["apply", "--allow-host-run", "."]).fails().says("new.pem: it is hidden");
    assert!(!project.has("sub") && !project.has("pipe") && !project.has("new.pem"));
    assert_eq!(on_host(&project, "ls ../outside"), "");
    assert_eq!(project.sh("cat both sub/.git/config").ok().stdout, "box\nbox\n");
}

#[test]
fn roots_files_stay_roots() {
    let world = World::new();
    let project = world.root_project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    project.lbox(["up", "--review"]).ok();
    project.sh("mkdir new && echo box > new/x").ok();
    project.lbox(["apply"]).ok();
    assert_eq!([project.owner_of("new"), project.owner_of("new/x")], [(0, 0); 2]);
    project.lbox(["apply", "--undo"]).ok();
    assert!(!project.has("new"));
    assert_eq!(project.sh("echo more >> new/x && cat new/x").ok().stdout, "box\nmore\n");
}

/// strace kills lbox on entering each call that changes a name, one after the other.
#[test]
fn a_kill_at_any_step_loses_nothing() {
    let world = World::new();
    let project = reviewed(
        &world,
        "echo host > edit; echo host > swap",
        "set -e; echo box > edit; rm swap; mkdir swap; echo new > swap/x",
    );
    let (before, wanted) = (on_host(&project, SURVEY), project.sh(SURVEY).ok().stdout);
    project.lbox(["stop"]).ok();

    // Only root can trace a program that runs `newuidmap`.
    let is_killed = |call: &str, count: u32, arguments: &[&str]| {
        let strace = project.command("strace").by_root().env("HOME", &world.user.home);
        let strace = strace.args(["-f", "-u", world.user.name, "-e", &format!("trace={call}"), "-e"]);
        let strace = strace.arg(format!("inject={call}:signal=KILL:when={count}"));
        strace.arg(world.binary()).args(arguments).output().stderr.contains("killed by SIGKILL")
    };
    let settle = || {
        let pending = project.lbox(["diff", "--json"]).ok().json()["changes"].as_array().unwrap().len();
        let found = on_host(&project, SURVEY);
        assert!(found == before && pending == 3 || found == wanted && pending == 0, "{pending}: {found}");
        found == wanted
    };
    let mut kills = 0;
    for call in ["renameat2", "?rename", "?renameat", "unlinkat", "mkdirat"] {
        for count in 1.. {
            let in_apply = is_killed(call, count, &["apply"]);
            if !settle() {
                project.lbox(["apply"]).ok();
                assert_eq!(on_host(&project, SURVEY), wanted, "{call} {count}");
            }
            let in_undo = is_killed(call, count, &["apply", "--undo"]);
            if settle() {
                project.lbox(["apply", "--undo"]).ok();
                assert_eq!(on_host(&project, SURVEY), before, "{call} {count}");
            }
            if !in_apply && !in_undo {
                break;
            }
            kills += u32::from(in_apply) + u32::from(in_undo);
        }
    }
    assert!(kills > 20, "only {kills} kills");

    // A start settles it too, before the box can see half of it.
    assert!(is_killed("renameat2", 2, &["apply"]));
    assert_eq!(project.sh(SURVEY).ok().says("interrupted").stdout, wanted);
    assert_eq!(on_host(&project, SURVEY), wanted);
}
