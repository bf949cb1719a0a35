//! From a project's configuration to its image: keys, grants, rebuilds and changes.

use std::os::unix::fs::symlink;

use super::{build, configure_build, in_result, on_busybox, with_dockerfile};
use crate::rig::{BUSYBOX, Layer, PUBLIC_ADDRESS, Project, Server, World, json};

/// A Feature that writes its option `word` to `/NAME`.
fn write_feature(project: &Project, folder: &str, name: &str) {
    let manifest = json!({ "id": name, "version": "1.0.0", "options": { "word": { "type": "string", "default": "plain" } } });
    project.write(format!("{folder}/{name}/devcontainer-feature.json"), manifest.to_string());
    project.write(format!("{folder}/{name}/install.sh"), format!("#!/bin/sh\necho $WORD > /{name}\n"));
}

fn configure(project: &Project, mut properties: serde_json::Value) {
    properties["build"] = json!({ "dockerfile": "../Dockerfile" });
    project.configure(properties);
}

#[test]
fn a_dockerfile_and_features_become_a_box_that_tells_of_changes_and_outlives_a_failed_rebuild() {
    let world = World::new();
    let project = on_busybox(&world, "app", "RUN echo one > /version");
    write_feature(&project, ".devcontainer", "tool");
    configure(
        &project,
        json!({ "features": { "./tool": {} }, "postCreateCommand": "echo once >> /created" }),
    );
    project.lbox(["up"]).ok();
    assert_eq!(project.sh("cat /version /tool /created").ok().stdout, "one\nplain\nonce\n");
    assert!(!project.lbox(["up"]).ok().stderr.contains("changed"));
    project.lbox(["config"]).ok().prints("../Dockerfile").says("The build");

    project.write("Dockerfile", format!("FROM {BUSYBOX}\nRUN echo broken; false\n"));
    project.write(".devcontainer/tool/install.sh", "#!/bin/sh\necho newer > /tool\n");
    project.lbox(["stop"]).ok();
    project
        .lbox(["up"])
        .ok()
        .says("Dockerfile changed")
        .says(".devcontainer/tool changed")
        .says("lbox rebuild");
    project.sh("touch /dev/shm/same-start").ok();
    project.lbox(["rebuild"]).fails().says("broken").says("Dockerfile:2");
    project.sh("cat /version /dev/shm/same-start").ok().prints("one");

    project.write("Dockerfile", format!("FROM {BUSYBOX}\nRUN echo two > /version\n"));
    project.lbox(["rebuild"]).ok();
    assert_eq!(project.sh("cat /version /tool").ok().stdout, "two\nnewer\n");
    assert!(!project.lbox(["up"]).ok().stderr.contains("changed"));
}

#[test]
fn keys_and_options_reach_the_build_and_the_rest_is_named() {
    let world = World::new();
    let project = with_dockerfile(
        &world,
        "app",
        "FROM base AS dev\nARG A B\nCOPY --from=extra note /note\n\
         RUN --mount=type=secret,id=key echo $A $B $(ulimit -n) $(cat /run/secrets/key) \
             $(grep -c db.test /etc/hosts) > /seen\n\
         FROM dev\nRUN false\n",
    );
    project.write("more/note", "named\n");
    project.write("key.txt", "hidden");
    let options = [
        "--build-arg B=option",
        "--build-context=extra=more",
        &format!("--build-context=base=docker-image://{BUSYBOX}"),
        "--secret=id=key,src=key.txt",
        "--ulimit=nofile=512",
        "--add-host=db.test:192.0.2.9",
        "--squash",
        "--progress=plain",
    ];
    configure_build(
        &project,
        json!({ "target": "dev", "args": { "A": "key", "B": "key" }, "options": options }),
    );
    let built = project.lbox(["build", "--tag", "mine:1", "--json"]).ok().says("--squash is ignored");
    assert_eq!(built.json()["references"], json!(["mine:1"]));
    assert!(!built.stderr.contains("--progress"));
    assert_eq!(in_result(&project, "cat /note /seen"), "named\nkey option 512 hidden 1\n");
}

