//! What `lbox open` launches, and with what.

use std::fs;

use super::{open, stand_in};
use crate::rig::*;

fn record(world: &World, name: &str) -> Vec<String> {
    let path = world.user.home.join(format!("bin/{name}.record"));
    let text = wait_for("the editor to start", || fs::read_to_string(&path).ok());
    fs::remove_file(path).unwrap();
    text.lines().map(String::from).collect()
}

fn agent_of(record: &[String]) -> Option<&str> {
    record.iter().find_map(|line| line.strip_prefix("SSH_AUTH_SOCK="))
}

#[test]
fn each_editor_gets_its_url_and_the_confirming_agent() {
    let world = World::new();
    let project = world.project(
        "app",
        json!({
            "image": BUSYBOX,
            "remoteUser": "dev",
            "postAttachCommand": "true",
            "workspaceMount": "type=bind,source=${localWorkspaceFolder},target=/my w#rk?%é",
            "workspaceFolder": "/my w#rk?%é",
            "customizations": { "vscode": { "settings": { "a.b": "it's" } } },
        }),
    );
    let unasked = project.lbox(["open", "--editor", "code", "--no-launch"]).ok();
    let unasked = unasked.prints("vscode-remote://").says("Include").says("hostile code");
    assert!(!world.user.home.join(".ssh/config").exists(), "{unasked}");

    let own_agent = world.user.home.join("own-agent.sock");
    let folder = "/my%20w%23rk%3F%25%C3%A9";
    for name in ["code", "codium", "cursor", "zed"] {
        stand_in(&world, &format!("bin/{name}"));
        let opened = open(&world, &project, &["--editor", name]).env("SSH_AUTH_SOCK", &own_agent).ok();
        let opened = opened.says("Running postAttachCommand");
        assert!(!opened.stderr.contains("hostile code"), "once for each box is enough");
        let (summary, record) = (opened.json(), record(&world, name));
        let host = format!("{}.lbox", summary["name"].as_str().unwrap());
        if name == "zed" {
            assert_eq!(summary["url"], format!("ssh://{host}{folder}"));
            assert_eq!(summary["url"], record[0]);
        } else {
            let url = format!("vscode-remote://ssh-remote+{host}{folder}");
            assert_eq!(summary["url"], url);
            assert!(record.contains(&format!("--folder-uri={url}")), "{record:?}");
            assert_eq!(record[0], "--disable-extension=ms-vscode-remote.remote-containers");
        }
        assert_eq!(agent_of(&record), Some(project.lbox(["ssh-agent", "--socket"]).ok().stdout.trim()));
    }
    for server in ["vscode", "vscodium", "cursor"] {
        project
            .sh(&format!("cat ~/.{server}-server/data/Machine/settings.json"))
            .ok()
            .prints(r#""a.b": "it's""#);
    }

    let opened = open(&world, &project, &["--editor", "code", "--via", "dev-containers"]).ok();
    assert!(!opened.stderr.contains("postAttachCommand"), "the extension runs it");
    let container =
        hex::encode(format!(r#"{{"containerName":"/{}"}}"#, opened.json()["name"].as_str().unwrap()));
    assert_eq!(
        record(&world, "code")[0],
        format!("--folder-uri=vscode-remote://attached-container+{container}{folder}")
    );
    assert!(
        !opened.says("dev.containers.dockerPath").says("lbox-docker\"").stderr.contains("already running")
    );

    world.user.write(&world.user.home.join("earlier/code"), "#!/bin/sh\necho started; read -r _\n");
    world.command("chmod").args(["+x", "earlier/code"]).ok();
    let earlier =
        world.command(world.user.home.join("earlier/code")).env("SSH_AUTH_SOCK", &own_agent).spawn();
    earlier.expect("started");
    let attach = |route| open(&world, &project, &["--editor", "code", "--via", route]).ok();
    attach("dev-containers").says("VS Code is already running");
    assert!(!attach("ssh").stderr.contains("already running"), "ssh forwards no agent");

    project.lbox(["stop"]).ok();
    world.settings("ssh_agent = false\n[editor]\ndefault = 'codium'\nprograms.codium = '~/bin/cursor'\n");
    open(&world, &project, &[]).env("SSH_AUTH_SOCK", &own_agent).ok().says("Opening VSCodium");
    assert_eq!(agent_of(&record(&world, "cursor")), None);

    open(&world, &project, &["--no-launch"]).ok().prints("vscode-remote://ssh-remote+");
    assert!(!world.user.home.join("bin/cursor.record").exists());
    world.settings("editor.programs.code = '/bin/false'\n");
    open(&world, &project, &["--editor", "code"]).fails().says("/bin/false failed");
}

#[test]
fn an_editor_that_is_missing_or_in_the_project_is_refused_before_the_box_starts() {
    let world = World::new();
    let project = world.project("app", json!({ "image": BUSYBOX }));
    stand_in(&world, "app/bin/cursor");
    let path = format!("{}/bin:{}", project.path.display(), Run::PATH);
    open(&world, &project, &["--editor", "cursor"]).env("PATH", path).fails().says("cannot find Cursor");
    open(&world, &project, &["--editor", "zed", "--via", "dev-containers"]).fails().says("no Dev Containers");
    open(&world, &project, &["--via", "ssh"]).fails().says("desktop editors");

    for (setting, error) in [
        ("programs.cursor = '~/app/bin/cursor'", "a box can write"),
        ("programs.cursor = '~/nowhere'", "is not a program"),
        ("programs.cursor = 'cursor'", "must start with /"),
        ("programs.vim = '/bin/vim'", "unknown key `vim`"),
        ("default = 'vim'", "unknown editor `vim`"),
    ] {
        world.settings(&format!("[editor]\n{setting}\n"));
        open(&world, &project, &["--editor", "cursor"]).fails().says(error);
    }
    assert_eq!(project.lbox(["ls", "--json"]).ok().json(), json!([]));
    assert!(!project.has("bin/cursor.record"));
}

#[test]
fn an_editor_is_not_told_to_run_an_lbox_that_the_box_can_write() {
    let world = World::new();
    let project = world.project("app", json!({ "image": BUSYBOX }));
    project.command("cp").arg(world.binary()).arg("lbox").ok();
    let words = ["open", "--editor", "code", "--via", "dev-containers", "--no-launch"];
    project.lbox(words).ok().says("dockerPath");
    project.command(project.path.join("lbox")).args(words).fails().says("a box can write to");
}
