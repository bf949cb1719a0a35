use devcontainer_schema::{
    Command, Gpu, Hook, HostRequirements, Label, LifecycleCommand, MAX_BYTES, MAX_DEPTH, Merged, Problem,
    ShutdownAction, Sourced, Template, UserEnvProbe, merge,
};
use serde_json::{Value, json};

use crate::{VARIABLES, label};

fn merged(entries: Value) -> Merged<usize> {
    merge(label(&entries).into_iter().enumerate())
}

fn sources<T>(list: &[Sourced<usize, T>]) -> Vec<usize> {
    list.iter().map(|item| item.source).collect()
}

#[test]
fn a_label_is_an_array_one_object_or_empty() {
    let entry = json!({"id": "node", "entrypoint": "${containerWorkspaceFolder}/init ${devcontainerId}"});
    let entries = label(&entry);
    assert_eq!(entries, label(&json!([entry])));
    assert_eq!(entries[0].id.as_deref(), Some("node"));
    assert_eq!(entries[0].entrypoint.as_deref(), Some("/src/init id7"));
    assert_eq!(Label::parse("base", "").unwrap().resolve(&VARIABLES, "/").unwrap(), []);
}

#[test]
fn a_label_gives_only_what_the_specification_allows() {
    let entry = json!({"initializeCommand": "x", "runArgs": ["${localEnv:TOKEN}"], "image": "other"});
    assert_eq!(label(&entry), [Default::default()]);
    assert_eq!(Label::parse("base", &entry.to_string()).unwrap().warnings().len(), 3);
}

#[test]
fn a_label_has_the_limits_of_a_file() {
    assert_eq!(Label::parse("base", &"[".repeat(MAX_DEPTH + 2)).unwrap_err().problem, Problem::TooDeep);
    assert_eq!(Label::parse("base", &" ".repeat(MAX_BYTES + 1)).unwrap_err().problem, Problem::TooLarge);
    let message = Label::parse("base", "[1]").unwrap_err().to_string();
    assert!(message.starts_with("base (label devcontainer.metadata):1:2: "), "{message}");
}

#[test]
fn the_last_value_wins() {
    let all = merged(json!([
        {"remoteUser": "a", "containerUser": "a", "overrideCommand": true, "updateRemoteUserUID": true,
         "waitFor": "onCreateCommand", "userEnvProbe": "loginShell", "shutdownAction": "stopContainer",
         "containerEnv": {"A": "1", "B": "1"}, "remoteEnv": {"A": "1", "B": "1"}},
        {"remoteUser": "b", "containerUser": "b", "overrideCommand": false, "updateRemoteUserUID": false,
         "waitFor": "postStartCommand", "userEnvProbe": "none", "shutdownAction": "none",
         "containerEnv": {"B": "2"}, "remoteEnv": {"B": null}},
        {"remoteUser": ""},
    ]));
    assert_eq!((all.remote_user.as_deref(), all.container_user.as_deref()), (Some("b"), Some("b")));
    assert_eq!((all.override_command, all.update_remote_user_uid), (Some(false), Some(false)));
    assert_eq!(all.wait_for, Some(Hook::PostStart));
    assert_eq!(all.user_env_probe, Some(UserEnvProbe::None));
    assert_eq!(all.shutdown_action, Some(ShutdownAction::None));
    assert_eq!(all.container_env, [("A".into(), "1".into()), ("B".into(), "2".into())].into());
    assert_eq!(all.remote_env, [("A".into(), Some(Template::literal("1"))), ("B".into(), None)].into());
}

#[test]
fn lists_remember_who_asked() {
    let all = merged(json!([
        {"mounts": ["src=a,dst=/a/", "src=b,dst=/b"], "forwardPorts": [80, "db:80"], "entrypoint": "first",
         "onCreateCommand": "one", "customizations": {"lbox": {}}},
        {"mounts": [{"source": "c", "target": "/a"}], "forwardPorts": ["localhost:80"], "entrypoint": "second"},
        {"onCreateCommand": ["two"], "customizations": {"lbox": {}, "zed": 1}},
    ]));
    let mounts: Vec<_> = all.mounts.iter().map(|m| (m.source, m.value.source.as_deref().unwrap())).collect();
    assert_eq!(mounts, [(0, "b"), (1, "c")]);
    let ports: Vec<_> = all.forward_ports.iter().map(|p| (p.source, p.value.host.as_deref())).collect();
    assert_eq!(ports, [(0, Some("db")), (1, None)]);
    let on_create = &all.lifecycle[&Hook::OnCreate];
    assert_eq!(sources(on_create), [0, 2]);
    assert_eq!(on_create[0].value, LifecycleCommand::Single(Command::Shell("one".into())));
    assert_eq!(sources(&all.entrypoints), [0, 1]);
    assert_eq!(sources(&all.lbox), [0, 2]);
    assert_eq!(all.customizations["zed"], [Sourced { source: 2, value: json!(1) }]);
}

#[test]
fn the_largest_requirement_wins() {
    let all = merged(json!([
        {"hostRequirements": {"cpus": "8", "memory": "900mb", "gpu": {"cores": 2}}},
        {"hostRequirements": {"cpus": 2, "memory": "1gb", "storage": "1kb", "gpu": {"memory": "2kb"}}},
        {"hostRequirements": {"gpu": "optional"}},
        {"hostRequirements": {"gpu": false}},
    ]));
    let gpu = Some(Gpu::Required { cores: Some(2), memory: Some(2048) });
    let expected = HostRequirements { cpus: Some(8), memory: Some(1 << 30), storage: Some(1024), gpu };
    assert_eq!(all.host_requirements, expected);
}

#[test]
fn a_port_takes_its_own_attributes_whole_then_a_range_then_the_others() {
    let all = merged(json!([
        {"portsAttributes": {"80": {"label": "old", "requireLocalPort": true}}},
        {"portsAttributes": {"80": {"label": "own"}, "1-99": {"label": "range"}},
         "otherPortsAttributes": {"label": "other"}},
    ]));
    for (port, label) in [("80", "own"), ("81", "range"), ("100", "other")] {
        let attributes = all.attributes_of(&port.parse().unwrap()).unwrap();
        assert_eq!((attributes.label.as_deref(), attributes.require_local_port), (Some(label), false));
    }
}

#[test]
fn a_later_source_can_pin_or_take_back_an_extension() {
    let all = merged(json!([
        {"customizations": {"vscode": {"extensions": ["a.one", "a.Two", "a.three"], "settings": {"k": 1}}}},
        {"customizations": {"vscode": {"extensions": ["-a.two", "a.three@2.0"], "settings": {"k": 2}}}},
    ]));
    assert_eq!(all.vscode.extensions, ["a.one", "a.three@2.0"]);
    assert_eq!(all.vscode.settings["k"], 2);
}
