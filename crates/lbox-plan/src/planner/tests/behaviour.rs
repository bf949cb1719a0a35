//! What needs no grant.

use super::*;
use crate::{EnvProbe, NetMode, Stage, Ulimit, Volume, VolumeScope};

#[test]
fn a_plain_project_asks_nothing_and_gets_the_defaults() {
    let world = World::new();
    let planned =
        world.plan(&world.with(json!({ "containerEnv": { "WHO": "${localEnv:USER}${localEnv:UNSET}" } })));
    assert!(planned.requests.is_empty() && planned.notices.is_empty());
    assert_eq!(planned.at("/workspaces/project"), Some(&MountSource::Bind(world.folder.clone())));
    let plan = planned.plan;
    assert_eq!(
        [plan.hostname, plan.workspace_folder, plan.remote_user],
        ["project", "/workspaces/project", "root"]
    );
    assert_eq!(plan.container_env["WHO"], "dev");
    assert_eq!((plan.env_probe, plan.lifecycle.wait_for), (EnvProbe::LoginInteractive, Stage::UpdateContent));
    assert!(plan.stop_with_editor && plan.main_command.is_none());
}

#[test]
fn the_image_decides_what_the_file_leaves_open() {
    let world = World::new();
    let label = json!([{ "remoteUser": "vscode", "capAdd": ["cap_kill"], "postCreateCommand": "first", "entrypoint": "/init.sh" }]);
    let image = ImageFacts { user: "app".into(), cmd: vec!["serve".into()], ..labelled(&label) };
    let project = world.with(json!({
        "postCreateCommand": { "a": ["x", "y"], "b": "z" }, "onCreateCommand": "early",
        "overrideCommand": false, "shutdownAction": "none",
    }));
    let plan = world.plan_on(&project, &image).plan;
    assert_eq!([plan.container_user, plan.remote_user], ["app", "vscode"]);
    assert!(plan.kernel.cap_add.contains("KILL") && !plan.stop_with_editor);
    assert_eq!(plan.main_command.unwrap().argv, ["/bin/sh", "-c", "/init.sh\nexec \"$@\"", "sh", "serve"]);
    let steps: Vec<_> =
        plan.lifecycle.steps.iter().map(|step| (step.stage, &*step.source, step.tasks.len())).collect();
    let file = "devcontainer.json";
    assert_eq!(
        steps,
        [(Stage::OnCreate, file, 1), (Stage::PostCreate, "the image", 1), (Stage::PostCreate, file, 2)]
    );
}

#[test]
fn variables_are_layered_as_under_docker_with_the_user_on_top() {
    let mut world = World::new();
    world.set("PRIVATE", "mine");
    world.use_settings(
        "ssh_agent = false\n[env]\nE = '${localEnv:PRIVATE}'\nPATH = '${containerEnv:PATH}:/me'",
    );
    world.write("home/project/.env", "B=file\nC=file\nD=file");
    let env = ["A=image", "B=image", "PATH=/bin"].map(Into::into).into();
    let project = world.with(json!({
        "runArgs": ["-e", "D=flag", "--env-file=.env"],
        "containerEnv": { "C": "json", "D": "json", "E": "json" },
        "remoteEnv": { "PATH": "${containerEnv:PATH}:/team", "A": null, "E": "json" },
    }));
    let Planned { plan, requests, .. } =
        world.plan_on(&project, &ImageFacts { env, ..ImageFacts::default() });
    assert_eq!(
        plan.container_env.values().collect::<Vec<_>>(),
        ["image", "file", "json", "flag", "mine", "/bin:/me"]
    );
    let remote: Vec<_> = plan.remote_env.values().map(Option::as_deref).collect();
    assert_eq!(remote, [None, Some("mine"), Some("/bin:/me:/team")]);
    assert_eq!(requests, []);
}

#[test]
fn an_env_file_written_for_a_shell_is_pointed_out() {
    let world = World::new();
    world.write("home/project/.env", "PLAIN=a#b\nQUOTED='canary'");
    let planned = world.plan(&world.with(json!({ "runArgs": ["--env-file=.env"] })));
    assert_eq!(planned.plan.container_env["QUOTED"], "'canary'");
    assert!(planned.says("QUOTED keeps its quotes") && !planned.says("PLAIN") && !planned.says("canary"));
}

