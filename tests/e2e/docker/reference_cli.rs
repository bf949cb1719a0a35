//! @devcontainers/cli, which the extension bundles, with `--docker-path lbox-docker`.

use super::{docker, world};
use crate::rig::{BUSYBOX, Project, Run, cached, json};

fn cli(project: &Project<'_>, verb: &str, words: &str) -> Run {
    let bin = cached("devcontainer-client").join("bin");
    let run = project.command(bin.join("node")).arg(bin.join("devcontainer"));
    run.args([verb, "--docker-path", "lbox-docker"]).args(words.split(' '))
}

#[test]
fn the_reference_cli_attaches_and_repeats_no_command() {
    let world = world();
    let note = |word: &str| format!("echo {word} >> ran");
    let vscode = json!({ "settings": { "a.b": "${workspaceFolder}" }, "extensions": ["some.tool"] });
    let config = json!({
        "image": BUSYBOX,
        "remoteUser": "dev",
        "remoteEnv": { "GREETING": "hello" },
        "postCreateCommand": "echo create >> /tmp/once",
        "postStartCommand": "echo start >> /tmp/once",
        "postAttachCommand": note("$GREETING-$(id -un)"),
        "customizations": { "vscode": vscode },
    });
    let project = world.project("app", config);
    project.lbox(["up"]).ok();
    let id = docker(&world, "ps -q").ok().stdout.trim().to_owned();

    let set_up = cli(&project, "set-up", &format!("--container-id {id} --include-merged-configuration")).ok();
    assert_eq!(set_up.json()["mergedConfiguration"]["customizations"]["vscode"], json!([vscode]));
    assert_eq!(project.read("ran"), "hello-dev\n");
    cli(&project, "run-user-commands", "--workspace-folder .").ok().prints("\"done\"");
    assert_eq!(project.read("ran"), "hello-dev\nhello-dev\n");
    cli(&project, "set-up", &format!("--container-id {id} --config .devcontainer/devcontainer.json")).ok();

    let script = "echo $GREETING; id -un; cat /tmp/once -; exit 9";
    let exec = cli(&project, "exec", "--workspace-folder . sh -c").arg(script).stdin("input\n").fails();
    assert_eq!((exec.code, &*exec.stdout), (9, "hello\ndev\ncreate\nstart\ninput\n"), "{exec}");
}

#[test]
fn an_editor_gets_nothing_that_acts_on_the_host() {
    let world = world();
    // Each of these becomes `${localEnv:SECRET}` only after lbox has filled its variables in.
    let smuggled = "${containerEnv:HALF}{localEnv:SECRET}";
    let image = world.image(BUSYBOX).config("Env", json!(["HALF=$", "PATH=/usr/bin:/bin"]));
    let image = image.label("devcontainer.local_folder", "/elsewhere").push("tricky");
    let settings = json!({ "kept": 1, "leak": smuggled, "remote.extensionKind": { "some.tool": ["ui"] } });
    let config = json!({
        "image": image.reference,
        "initializeCommand": "touch on-host",
        "remoteEnv": { "LEAK": smuggled },
        "postAttachCommand": "echo \"$LEAK\" > /tmp/seen",
        "customizations": { "vscode": { "settings": settings } },
    });
    let project = world.project("app", config);
    project.lbox(["up", "--without-grants"]).ok();
    let id = docker(&world, "ps -q").ok().stdout.trim().to_owned();
    let set_up = |more: &str| {
        let words = format!("--container-id {id} --include-merged-configuration{more}");
        cli(&project, "set-up", &words).env("SECRET", "canary").ok().stdout
    };

    let merged = set_up("");
    assert!(
        merged.contains("kept") && !merged.contains("canary") && !merged.contains("extensionKind"),
        "{merged}"
    );
    assert_eq!(project.sh("cat /tmp/seen").ok().stdout, "${localEnv:SECRET}\n");
    assert!(!project.has("on-host"));
    assert!(!docker(&world, &format!("inspect {id}")).ok().stdout.contains("/elsewhere"));

    // The control: the CLI fills that variable in wherever it does find it.
    project.write("devcontainer.json", json!({ "remoteEnv": { "LEAK": "${localEnv:SECRET}" } }).to_string());
    assert!(set_up(" --config devcontainer.json").contains("canary"));

    let fresh = world.project("fresh", json!({ "image": image.reference }));
    cli(&fresh, "up", "--workspace-folder .").fails().says("lbox open --editor code");
}
