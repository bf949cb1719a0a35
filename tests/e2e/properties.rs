//! Each property of `devcontainer.json`, seen from inside a running box.

use crate::rig::*;

/// A project on busybox, with `dev` as its remote user and these properties besides.
pub fn busybox<'a>(world: &'a World, name: &str, properties: serde_json::Value) -> Project<'a> {
    world.project(name, on_busybox(properties))
}

pub fn on_busybox(properties: serde_json::Value) -> serde_json::Value {
    let mut config = json!({ "image": BUSYBOX, "remoteUser": "dev" });
    config.as_object_mut().unwrap().extend(properties.as_object().unwrap().clone());
    config
}

/// The file's text, once it has a whole line.
#[track_caller]
pub fn written(project: &Project, name: &str) -> String {
    wait_for(name, || project.has(name).then(|| project.read(name)).filter(|text| text.ends_with('\n')))
}

fn status_field(project: &Project, field: &str) -> u64 {
    let value = project.root_sh(&format!("grep ^{field}: /proc/self/status | cut -f2")).ok().stdout;
    u64::from_str_radix(value.trim(), 16).unwrap()
}

#[test]
fn the_name_and_the_workspace_are_as_written() {
    let world = World::new();
    let project = busybox(
        &world,
        "app",
        json!({
            "name": "My Shop",
            "workspaceMount": "source=${localWorkspaceFolder},target=/code,type=bind,consistency=cached",
            "workspaceFolder": "/code/web",
            "updateRemoteUserUID": false,
        }),
    );
    project.write("web/index", "here\n");
    let up = project.lbox(["up", "--json"]).ok().says("updateRemoteUserUID").json();
    assert_eq!(
        [&up["name"], &up["remoteUser"], &up["remoteWorkspaceFolder"]],
        ["my-shop", "dev", "/code/web"]
    );
    assert_eq!(project.sh("pwd; cat index; touch made").ok().stdout, "/code/web\nhere\n");
    assert_eq!(project.owner_of("web/made"), (world.user.uid, world.user.gid));

    project.configure(on_busybox(json!({ "workspaceMount": "", "workspaceFolder": "/home/dev" })));
    project.lbox(["rebuild"]).ok();
    assert_eq!(project.sh("pwd; test ! -e /code -a ! -e /workspaces/app").ok().stdout, "/home/dev\n");
}

#[test]
fn the_main_command_has_its_own_user_and_variables() {
    let world = World::new();
    let report =
        "echo $(id -un) $PWD $BOTH $ONLY $GONE $0 > /workspaces/app/main; echo serving; exec sleep 1000";
    let image = world
        .image(BUSYBOX)
        .config("Entrypoint", json!(["sh", "-c", report]))
        .config("Cmd", json!(["argument"]))
        .config("WorkingDir", "/var")
        .config("Env", json!(["PATH=/bin", "GONE=image"]))
        .push("server");
    let mut config = on_busybox(json!({
        "image": image.reference,
        "containerUser": "root",
        "init": true,
        "containerEnv": { "BOTH": "container" },
        "remoteEnv": { "BOTH": "${containerEnv:BOTH}+remote", "ONLY": "${containerEnv:NONE:a:b}", "GONE": null },
    }));
    let project = world.project("app", &config);
    project.lbox(["up"]).ok();
    assert_eq!(
        project.sh("echo $(id -un) $BOTH $ONLY ${GONE-unset}").ok().stdout,
        "dev container+remote a:b unset\n"
    );
    project.sh("cat /proc/1/cmdline").ok().prints("lbox");
    project.sh("chmod 777 . && test ! -e main").ok();

    config["overrideCommand"] = false.into();
    project.configure(&config);
    project.lbox(["rebuild"]).ok();
    assert_eq!(written(&project, "main"), "root /var container image argument\n");
    wait_until("the log", || project.lbox(["logs"]).ok().stdout.contains("serving"));

    project.write("start", "#!/bin/sh\necho $(id -un) $PWD $# > /workspaces/app/replaced; exec sleep 1000\n");
    project.sh("chmod +x start").ok();
    config["runArgs"] = json!(["--entrypoint=/workspaces/app/start", "-w", "/tmp", "-u", "dev"]);
    project.configure(&config);
    project.lbox(["rebuild"]).ok();
    assert_eq!(written(&project, "replaced"), "dev /tmp 0\n");
}