#[test]
fn run_args_take_effect_or_are_named() {
    let world = World::new();
    let planned = world.plan(&world.with(json!({ "runArgs": [
        "-it", "--init", "--privileged", "--cap-drop ALL", "--security-opt=seccomp:unconfined", "--shm-size=1g",
        "--ulimit", "memlock=-1", "-h", "my box", "-udev", "--group-add=audio", "--add-host=db:host-gateway",
        "--sysctl=net.ipv4.ip_forward=1", "--sysctl=kernel.core_pattern=x", "--sysctl=net./../vm=1",
        "--pid=host", "--ipc", "host", "-m4g", "--novel", "--network=none",
    ] })));
    for words in ["--pid=host", "--ipc=host", "--novel", "core_pattern", "../vm"] {
        assert!(planned.says(words), "{words}: {:?}", planned.notices);
    }
    assert_eq!((planned.notices.len(), planned.requests.len()), (5, 0));
    let Plan { kernel, network, hostname, remote_user, extra_groups, .. } = planned.plan;
    assert!(kernel.privileged && kernel.wide_seccomp && kernel.cap_drop.contains("ALL"));
    assert_eq!((kernel.shm_size, kernel.sysctls.len()), (Some(1 << 30), 1));
    assert_eq!(kernel.ulimits, [Ulimit { name: "memlock".into(), soft: u64::MAX, hard: u64::MAX }]);
    assert_eq!([&hostname, &remote_user, &extra_groups[0]], ["my-box", "dev", "audio"]);
    assert_eq!((network.mode, network.extra_hosts), (NetMode::None, vec![("db".into(), None)]));
}

#[test]
fn ports_stay_on_loopback_and_take_their_attributes() {
    let world = World::new();
    let planned = world.plan(&world.with(json!({
        "appPort": [80, "8081:81", "53:53/udp"], "forwardPorts": [80, 3000, 4000, "db:5432"], "runArgs": ["--net=host"],
        "portsAttributes": {
            "3000": { "label": "App", "onAutoForward": "ignore" }, "5000": {}, "6000": { "onAutoForward": "ignore" },
        },
        "otherPortsAttributes": { "requireLocalPort": true },
    })));
    let ports = &planned.plan.network.ports;
    let mapped: Vec<_> = ports.iter().map(|port| (port.host_port, port.box_port, port.required)).collect();
    assert_eq!(
        mapped,
        [(80, 80, true), (8081, 81, true), (3000, 3000, false), (4000, 4000, true), (5000, 5000, false)]
    );
    assert!(ports.iter().all(|port| port.host_address.is_loopback()));
    assert_eq!(ports[2].label.as_deref(), Some("App"));
    assert!(planned.says("db:5432") && planned.says("port 53"));
}

#[test]
fn mounts_are_ordered_and_volumes_belong_to_the_project() {
    let mut world = World::new();
    world.use_settings("mounts = ['mine:/replaced', 'source=${localEnv:USER},target=~/.x']");
    let planned = world.plan(&world.with(json!({
        "mounts": ["source=a b,target=/a/b/c", { "type": "volume", "target": "/a/" }, "type=bind,src=/missing,dst=/replaced"],
        "runArgs": ["--tmpfs", "/a/b:exec,size=1k"],
    })));
    let targets: Vec<_> = planned.plan.mounts.iter().map(|mount| &mount.target).collect();
    assert_eq!(targets, ["/a", "/replaced", "/workspaces/project", "/a/b", "/a/b/c", "~/.x"]);
    assert_eq!(planned.at("/a/b"), Some(&MountSource::Tmpfs { size: Some(1024), mode: None, exec: true }));
    let volume = |target| match planned.at(target) {
        Some(MountSource::Volume(Volume { name, scope, .. })) => (name.as_str(), *scope),
        other => panic!("{other:?}"),
    };
    assert_eq!(
        [volume("/replaced"), volume("~/.x")],
        [("mine", VolumeScope::Project), ("dev", VolumeScope::Project)]
    );
    assert!(volume("/a/b/c").0.starts_with("a_b_") && volume("/a").1 == VolumeScope::Anonymous);
    assert_eq!(planned.requests, []);
}

