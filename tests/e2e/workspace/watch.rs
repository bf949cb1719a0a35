//! News of files that the host runs by itself, and Landlock around the gateway.

use std::fs;
use std::os::unix::fs::symlink;

use nix::sys::signal::Signal;

use super::{on_host, repository};
use crate::rig::*;

/// The record's lines about files. It leaves the news untold.
fn recorded(project: &Project) -> String {
    on_host(project, "lbox audit --kind file --json 2>/dev/null")
}

#[track_caller]
fn wait_for_record(project: &Project, paths: &[&str]) {
    for path in paths {
        wait_until(path, || recorded(project).contains(&format!(r#""path":"{path}""#)));
    }
}

#[test]
fn routes_around_the_guard_are_recorded_at_once_and_told_once() {
    let world = World::new();
    let project = repository(&world, "app");
    project.write("tools/hooks/pre-commit", "#!/bin/sh\n");
    project.write(".envrc", "true\n");
    world.user.write(&world.user.home.join("elsewhere/.envrc"), "");
    on_host(&project, "git config core.hooksPath tools/hooks; git config include.path ../team.config");
    project.lbox(["up"]).ok();

    // The control: everyday work on both sides is no news, and nor is what lies behind a link.
    project.sh("echo more >> README.md; git commit -qam More; ln -s ../elsewhere link").ok();
    on_host(&project, "git checkout -qb topic; echo : >> ../elsewhere/.envrc");
    project.sh("mkdir -p node_modules/a; touch node_modules/a/.npmrc; mkfifo .exrc").ok();
    wait_for_record(&project, &[".exrc"]);
    assert_eq!(recorded(&project).lines().count(), 1, "{}", recorded(&project));

    let script = "echo : >> tools/hooks/pre-commit; echo '[a]' > team.config; git init -q node_modules/a/b
        mkdir new; echo {} > new/tasks.json; mv new .vscode; ln .envrc other; echo : >> other
        echo 'ref: refs/heads/x' > HEAD; mkdir \"$(printf 'a\\033b')\"; touch a?b/.envrc
        echo broken > .git/HEAD";
    project.sh(script).ok();
    let paths = ["tools/hooks/pre-commit", "team.config", "node_modules/a/b/.git", ".vscode/tasks.json"];
    wait_for_record(&project, &[&paths[..], &[".envrc", "HEAD", ".git"]].concat());

    let told = project.lbox(["ls", "--json"]).ok().says(r#"".git" was written while the box ran"#);
    assert!(told.json().is_array() && !told.stderr.contains('\x1b'), "{told}");
    told.says("cannot tell a box's changes from yours");
    project.lbox(["stop"]).ok();
    assert_eq!(project.lbox(["ls"]).ok().stderr, "");
}

#[test]
fn nothing_is_missed_at_a_quick_stop_a_kill_or_in_a_flood() {
    let world = World::new();
    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    project.write(".nvim.lua", "");
    project.lbox(["up"]).ok();
    project.sh("touch .envrc").ok();
    let stopped = project.lbox(["stop"]).ok().says(".envrc");
    assert!(!stopped.stderr.contains(".nvim.lua"), "{stopped}");

    // No box runs, so this is the host's own doing.
    project.write(".envrc", "mine");
    project.sh("for n in $(seq 100); do mkdir $n; touch $n/.envrc; done; mkdir .git").ok();
    // A command tells what is waiting, and so would make room for a watcher that is still behind.
    wait_for_record(&project, &[".git"]);
    project.lbox(["stop"]).ok().says("more files changed than are listed").says(r#"".git" was"#);
    let record = recorded(&project);
    assert!(record.lines().count() < 40 && record.matches(r#""path":".envrc""#).count() == 1, "{record}");

    project.lbox(["up"]).ok();
    let [steward] = &world.processes_with("internal steward")[..] else { panic!("not one steward") };
    steward.signal(Signal::SIGSTOP);
    project.sh("touch .mcp.json").ok();
    world.processes_with("internal supervisor").iter().for_each(|it| it.signal(Signal::SIGKILL));
    steward.signal(Signal::SIGKILL);
    wait_until("the box's end", || world.processes_with("internal s").is_empty());
    project.lbox(["up"]).ok().says(r#"".mcp.json" was"#).says("since the box last started");

    let other = world.folder("other");
    let run = other.lbox(["run", "--", "sh", "-c", "touch .envrc; echo data"]).ok().says(".envrc");
    assert_eq!(run.stdout, "data\n");
    assert_eq!(Run::new("find").arg(&world.user.home).args(["-name", "watch-*"]).ok().stdout, "");
}

#[test]
fn the_gateway_reads_replaced_host_files_and_no_others() {
    let world = World::new();
    let project = world.project("app", json!({ "image": BUSYBOX }));
    let hosts = |name: &str| format!("127.0.0.1 localhost\n{PUBLIC_ADDRESS} {name}\n");
    project.lbox(["up"]).ok();
    fs::write("/etc/hosts.new", hosts("one.example.org")).unwrap();
    fs::rename("/etc/hosts.new", "/etc/hosts").unwrap();
    project.sh("nslookup one.example.org").ok().prints(PUBLIC_ADDRESS);

    let elsewhere = world.path().join("hosts");
    fs::write(&elsewhere, hosts("two.example.org")).unwrap();
    fs::remove_file("/etc/hosts").and_then(|()| symlink(&elsewhere, "/etc/hosts")).unwrap();
    project.sh("nslookup two.example.org").fails();

    // The control: the file's permissions let a gateway read it that found the link at its start.
    project.lbox(["stop"]).ok();
    project.sh("nslookup two.example.org").ok().prints(PUBLIC_ADDRESS);
    world.lbox(["doctor"]).ok().prints("ok       landlock");
}