#[test]
fn u8_every_variable_is_substituted_with_its_whole_default() {
    let world = World::new();
    let variables = json!({
        "FOLDERS": "${localWorkspaceFolder} ${localWorkspaceFolderBasename} ${containerWorkspaceFolder} ${containerWorkspaceFolderBasename}",
        "HOST": "${localEnv:USER} ${env:USER} ${localEnv:X:http://h:80} [${localEnv:X}]",
        "ID": "${devcontainerId}",
    });
    let config = json!({ "containerEnv": variables, "workspaceFolder": "/var" });
    let [project, other] = ["app", "other"].map(|name| busybox(&world, name, config.clone()));
    project.lbox(["up"]).ok();
    let expected = format!("{} app /var var\ntester tester http://h:80 []\n", project.path.display());
    assert_eq!(project.sh(r#"echo "$FOLDERS"; echo "$HOST""#).ok().stdout, expected);

    let id = |project: &Project| project.sh("echo ${ID:?}").ok().stdout;
    let first = id(&project);
    project.lbox(["rebuild"]).ok();
    other.lbox(["up"]).ok();
    assert_eq!(id(&project), first);
    assert_ne!(id(&other), first);
}

#[test]
fn privileges_are_added_and_dropped() {
    const CHOWN: u64 = 1;
    const NET_ADMIN: u64 = 1 << 12;
    const SYS_ADMIN: u64 = 1 << 21;
    let world = World::new();
    let project = busybox(&world, "app", json!({}));
    for (properties, capabilities, no_new_privileges) in [
        (json!({}), CHOWN, 0),
        (json!({ "capAdd": ["NET_ADMIN"], "securityOpt": ["no-new-privileges"] }), CHOWN | NET_ADMIN, 1),
        (json!({ "privileged": true }), CHOWN | NET_ADMIN | SYS_ADMIN, 0),
        (json!({ "runArgs": ["--privileged"] }), CHOWN | NET_ADMIN | SYS_ADMIN, 0),
        (
            json!({ "runArgs": ["--cap-add=net_admin", "--cap-drop", "CHOWN", "--security-opt", "no-new-privileges:true"] }),
            NET_ADMIN,
            1,
        ),
    ] {
        project.configure(on_busybox(properties.clone()));
        project.lbox(["rebuild"]).ok();
        assert_eq!(
            status_field(&project, "CapEff") & (CHOWN | NET_ADMIN | SYS_ADMIN),
            capabilities,
            "{properties}"
        );
        assert_eq!(status_field(&project, "NoNewPrivs"), no_new_privileges, "{properties}");
    }
}

#[test]
fn seccomp_unconfined_widens_the_filter_and_keeps_it() {
    let world = World::new();
    let project = world.folder("app");
    for (options, result) in [(json!([]), "-1\n"), (json!(["seccomp=unconfined"]), "0\n")] {
        project.configure(json!({ "image": DEBIAN, "securityOpt": options }));
        project.lbox(["rebuild"]).ok();
        let call = "python3 -c 'import ctypes; print(ctypes.CDLL(None).vmsplice(1, None, 0, 0))'";
        assert_eq!(project.sh(call).ok().stdout, result);
    }
    assert_eq!(status_field(&project, "Seccomp"), 2);
}

#[test]
fn published_ports_reach_the_box_with_their_attributes() {
    let world = World::new();
    let project = busybox(
        &world,
        "app",
        json!({
            "appPort": [8000, "8001:8000"],
            "runArgs": ["-p", "127.0.0.1:8002:8000"],
            "forwardPorts": [9000, 9100],
            "portsAttributes": { "9000-9009": { "label": "Shop" } },
            "otherPortsAttributes": { "requireLocalPort": true },
            "postStartCommand": "httpd -p 8000",
        }),
    );
    project.write("index.html", "served");
    let (_movable, required) = (Server::silent(("127.0.0.1", 9000)), Server::silent(("127.0.0.1", 9100)));
    project.lbox(["up"]).fails().says("9100");
    drop(required);
    project.lbox(["up"]).ok().says("Port 9000 (Shop)").says("instead");
    for port in [8000, 8001, 8002] {
        assert_eq!(curl(&format!("http://127.0.0.1:{port}/"), &[]).body, "served");
    }
}

#[test]
fn the_images_label_is_merged_below_the_file() {
    let world = World::new();
    let label = json!([
        {
            "remoteUser": "nobody", "capAdd": ["NET_ADMIN"], "entrypoint": "echo ran > /tmp/entrypoint",
            "containerEnv": { "A": "first", "B": "first", "C": "first" }, "postCreateCommand": "echo first >> order",
            "mounts": ["type=tmpfs,target=/kept", "type=tmpfs,target=/replaced"], "hostRequirements": { "cpus": 4096 },
        },
        {
            "remoteUser": "dev", "containerEnv": { "B": "second", "C": "second" }, "remoteEnv": { "D": "${containerEnv:C}" },
            "postCreateCommand": "echo second >> order", "initializeCommand": "touch escaped", "forwardPorts": [8100],
        },
    ]);
    let image = world.image(BUSYBOX).label("devcontainer.metadata", label).push("labelled");
    let project = world.project(
        "app",
        json!({
            "image": image.reference, "capAdd": ["SYS_ADMIN"], "containerEnv": { "C": "file" }, "hostRequirements": { "cpus": 1 },
            "postCreateCommand": "echo file >> order", "mounts": ["type=bind,source=${localWorkspaceFolder},target=/replaced"],
        }),
    );
    project.lbox(["up", "--trust"]).ok().says("4096 CPUs").says("Port 8100").says("initializeCommand");
    assert!(!project.has("escaped"));
    assert_eq!(project.sh("echo $(id -un) $A $B $C $D").ok().stdout, "dev first second file file\n");
    assert_eq!(
        project.sh("cat /replaced/order; stat -fc %T /kept").ok().stdout,
        "first\nsecond\nfile\ntmpfs\n"
    );
    let both = 1 << 12 | 1 << 21;
    assert_eq!(status_field(&project, "CapEff") & both, both);
    wait_until("the entrypoint", || project.sh("test -e /tmp/entrypoint").output().code == 0);
}
