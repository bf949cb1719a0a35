use devcontainer_schema::{
    Build, Command, Compose, Container, Feature, Hook, LifecycleCommand, OnAutoForward, PortAttributes,
    PortProtocol, PortSelector, PublishedPort, Transport, Variables, parse_size,
};
use serde_json::json;

use crate::{VARIABLES, config, parse, resolve, with_image};

#[test]
fn the_output_is_the_reference_clis() {
    let text = "\u{feff}// Hello\r\n{\"image\": \"a\", /* b */ \"name\": null, \"image\": \"b\", \"x\": [4.0,],}\r\n";
    let expected = json!({
        "configuration": {"image": "b", "name": null, "x": [4]},
        "workspace": {
            "workspaceFolder": "/workspaces/app",
            "workspaceMount": "type=bind,source=/home/me/app,target=/workspaces/app",
        },
    });
    assert_eq!(json!(resolve(text, &VARIABLES)).to_string(), expected.to_string());
}

#[test]
fn a_git_root_is_mounted_if_it_holds_the_folder() {
    for (git_root, source, folder) in [
        ("/home", "/home", "/workspaces/home/me/app"),
        ("/home/me/app", "/home/me/app", "/workspaces/app"),
        ("/home/m", "/home/me/app", "/workspaces/app"),
    ] {
        let resolved = resolve(&with_image(json!({})), &Variables { git_root: Some(git_root), ..VARIABLES });
        assert_eq!(resolved.config.workspace_mount.unwrap().source.unwrap(), source);
        assert_eq!(
            (&*resolved.config.workspace_folder, &*resolved.workspace.workspace_folder),
            (folder, folder)
        );
    }
    assert_eq!(config(json!({"workspaceMount": ""})).workspace_mount, None);
}

#[test]
fn legacy_keys_are_folded_in() {
    let text = with_image(json!({
        "extensions": ["old"], "settings": {"a": "old", "b": "old"}, "devPort": 1,
        "customizations": {"vscode": {"extensions": ["new"], "settings": {"a": "new"}}},
    }));
    let resolved = resolve(&text, &VARIABLES);
    let vscode = json!({"extensions": ["new", "old"], "settings": {"a": "new", "b": "old"}, "devPort": 1});
    assert_eq!(resolved.configuration, json!({"image": "base", "customizations": {"vscode": vscode}}));
    assert_eq!(resolved.config.metadata.customizations.vscode.extensions, ["new", "old"]);
}

