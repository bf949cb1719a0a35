//! The lifecycle commands, and the variables that they and `exec` get.

use crate::properties::{busybox, on_busybox, written};
use crate::rig::*;

const HOOKS: [&str; 6] = ["initialize", "onCreate", "updateContent", "postCreate", "postStart", "postAttach"];
const OPEN: [&str; 2] = ["open", "--no-launch"];

fn use_editor(world: &World) {
    world.settings(&format!("[editor]\npath = {:?}\n", cached("openvscode-server/bin/openvscode-server")));
}

fn until(file: &str) -> String {
    format!("until [ -e {file} ]; do sleep 0.05; done")
}

fn every_hook(command: impl Fn(&str) -> serde_json::Value) -> serde_json::Value {
    HOOKS.iter().map(|hook| (format!("{hook}Command"), command(hook))).collect()
}

/// What has been added to the file `ran` since the last call.
fn ran(project: &Project) -> String {
    let words = project.read("ran").replace('\n', " ");
    project.write("ran", "");
    words.trim().into()
}

#[test]
fn the_right_commands_run_at_create_start_and_attach() {
    let world = World::new();
    use_editor(&world);
    let project = busybox(&world, "app", every_hook(|hook| json!(format!("echo {hook} >> ran"))));
    let after = |command: &[&str]| {
        project.lbox(command).ok();
        ran(&project)
    };
    assert_eq!(after(&["up", "--trust"]), HOOKS[..5].join(" "));
    assert_eq!(after(&["up"]), "");
    assert_eq!(after(&OPEN), "postAttach");
    assert_eq!(after(&["stop"]), "");
    assert_eq!(after(&["exec", "true"]), "postStart");
    assert_eq!(after(&["stop"]), "");
    assert_eq!(after(&["up", "--trust"]), "initialize postStart");
    assert_eq!(after(&["rebuild", "--trust"]), HOOKS[..5].join(" "));
}

#[test]
fn an_array_runs_without_a_shell_and_an_object_in_parallel() {
    let world = World::new();
    use_editor(&world);
    let project = busybox(&world, "app", every_hook(|hook| json!(["touch", format!("{hook} $HOME;")])));
    project.lbox(OPEN).arg("--trust").ok();
    assert!(HOOKS.iter().all(|hook| project.has(format!("{hook} $HOME;"))));

    // Neither task can end unless the other has started.
    let meet = |mine: String, other: String| format!("touch {mine}; {}; echo met", until(&other));
    let both = every_hook(|hook| {
        let (one, two) = (format!("{hook}.1"), format!("{hook}.2"));
        json!({ "one": meet(one.clone(), two.clone()), "two": ["sh", "-c", meet(two, one)] })
    });
    let project = busybox(&world, "parallel", both);
    project.lbox(OPEN).arg("--trust").ok().says("[one] met").says("[two] met");
    for hook in HOOKS {
        wait_until(hook, || project.has(format!("{hook}.1")) && project.has(format!("{hook}.2")));
    }
}

#[test]
fn output_is_live_and_stays_off_stdout() {
    let world = World::new();
    let command = format!(
        "echo $(id -un) in $PWD with $WORD; echo complaint >&2; {}; printf 'dos\\r\\nlast'",
        until("go")
    );
    let project =
        busybox(&world, "app", json!({ "remoteEnv": { "WORD": "remote" }, "postCreateCommand": command }));
    let up = project.lbox(["up", "--json"]).spawn();
    up.expect("dev in /workspaces/app with remote");
    up.expect("complaint");
    project.write("go", "");
    assert_eq!(up.wait().says("| dos\n  | last\n").json()["name"], "app");
}

#[test]
fn the_editor_opens_after_the_command_that_wait_for_names() {
    let world = World::new();
    use_editor(&world);
    let held = format!("echo holding; {}", until("go"));
    for (name, mut config, opens_early) in
        [("default", json!({}), true), ("late", json!({ "waitFor": "postCreateCommand" }), false)]
    {
        config["updateContentCommand"] = "touch updated".into();
        config["postCreateCommand"] = held.clone().into();
        let project = busybox(&world, name, config);
        let open = project.lbox(OPEN).spawn();
        open.expect("holding");
        assert!(project.has("updated"));
        if opens_early {
            open.expect("http://");
        } else {
            assert_eq!(open.stdout(), "");
        }
        project.write("go", "");
        assert_eq!(open.wait().prints("http://").code, 0);
    }
}

