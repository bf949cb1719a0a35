use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use devcontainer_schema::{Problem, Variables, expand_remote_env};
use serde_json::json;

use crate::{VARIABLES, config, parse, resolve, with_image};

#[test]
fn every_variable_is_substituted() {
    for (written, expected) in [
        ("${localEnv:HOME} ${env:HOME:other}", "/home/me /home/me"),
        ("<${localEnv:UNSET}${localEnv:UNSET:}>", "<>"),
        ("${localEnv:X:http://h:80}", "http://h:80"),
        ("${localWorkspaceFolder} ${localWorkspaceFolderBasename}", "/home/me/app app"),
        ("${containerWorkspaceFolder} ${containerWorkspaceFolderBasename}", "/src/app-id7 app-id7"),
        ("${devcontainerId}", "id7"),
        ("$HOME ${HOME} ${a:-b} ${open", "$HOME ${HOME} ${a:-b} ${open"),
        ("${open\n${devcontainerId}", "${open\nid7"),
        ("${localEnv:UNSET:${localEnv:HOME}}", "${localEnv:HOME}"),
    ] {
        let folder = "/src/${localWorkspaceFolderBasename}-${devcontainerId}";
        assert_eq!(config(json!({"name": written, "workspaceFolder": folder})).name.unwrap(), expected);
    }
}

#[test]
fn the_printed_configuration_keeps_what_the_reference_keeps() {
    let text =
        with_image(json!({"name": "${devcontainerId} ${env:HOME}", "remoteEnv": {"A": "${containerEnv:A}"}}));
    let printed = resolve(&text, &VARIABLES).configuration;
    assert_eq!(printed["name"], "${devcontainerId} /home/me");
    assert_eq!(printed["remoteEnv"]["A"], "${containerEnv:A}");
}

#[test]
fn the_caller_learns_each_host_variable_and_its_property() {
    let asked = RefCell::new(BTreeSet::new());
    let local_env = |name: &str, property: &str| {
        asked.borrow_mut().insert(format!("{name} in {property}"));
        (property == "mounts").then(|| "given".to_owned())
    };
    let text = with_image(json!({
        "mounts": ["src=${localEnv:A},dst=/a"],
        "containerEnv": {"A": "${localEnv:A:withheld}"},
        "settings": {"deep": [{"x": "${env:B}"}]},
    }));
    let metadata = resolve(&text, &Variables { local_env: &local_env, ..VARIABLES }).config.metadata;
    assert_eq!(
        Vec::from_iter(asked.into_inner()),
        ["A in containerEnv", "A in mounts", "B in customizations"]
    );
    assert_eq!(metadata.mounts[0].source.as_deref(), Some("given"));
    assert_eq!(metadata.container_env["A"], "withheld");
}

#[test]
fn the_container_step_expands_only_what_the_file_wrote() {
    let remote_env = json!({
        "PATH": "${containerEnv:PATH}:${containerEnv:UNSET:a:b}:${localEnv:HOME}",
        "NESTED": "${localEnv:UNSET:${containerEnv:PATH}}",
        "SPLICED": "$${localEnv:UNSET}{containerEnv:PATH}",
        "GONE": null,
    });
    let templates = config(json!({"remoteEnv": remote_env})).metadata.remote_env;
    let expanded = expand_remote_env(&templates, &[("PATH".into(), "/bin".into())].into()).unwrap();
    let untouched = "${containerEnv:PATH}";
    let expected =
        json!({"PATH": "/bin:a:b:/home/me", "NESTED": untouched, "SPLICED": untouched, "GONE": null});
    assert_eq!(json!(expanded), expected);
}

#[test]
fn a_value_that_a_variable_spoils_is_refused_at_its_line() {
    let document = parse("{\"image\": \"a\",\n\"forwardPorts\": [\"${localEnv:HOME}\"]}").unwrap();
    let message = document.resolve(&VARIABLES).unwrap_err().to_string();
    assert!(message.starts_with("devcontainer.json:2:18: `/home/me` is not a port"), "{message}");
}

#[test]
fn a_small_file_cannot_grow_without_bound() {
    let long = "x".repeat(100_000);
    let text =
        with_image(json!({"workspaceFolder": long, "capAdd": vec!["${containerWorkspaceFolder}"; 1000]}));
    assert_eq!(parse(&text).unwrap().resolve(&VARIABLES).unwrap_err().problem, Problem::TooMuchSubstituted);

    let templates = config(json!({"remoteEnv": {"A": "${containerEnv:B}".repeat(1000)}})).metadata.remote_env;
    let expanded = expand_remote_env(&templates, &BTreeMap::from([("B".into(), long)]));
    assert_eq!(expanded, Err(Problem::TooMuchSubstituted));
}