#[test]
fn a_build_reads_the_same_in_both_forms() {
    let options = r#""target": "dev", "args": {"N": 1}, "cacheFrom": "c", "options": ["--pull"]"#;
    let expected = Container::Build(Build {
        dockerfile: "D".into(),
        context: Some("..".into()),
        target: Some("dev".into()),
        args: [("N".into(), "1".into())].into(),
        cache_from: vec!["c".into()],
        options: vec!["--pull".into()],
    });
    for text in [
        format!(r#"{{"build": {{"dockerfile": "D", "context": "..", {options}}}}}"#),
        format!(r#"{{"dockerFile": "D", "context": "..", "build": {{{options}}}}}"#),
    ] {
        assert_eq!(parse(&text).unwrap().warnings(), []);
        assert_eq!(resolve(&text, &VARIABLES).config.container, expected);
    }
}

#[test]
fn compose_mounts_no_workspace() {
    let resolved =
        resolve(r#"{"dockerComposeFile": ["a", "b"], "service": "s", "runServices": []}"#, &VARIABLES);
    let compose =
        Compose { files: vec!["a".into(), "b".into()], service: "s".into(), run_services: Some(vec![]) };
    assert_eq!(resolved.config.container, Container::Compose(compose));
    assert_eq!(resolved.config.workspace_mount, None);
    assert_eq!(json!(resolved.workspace), json!({"workspaceFolder": "/"}));
}

#[test]
fn commands_come_in_three_forms() {
    let config = config(json!({
        "initializeCommand": "a b",
        "onCreateCommand": ["a", "b"],
        "postStartCommand": {"z": "a b", "y": ["a", "b"], "x": ""},
        "updateContentCommand": "", "postCreateCommand": [], "postAttachCommand": {},
    }));
    let (shell, exec) = (Command::Shell("a b".into()), Command::Exec(vec!["a".into(), "b".into()]));
    assert_eq!(config.initialize_command, Some(LifecycleCommand::Single(shell.clone())));
    let parallel = LifecycleCommand::Parallel(vec![("z".into(), shell), ("y".into(), exec.clone())]);
    let expected = [(Hook::OnCreate, LifecycleCommand::Single(exec)), (Hook::PostStart, parallel)];
    assert_eq!(config.metadata.lifecycle, expected.into());
}

#[test]
fn features_keep_their_order_and_secrets_their_notes() {
    let config = config(json!({
        "features": {"z": {"version": "1", "fast": true}, "a": "2", "on": true, "off": false},
        "overrideFeatureInstallOrder": ["a"],
        "secrets": {"TOKEN": {"description": "why", "documentationUrl": "where"}},
    }));
    let feature = |id: &str, options: &[(&str, &str)]| Feature {
        id: id.into(),
        options: options.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
    };
    let z = feature("z", &[("version", "1"), ("fast", "true")]);
    assert_eq!(config.features, [z, feature("a", &[("version", "2")]), feature("on", &[])]);
    assert_eq!(config.override_feature_install_order, ["a"]);
    let secret = &config.secrets["TOKEN"];
    assert_eq!(
        (secret.description.as_deref(), secret.documentation_url.as_deref()),
        (Some("why"), Some("where"))
    );
}

#[test]
fn app_ports_take_dockers_forms() {
    assert_eq!(config(json!({"appPort": 80})).app_ports, ["127.0.0.1:80:80".parse().unwrap()]);
    for (text, address, host_ports, container_ports, transport) in [
        ("80", None, None, 80..=80, Transport::Tcp),
        ("8080:80/udp", None, Some(8080..=8080), 80..=80, Transport::Udp),
        ("0.0.0.0::80", Some("0.0.0.0"), None, 80..=80, Transport::Tcp),
        ("[::1]:1-2:3-4", Some("::1"), Some(1..=2), 3..=4, Transport::Tcp),
    ] {
        let host_address = address.map(|address| address.parse().unwrap());
        let expected = PublishedPort { host_address, host_ports, container_ports, transport };
        assert_eq!(config(json!({"appPort": [text]})).app_ports, [expected]);
    }
    for text in ["", "0", "+80", "2-1", "host:80:80", "80/icmp", "70000"] {
        assert!(text.parse::<PublishedPort>().is_err(), "{text}");
    }
}

#[test]
fn port_attributes_are_keyed_by_port_range_or_pattern() {
    let all = json!({"label": "Web", "protocol": "https", "onAutoForward": "silent",
                     "requireLocalPort": true, "elevateIfNeeded": true});
    let keyed = json!({"db:80": all, "81-999999": {}, ".+/server.js": {}});
    let attributes = PortAttributes {
        label: Some("Web".into()),
        protocol: Some(PortProtocol::Https),
        on_auto_forward: OnAutoForward::Silent,
        require_local_port: true,
        elevate_if_needed: true,
    };
    let expected = [
        (PortSelector::Port("db:80".parse().unwrap()), attributes),
        (PortSelector::Range(81..=65535), PortAttributes::default()),
        (PortSelector::Pattern(".+/server.js".into()), PortAttributes::default()),
    ];
    assert_eq!(config(json!({"portsAttributes": keyed})).metadata.ports_attributes, expected);
}

#[test]
fn sizes_are_powers_of_1024() {
    for (text, bytes) in [("7", 7), ("2kb", 2048), ("64m", 64 << 20), ("1.5 GiB", 3 << 29), ("1TB", 1 << 40)]
    {
        assert_eq!(parse_size(text), Ok(bytes));
    }
    for text in ["", "gb", "-1", "1.2.3", "1,5gb", "1x", "16777216tb"] {
        assert!(parse_size(text).is_err(), "{text}");
    }
}