#[test]
fn the_cache_flags_run_steps_again_and_find_a_newer_base() {
    let world = World::new();
    let publish = |text: &str| world.image(BUSYBOX).layer(Layer::new().file("base", text)).push("base");
    publish("old");
    let project = with_dockerfile(&world, "app", "FROM localhost:5000/base\nRUN echo ran on $(cat /base)\n");
    project.lbox(["up"]).ok().says("ran on old");
    publish("new");
    assert!(!project.lbox(["rebuild"]).ok().stderr.contains("ran on"));
    project.lbox(["build", "--no-cache"]).ok().says("ran on old");
    project.lbox(["rebuild", "--pull"]).ok().says("ran on new");
}

#[test]
fn what_lies_outside_the_project_and_host_variables_need_grants() {
    let world = World::new();
    let outside = world.folder("outside");
    let steps =
        "ARG A\nCOPY note /note\nRUN --mount=type=secret,id=key echo $A $(cat /run/secrets/key) > /seen";
    outside.write("Dockerfile", format!("FROM {BUSYBOX}\n{steps}\n"));
    outside.write("note", "note\n");
    outside.write("key", "key");
    write_feature(&outside, ".", "tool");
    let project = world.project(
        "app",
        json!({
            "build": {
                "dockerfile": "../../outside/Dockerfile",
                "args": { "A": "${localEnv:FIRST}" },
                "options": ["--secret", "id=key,src=../outside/key"],
            },
            "features": { "../../outside/tool": { "word": "${localEnv:SECOND}" } },
            "mounts": [format!("source={},target=/mnt,type=bind", outside.path.display())],
        }),
    );
    let lbox = |words: &[&str]| project.lbox(words).env("FIRST", "first").env("SECOND", "second");
    let asked = lbox(&["build"]).fails().stderr;
    for words in [
        "the Dockerfile /",
        "build context /",
        "secret file /",
        "Feature /",
        "FIRST into the build",
        "SECOND into",
    ] {
        assert!(asked.contains(words), "{words} is not in:\n{asked}");
    }
    assert!(!asked.contains("/mnt"), "{asked}");
    lbox(&["up", "--without-grants"]).fails().says("is not approved");

    lbox(&["up", "--trust"]).ok();
    assert_eq!(project.sh("cat /note /seen /tool").ok().stdout, "note\nfirst key\nsecond\n");
    lbox(&["stop"]).ok();
    lbox(&["up"]).ok();
    lbox(&["rebuild"]).ok();
}

#[test]
fn a_link_that_leaves_the_project_is_not_followed_even_with_trust() {
    let world = World::new();
    let (project, outside) = (world.folder("app"), world.folder("outside"));
    for folder in [&outside.path, &project.path.join("real")] {
        project.write(folder.join("Dockerfile"), format!("FROM {BUSYBOX}\n"));
        write_feature(&project, folder.to_str().unwrap(), "tool");
    }
    let built = |keys| json!({ "build": keys });
    let with_option = |option| built(json!({ "dockerfile": "../real/Dockerfile", "options": [option] }));
    let configurations = [
        built(json!({ "dockerfile": "../link/Dockerfile", "context": ".." })),
        built(json!({ "dockerfile": "../real/Dockerfile", "context": "../link" })),
        with_option("--build-context=extra=link"),
        with_option("--secret=id=key,src=link/Dockerfile"),
        json!({ "image": BUSYBOX, "features": { "../link/tool": {} } }),
    ];
    let link = project.path.join("link");
    for configuration in configurations {
        project.configure(configuration);
        symlink("real", &link).unwrap();
        build(&project).ok();
        std::fs::remove_file(&link).unwrap();
        symlink(&outside.path, &link).unwrap();
        project.lbox(["build", "--trust"]).fails().says("which the box could have made");
        std::fs::remove_file(&link).unwrap();
    }
}

