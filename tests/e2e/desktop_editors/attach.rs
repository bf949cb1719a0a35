//! A real editor server behind real ssh, with Chromium as its window.

use std::fs;

use super::{open, stand_in};
use crate::editor::customized::{await_extension, await_log, project};
use crate::rig::*;

fn await_server(world: &World) {
    wait_until("the editor's server", || {
        let log = fs::read_to_string(world.user.home.join("bin/code.log")).unwrap_or_default();
        assert!(
            log.contains("agent started") || !world.processes_with("ssh -T").is_empty() || log.is_empty(),
            "{log}"
        );
        log.contains("agent started")
    });
    fs::remove_file(world.user.home.join("bin/code.log")).unwrap();
}

#[test]
fn an_attach_brings_settings_extensions_and_one_post_attach_command() {
    let world = World::new();
    let project = project(&world);
    let attaches = || project.read("attaches.txt").lines().count();
    world.settings(&format!("mounts = ['{}:/opt/editor:ro']\n", cached("openvscode-server").display()));
    let editor = stand_in(&world, "bin/code");

    let opened = open(&world, &project, &["--editor", "code"]);
    let summary =
        opened.env("SERVER", ".vscode-server/cli/servers/Stable-1/server").env("PORT", "8001").ok().json();
    await_server(&world);
    await_log(&project, "installer of extensions in ~/.vscode-server ended");
    let window = Workbench::open(&world, "http://127.0.0.1:8001/?folder=/work", "Hello.vsix");
    await_extension(&project, "first");
    wait_until("the window to be noticed", || {
        project.sh("test -e /.lbox/run/expected-window").output().code == 1
    });

    // Long enough for its connection to look for windows.
    let host = format!("{}.lbox", summary["name"].as_str().unwrap());
    assert_eq!(world.command("ssh").args([&host, "sleep 2; id -un"]).ok().stdout, "vscode\n");
    assert_eq!(attaches(), 1);

    // Another editor attaches from its list of recent folders, with no `lbox open`.
    let recent = world.command(editor).arg(format!("--folder-uri={}", summary["url"].as_str().unwrap()));
    recent.env("SERVER", ".vscodium-server/bin/1").env("PORT", "8002").ok();
    await_server(&world);
    window.browser.open("http://127.0.0.1:8002/?folder=/work");
    await_log(&project, "installer of extensions in ~/.vscodium-server ended");
    await_log(&project, "postAttachCommand 1 of window");
    assert_eq!(attaches(), 2);
    drop(window);

    project.lbox(["rebuild"]).ok();
    project
        .sh("~/.vscode-server/cli/servers/*/server/bin/code-server --list-extensions")
        .ok()
        .prints("tests.hello");
    project
        .sh("cd ~/.vscodium-server; cat extensions/extensions.json data/Machine/settings.json")
        .ok()
        .prints("tests.hello")
        .prints("first");
    open(&world, &project, &["--editor", "code", "--no-launch"]).ok().says("could not install broken.vsix\n");
}

#[test]
fn each_window_of_zed_runs_the_post_attach_command_once() {
    let world = World::new();
    let config =
        json!({ "image": BUSYBOX, "remoteUser": "dev", "postAttachCommand": "echo >> attaches.txt" });
    let project = world.project("app", config);
    // An `open` that launches nothing claims no window.
    world.settings("editor.programs.zed = '/bin/false'\n");
    let host = format!(
        "{}.lbox",
        open(&world, &project, &["--editor", "zed"]).fails().json()["name"].as_str().unwrap()
    );
    assert!(!project.has("attaches.txt"));

    let proxy = ".zed_server/zed-remote-server-stable-1";
    let install = format!("cd; mkdir .zed_server; cat >{proxy}; chmod +x {proxy}");
    project.sh(&install).stdin("#!/bin/sh\necho started; read -r _\n").ok();
    let connect = |options: &str| {
        let command = format!("cd; {proxy} proxy --identifier 1 {options}; true");
        let connection = world.command("ssh").args([&host, &command]).spawn();
        connection.expect("started");
        connection
    };
    let mut connections = vec![connect("--reconnect")];
    for count in 1..=2 {
        connections.push(connect(""));
        let runs = || project.lbox(["logs"]).ok().stdout.matches("postAttachCommand 1 of window").count();
        wait_until("the command to run", || runs() >= count);
    }
    // Long enough for every connection to look again.
    project.sh("sleep 3").ok();
    assert_eq!(project.read("attaches.txt"), "\n\n");
}
