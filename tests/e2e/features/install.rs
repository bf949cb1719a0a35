//! What a Feature's script gets, and what a Feature gives the box.

use super::{config, id, installed, publish, write_local};
use crate::rig::{BUSYBOX, World, json, wait_until};

#[test]
fn a_script_runs_as_root_with_its_options_as_text() {
    let world = World::new();
    let hostile = "a \"b\" 'c' $(touch /ran) `touch /ran` $HOME \\\nd";
    let options = json!({ "text": hostile, "9-lives": 9, "flag": false, "unlisted": "x" });
    let project = world.project("app", config(json!({ "./first": options, "./second": "2.5" })));
    let first = json!({
        "options": { "text": {}, "9-lives": {}, "flag": { "default": true }, "kept.as-is": { "default": "yes" } },
        "containerEnv": { "TOOL": "/opt/\"tool\"", "PATH": "${TOOL}/bin:${PATH}" },
    });
    write_local(
        &project,
        "first",
        first,
        "printf %s \"$TEXT\" > /text; ./report > /first; touch litter; rm -rf /tmp/*",
    );
    let report = "#!/bin/sh\necho $(id -u) $_LIVES $FLAG $KEPT_AS_IS $TOOL \
        $_CONTAINER_USER $_CONTAINER_USER_HOME $_REMOTE_USER $_REMOTE_USER_HOME";
    project.write(".devcontainer/first/report", report);
    let second = json!({ "options": { "version": { "default": "1" } } });
    write_local(&project, "second", second, "echo $VERSION $TOOL ${FLAG-unset} > /second");

    project.lbox(["up"]).ok().says("does not list the option `unlisted`");
    assert_eq!(project.sh("cat /text").ok().stdout, hostile);
    project.sh("cat /first").ok().prints("0 9 false yes /opt/\"tool\" root /root dev /home/dev\n");
    project.sh("cat /second").ok().prints("2.5 /opt/\"tool\" unset\n");
    project.sh("echo $PATH ${FLAG-unset}").ok().prints("/opt/\"tool\"/bin:/").prints(" unset");
    project.sh("test ! -e /ran && ! ls -A / | grep lbox-feature").ok();
    assert!(!project.has(".devcontainer/first/litter") && !project.has(super::LOCK));
}

#[test]
fn entrypoints_commands_and_mounts_reach_the_box() {
    let world = World::new();
    let mut config = config(json!({ "./tool": {} }));
    config["postCreateCommand"] = "echo project >> ran".into();
    let project = world.project("app", config);
    let manifest = json!({
        "entrypoint": "/bin/tool-start",
        "postCreateCommand": "echo feature ${containerWorkspaceFolderBasename} >> ran",
        "mounts": [{ "type": "volume", "source": "tool-${devcontainerId}", "target": "/data" }],
    });
    let script =
        "printf '#!/bin/sh\\necho started >> /data/starts\\n' > /bin/tool-start; chmod +x /bin/tool-start";
    write_local(&project, "tool", manifest, script);
    let wait_for_starts = |count: usize| {
        wait_until("the entrypoint", || {
            project.root_sh("cat /data/starts").output().stdout.lines().count() == count
        });
    };

    project.lbox(["up"]).ok();
    wait_until("postCreateCommand", || project.has("ran") && project.read("ran").contains("project"));
    assert_eq!(project.read("ran"), "feature app\nproject\n");
    wait_for_starts(1);
    project.lbox(["rebuild"]).ok();
    wait_for_starts(2);
}

#[test]
fn a_failed_script_shows_its_output_and_an_edit_runs_it_again() {
    let world = World::new();
    let project = world.project("app", config(json!({ "./tool": {} })));
    write_local(&project, "tool", json!({}), "echo no such package >&2; exit 3");
    project.lbox(["up"]).fails().says("./tool").says("no such package");
    write_local(&project, "tool", json!({}), "echo mended > /installed");
    project.lbox(["up"]).ok();
    assert_eq!(installed(&project), ["mended"]);
}

#[test]
fn the_engine_stands_in_for_the_docker_features() {
    let world = World::new();
    publish(&world, "tool", json!({ "dependsOn": { id("docker-outside-of-docker:1"): {} } }));
    let project = world.project("app", config(json!({ id("docker-in-docker:2"): {}, id("tool"): {} })));
    let said = project.lbox(["up"]).ok().says("docker-in-docker:2 is not installed");
    said.says("docker-outside-of-docker:1 is not installed");
    assert_eq!(installed(&project), ["tool"]);
    project.sh("command -v docker").ok();
    assert!(!world.registry.log().contains("features/docker-"));
}

#[test]
fn the_label_has_every_entry_in_order_and_no_host_value() {
    let world = World::new();
    let editor = json!({ "vscode": { "extensions": ["some.tool"] } });
    let inherited = json!({ "remoteUser": "dev" });
    world.image(BUSYBOX).label("devcontainer.metadata", &inherited).push("base");
    let own = json!({ "TOKEN": "${localEnv:TOKEN}", "WHERE": "${localWorkspaceFolder}" });
    let features = json!({ "./tool": { "token": "${localEnv:TOKEN}" } });
    let project = world
        .project("app", json!({ "image": "localhost:5000/base", "containerEnv": own, "features": features }));
    let manifest = json!({ "customizations": editor, "onCreateCommand": "echo ${localEnv:HOME}", "options": { "token": {} } });
    write_local(&project, "tool", manifest, "test \"$_REMOTE_USER $TOKEN\" = 'dev hunter2'");

    project.lbox(["build", "--trust", "--push", "localhost:5000/out"]).env("TOKEN", "hunter2").ok();
    let registry = &world.registry;
    let image = registry
        .blob_json(registry.blob_json(&registry.digest_of("out"))["config"]["digest"].as_str().unwrap());
    let label = image["config"]["Labels"]["devcontainer.metadata"].as_str().unwrap();
    let feature =
        json!({ "id": "./tool", "customizations": editor, "onCreateCommand": "echo ${localEnv:HOME}" });
    assert_eq!(
        label.parse::<serde_json::Value>().unwrap(),
        json!([inherited, feature, { "containerEnv": own }])
    );
    for private in ["hunter2", world.user.home.to_str().unwrap()] {
        assert!(!image.to_string().contains(private), "{image}");
    }
}