#[test]
fn the_network_policy_binds_the_build_and_an_edit_cannot_lift_it() {
    let world = World::new();
    world.dns.add("example.org", PUBLIC_ADDRESS);
    let site = world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), "greeting"));
    let project = on_busybox(&world, "app", "");
    configure(&project, json!({ "runArgs": ["--network=none"] }));
    project.lbox(["up"]).ok();

    project.write("Dockerfile", format!("FROM {BUSYBOX}\nRUN wget -qO- http://example.org/\n"));
    project.lbox(["rebuild"]).fails().says("Dockerfile:2");
    configure(&project, json!({}));
    for command in ["rebuild", "build"] {
        project.lbox([command]).fails().says("the network is no longer closed");
    }
    project.lbox(["build", "--net", "none"]).fails().says("Dockerfile:2");
    assert_eq!(site.connections(), 0);
    project.lbox(["rebuild", "--trust"]).ok().says("greeting");
}

#[test]
fn initialize_command_comes_before_the_dockerfile_and_a_failed_build_brings_the_box_back() {
    let world = World::new();
    let project = world.folder("app");
    project.write("template", format!("FROM {BUSYBOX}\nRUN touch /made\n"));
    configure(&project, json!({ "initializeCommand": "cp template Dockerfile" }));
    project.lbox(["up", "--without-grants"]).fails().says("Dockerfile does not exist");
    project.lbox(["up", "--trust"]).ok();

    project.write("template", format!("FROM {BUSYBOX}\nRUN false\n"));
    build(&project).ok().says("initializeCommand is not run");
    project.lbox(["rebuild", "--trust"]).fails().says("Dockerfile:2");
    project.lbox(["ls"]).ok().prints("running");
    project.sh("test -e /made").ok();
}

#[test]
fn features_go_onto_an_image_from_the_flag_but_not_onto_the_host_image() {
    let world = World::new();
    let project = world.folder("app");
    write_feature(&project, ".devcontainer", "tool");
    configure(&project, json!({ "features": { "./tool": {} } }));
    project.lbox(["up", "--image", BUSYBOX]).ok().says("the Dockerfile is not built");
    project.sh("cat /tool").ok().prints("plain");
    project.lbox(["rebuild", "--image", "host"]).ok().says("./tool is not installed");
    project.lbox(["build", "--image", "host"]).fails().says("host image");
}

#[test]
fn ssh_takes_no_key_by_path_and_is_off_with_the_agent() {
    let world = World::new();
    let project = on_busybox(&world, "app", "RUN --mount=type=ssh,required test -S $SSH_AUTH_SOCK");
    configure_build(&project, json!({ "options": ["--ssh", "default=~/.ssh/id_ed25519"] }));
    build(&project).ok().says("never a key or socket by path");
    world.settings("ssh_agent = false");
    project.lbox(["build", "--no-cache"]).fails().says("switched off");
}

#[test]
fn a_personal_feature_is_in_the_box_but_not_in_a_prebuild() {
    let world = World::new();
    let project = world.project("app", json!({ "image": BUSYBOX }));
    write_feature(&project, ".devcontainer", "mine");
    world.settings("[features.'./mine']\nword = 'personal'");
    build(&project).args(["--tag", "prebuilt"]).ok();
    assert_eq!(in_result(&project, "cat /mine"), "personal\n");
    world.settings("");
    project.lbox(["up", "--image", "prebuilt"]).ok();
    project.sh("test ! -e /mine").ok();
}

#[test]
fn an_ignore_file_from_another_system_lets_nothing_in() {
    let world = World::new();
    let project = on_busybox(&world, "app", "COPY . /context\nRUN test ! -e /context/secret");
    project.write("secret", "");
    build(&project).fails().says("Dockerfile:3");
    project.write(".dockerignore", "# old Mac\rsecret\r");
    build(&project).ok();
    let utf16: Vec<_> = "\u{feff}secret\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write(".dockerignore", utf16);
    build(&project).fails().says("not UTF-8");
}