#[test]
fn a_folder_may_have_any_name() {
    let mut world = World::new();
    world.set("TOKEN", "canary");
    let name = "é a,b:c\"${localEnv:TOKEN}";
    world.folder = world.write(&format!("home/{name}/file"), "").parent().unwrap().into();
    let planned = world.plan(&world.with(json!({
        "mounts": ["type=bind,source=${localWorkspaceFolder},target=/a"],
        "runArgs": ["-v", "${localWorkspaceFolder}:/b", "--mount", "type=bind,src=${localWorkspaceFolder},dst=/c"],
    })));
    for target in ["/a", "/b", "/c", &format!("/workspaces/{name}")] {
        assert_eq!(planned.at(target), Some(&MountSource::Bind(world.folder.clone())), "{target}");
    }
    assert!(planned.requests.is_empty() && !planned.holds("canary"));
}

#[test]
fn what_an_image_flag_replaces_is_named() {
    let mut world = World::new();
    world.use_settings("features.personal = {}");
    let source = |project: &Project| image_source(project, &world.host, &world.decisions());
    for text in [
        r#"{"build": {"dockerfile": "Dockerfile"}, "features": {"team": {}}, "remoteUser": "node"}"#,
        r#"{"dockerComposeFile": "c.yml", "service": "s", "features": {"team": {}}, "remoteUser": "node"}"#,
    ] {
        let mut project = world.project(text);
        if text.contains("Compose") {
            let refusal = source(&project).unwrap_err();
            assert!(refusal.message.contains("c.yml"), "{refusal}");
        } else {
            assert_eq!(source(&project), Ok(ImageSource::Dockerfile));
        }

        project.image = Some("host".into());
        assert_eq!(source(&project), Ok(ImageSource::Host));
        let planned = world.plan_on(&project, &ImageFacts { user: "1000".into(), ..ImageFacts::default() });
        assert!(
            ["--image", "Feature team", "Feature personal", "no user node"]
                .iter()
                .all(|words| planned.says(words))
        );
        assert_eq!(
            planned.at(&planned.plan.workspace_folder),
            Some(&MountSource::Bind(world.folder.clone()))
        );
        assert_eq!(planned.plan.remote_user, "1000");
    }
    let bare = Project { config: None, ..world.project("") };
    assert_eq!(source(&bare), Ok(ImageSource::Host));
    assert_eq!(world.plan(&bare).plan.workspace_folder, "/workspaces/project");
}

#[test]
fn bad_values_and_floods_are_refused_with_a_next_step() {
    let world = World::new();
    let rules: Vec<_> = (0..101).map(|port| format!("host:{port}")).collect();
    for (properties, cause) in [
        (json!({ "mounts": ["type=tmpfs,target=/a/../.lbox"] }), "mount target"),
        (json!({ "workspaceMount": "type=bind,source=.,target=/" }), "mount target"),
        (json!({ "mounts": ["source=../x,target=/a"] }), "volume name"),
        (json!({ "mounts": ["type=bind,source=missing,target=/a"] }), "does not exist"),
        (json!({ "runArgs": ["--env-file=missing"] }), "does not exist"),
        (json!({ "runArgs": ["--shm-size=lots"] }), "runArgs --shm-size"),
        (json!({ "runArgs": ["-e", "=x"] }), "variable name"),
        (json!({ "appPort": "1-65535:1-65535" }), "more than 512 ports"),
        (
            json!({ "customizations": { "lbox": { "network": { "allow": rules } } } }),
            "more than 100 requests",
        ),
    ] {
        let refusal = world.try_plan(&world.with(properties)).unwrap_err();
        assert!(refusal.message.contains(cause) && refusal.hint.is_some(), "{refusal:?}");
    }
}

#[test]
fn port_settings_and_flags_with_no_effect_are_named() {
    let world = World::new();
    let planned = world.plan(&world.with(json!({
        "portsAttributes": { "80": { "protocol": "https", "elevateIfNeeded": true } },
        "otherPortsAttributes": { "onAutoForward": "openBrowser" },
        "devPort": 1, "runArgs": ["-w", "/x", "--network=host"],
    })));
    for words in ["elevateIfNeeded", "devPort", "--workdir", "host.docker.internal"] {
        assert!(planned.says(words), "{words}: {:?}", planned.notices);
    }
}