#[test]
fn a_failure_leaves_the_box_usable_and_is_retried() {
    let world = World::new();
    let project = busybox(
        &world,
        "app",
        json!({
            "onCreateCommand": "echo onCreate >> ran",
            "postCreateCommand": { "flaky": "test -e mended || exit 7", "shaky": "test -e mended", "steady": "echo steady >> ran" },
            "postStartCommand": ["./start"],
        }),
    );
    project
        .lbox(["up"])
        .fails()
        .says("postCreateCommand failed")
        .says("flaky")
        .says("shaky")
        .says("exit status 7");
    assert_eq!(ran(&project), "onCreate steady");
    project.lbox(["stop"]).ok();
    project.sh("touch mended").ok().says("has not finished");

    project.lbox(["up"]).fails().says("postStartCommand failed").says("./start");
    assert_eq!(ran(&project), "steady");
    project.sh(r"printf '#!/bin/sh\necho postStart >> ran' > start; chmod +x start").ok();
    project.lbox(["up"]).ok();
    assert_eq!(ran(&project), "postStart");
}

#[test]
fn an_interrupted_command_ends_and_is_retried() {
    let world = World::new();
    let project = busybox(
        &world,
        "app",
        json!({ "postCreateCommand": "echo try >> ran; echo holding; test -e go || sleep 4242" }),
    );
    assert_ne!(project.lbox(["up"]).terminal().expect("holding").send("\x03").wait(), 0);
    wait_until("the command's end", || world.processes_with("sleep 4242").is_empty());
    project.write("go", "");
    project.lbox(["up"]).ok();
    assert_eq!(ran(&project), "try try");
}

#[test]
fn servers_outlive_the_command_that_started_them_and_are_logged() {
    let world = World::new();
    use_editor(&world);
    let server = |name: &str| format!("{}; echo {name}-is-alive; echo > {name}; sleep 1000", until("go"));
    let config = json!({ "postStartCommand": format!("({}) &", server("start")), "postAttachCommand": server("attach") });
    let project = busybox(&world, "app", config);
    project.lbox(OPEN).ok().says("goes on in the background");
    project.write("go", "");
    for name in ["start", "attach"] {
        written(&project, name);
        wait_until("the log", || project.lbox(["logs"]).ok().stdout.contains(&format!("{name}-is-alive")));
    }
}

#[test]
fn each_probe_reads_its_own_files_and_keeps_the_images_path() {
    let world = World::new();
    let files = Layer::new().file("etc/profile.d/test.sh", "export LOGIN=login\n").file(
        "etc/bash.bashrc",
        "export INTERACTIVE=interactive; printf 'noise'; echo more >&2; read -r answer\n",
    );
    let image = world
        .image(DEBIAN)
        .layer(files)
        .config("Env", json!(["PATH=/opt/tool:/usr/bin:/bin"]))
        .push("probed");
    let project = world.folder("app");
    for (probe, expected) in [
        (None, "login interactive"),
        (Some("loginInteractiveShell"), "login interactive"),
        (Some("loginShell"), "login"),
        (Some("interactiveShell"), "interactive"),
        (Some("none"), ""),
    ] {
        let mut config = json!({ "image": image.reference, "remoteUser": "vscode", "postCreateCommand": "echo $LOGIN $INTERACTIVE > ran" });
        config.as_object_mut().unwrap().extend(probe.map(|probe| ("userEnvProbe".into(), probe.into())));
        project.configure(config);
        project.lbox(["rebuild"]).ok();
        assert_eq!(ran(&project), expected, "{probe:?}");
        let seen = project.sh("echo $LOGIN $INTERACTIVE; echo $PATH | grep -o /opt/tool:/usr/bin").ok();
        assert_eq!((seen.stdout, seen.stderr), (format!("{expected}\n/opt/tool:/usr/bin\n"), String::new()));
    }
}

#[test]
fn the_probe_is_cached_and_a_hanging_one_costs_only_its_variables() {
    let world = World::new();
    let install = "echo 'echo probe >> /workspaces/app/ran; export TOOL=installed' > ~/.profile";
    let project = world.project("app", on_busybox(json!({ "postCreateCommand": install })));
    project.lbox(["up"]).ok();
    for _ in 0..3 {
        project.sh("echo $TOOL").ok().prints("installed");
    }
    assert_eq!(ran(&project), "probe");

    project.sh("echo 'sleep 4242' >> ~/.profile").ok();
    project.lbox(["up"]).ok();
    project.sh("echo [$TOOL]").ok().prints("[]").says("it hung").says("userEnvProbe");
    assert_eq!(project.sh("true").ok().stderr, "");
    wait_until("the shell's end", || world.processes_with("sleep 4242").is_empty());
}

#[test]
fn output_without_a_newline_appears_while_the_command_runs() {
    let world = World::new();
    let command = "printf Installing...; until test -e go; do sleep 0.1; done";
    let project = busybox(&world, "app", json!({ "postCreateCommand": command }));
    let mut terminal = project.lbox(["up"]).terminal();
    terminal.expect("| Installing...");
    project.write("go", "");
    assert_eq!(terminal.wait(), 0);
}
