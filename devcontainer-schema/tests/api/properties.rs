//! Seeded property tests of parsing, substitution and merging.

use std::collections::BTreeSet;

use devcontainer_schema::{Hook, Label, Mount, Variables, decode, expand_remote_env, merge};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{VARIABLES, label, parse, resolve, with_image};

/// Text made of the pieces that mean something to one of the parsers.
fn awkward_text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "a",
        "é",
        " ",
        ",",
        "\"",
        "'",
        ":",
        "=",
        "\\",
        "$",
        "{",
        "}",
        "\n",
        "\x1b",
        ",type=volume",
        "${localEnv:SECRET}",
        "${containerEnv:SECRET}",
        "${devcontainerId}",
        "${localWorkspaceFolder}",
    ];
    vec(select(PIECES), 1..8).prop_map(|pieces| pieces.concat())
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i32>().prop_map(|n| Value::from(f64::from(n) + 0.25)),
        "[^$]{0,8}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(".{0,4}", inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// `value` as JSONC, with `gap` between its tokens and a comma after every element.
fn loosely(value: &Value, gap: &str) -> String {
    let element = |value| format!("{gap}{}{gap},", loosely(value, gap));
    match value {
        Value::Array(items) => format!("[{}{gap}]", items.iter().map(element).collect::<String>()),
        Value::Object(members) => {
            let member = |(key, value)| format!("{gap}{}{gap}:{}", json!(key), element(value));
            format!("{{{}{gap}}}", members.iter().map(member).collect::<String>())
        }
        _ => value.to_string(),
    }
}

fn entry() -> impl Strategy<Value = Value> {
    let lists = (vec("[A-C]", 0..3), vec("/[a-c]", 0..3), vec(1..4, 0..3), btree_map("[A-C]", "[a-z]", 0..3));
    (lists, any::<[bool; 2]>(), "[a-z]?", 1..9).prop_map(|((caps, targets, ports, env), flags, word, cpus)| {
        let mounts: Vec<_> = targets.iter().map(|target| json!({"source": word, "target": target})).collect();
        json!({
            "capAdd": caps, "securityOpt": caps, "mounts": mounts, "forwardPorts": ports, "containerEnv": env,
            "init": flags[0], "privileged": flags[1], "remoteUser": word, "onCreateCommand": word,
            "hostRequirements": {"cpus": cpus},
        })
    })
}

const SAMPLE: &str = r#"{ // é
    "build": {"dockerfile": "D", "args": {"A": "${localEnv:HOME:x}"}}, "extensions": ["a.b"],
    "mounts": ["type=bind,\"src=${localWorkspaceFolder}\",dst=/a,ro", {"target": "/b"}], /* c */
    "appPort": ["[::1]:1-2:3-4/udp", 5], "portsAttributes": {"1-2": {"label": "\u00e9"}},
    "hostRequirements": {"memory": "1.5gb"}, "remoteEnv": {"P": "${containerEnv:P}", "Q": null},
}"#;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn comments_and_trailing_commas_change_nothing(
        value in any_json(),
        gap in select(&["", " \t", "\r\n", "/* \" // } */", "// /* ] \"\n", "//\r\n"][..]),
    ) {
        let file = json!({"image": "a", "customizations": {"tool": value}});
        prop_assert_eq!(resolve(&loosely(&file, gap), &VARIABLES).configuration, file);
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_safely(edits in vec((any::<Index>(), 0..3_usize, awkward_text()), 1..3)) {
        let mut bytes = SAMPLE.as_bytes().to_vec();
        for (at, removed, inserted) in edits {
            let at = at.index(bytes.len() - removed);
            bytes.splice(at..at + removed, inserted.bytes());
        }
        let resolved = decode("f", &bytes).and_then(|text| parse(&text)?.resolve(&VARIABLES));
        if let Err(error) = resolved {
            let message = format!("{error} {}", error.hint().unwrap());
            prop_assert!(message.lines().count() <= 3 && !message.contains(|c: char| c.is_control() && c != '\n'));
            prop_assert!(error.place.line <= bytes.split(|byte| *byte == b'\n').count());
        }
    }

    #[test]
    fn without_comments_no_more_is_taken_than_json_allows(text in r#"[\[\]{}:,"\\ .+eE01tn-]{1,8}"#) {
        let file = format!(r#"{{"customizations":{{"tool":[{text}]}}}}"#);
        let has_trailing_comma = [",]", ",}"].iter().any(|end| file.replace(' ', "").contains(end));
        if !has_trailing_comma {
            prop_assert_eq!(Label::parse("base", &file).is_ok(), serde_json::from_str::<Value>(&file).is_ok());
        }
    }

    #[test]
    fn a_value_is_never_expanded_again(host in awkward_text(), container in awkward_text()) {
        let local_env = |name: &str, _: &str| {
            assert_eq!(name, "A");
            Some(host.clone())
        };
        let written = "${localEnv:A}${containerEnv:B}${containerWorkspaceFolder}";
        let text = with_image(json!({"workspaceFolder": "${localEnv:A}", "remoteEnv": {"X": written}}));
        let metadata = resolve(&text, &Variables { local_env: &local_env, ..VARIABLES }).config.metadata;
        let env = [("B".into(), container.clone()), ("SECRET".into(), "leaked".into())].into();
        let expanded = expand_remote_env(&metadata.remote_env, &env).unwrap();
        prop_assert_eq!(&expanded["X"], &Some(format!("{host}{container}{host}")));
    }

    #[test]
    fn any_folder_name_survives_into_mounts(name in awkward_text()) {
        let folder = format!("/home/{name}");
        let written = "type=bind,source=${localWorkspaceFolder},target=${containerWorkspaceFolder}";
        let text = with_image(json!({"mounts": [written], "runArgs": ["--mount", written, format!("--mount={written}")]}));
        let resolved = resolve(&text, &Variables { local_workspace_folder: &folder, ..VARIABLES });
        let (config, printed) = (resolved.config, resolved.workspace.workspace_mount.unwrap());
        let mut mounts = vec![config.workspace_mount.unwrap(), config.metadata.mounts[0].clone()];
        for text in [&printed, &config.run_args[1], &config.run_args[2]["--mount=".len()..]] {
            mounts.push(text.parse::<Mount>().unwrap());
        }
        prop_assert_eq!((mounts[0].source.as_ref(), &mounts[0].target), (Some(&folder), &format!("/workspaces/{name}")));
        prop_assert!(mounts.iter().all(|mount| *mount == mounts[0]), "{mounts:?}");
    }

    #[test]
    fn merging_follows_the_table(entries in vec(entry(), 0..5)) {
        let entries = label(&entries.into());
        let all = merge(entries.iter().cloned().enumerate());
        prop_assert_eq!(all.init, entries.iter().any(|entry| entry.init));
        prop_assert_eq!(all.privileged, entries.iter().any(|entry| entry.privileged));
        prop_assert_eq!(all.remote_user, entries.iter().rev().find_map(|entry| entry.remote_user.clone()));
        prop_assert_eq!(all.host_requirements.cpus, entries.iter().filter_map(|e| e.host_requirements.cpus).max());

        let caps: BTreeSet<_> = entries.iter().flat_map(|entry| &entry.cap_add).collect();
        prop_assert_eq!((all.cap_add.len(), all.cap_add.iter().collect()), (caps.len(), caps));
        prop_assert_eq!(all.security_opt, all.cap_add);
        for name in ["A", "B", "C"] {
            prop_assert_eq!(all.container_env.get(name), entries.iter().rev().find_map(|e| e.container_env.get(name)));
        }
        for target in ["/a", "/b", "/c"] {
            let last = entries.iter().rposition(|entry| entry.mounts.iter().any(|mount| mount.target == target));
            let kept = all.mounts.iter().filter(|mount| mount.value.target == target);
            prop_assert_eq!(kept.map(|mount| mount.source).collect::<Vec<_>>(), Vec::from_iter(last));
        }
        let commands = all.lifecycle.get(&Hook::OnCreate).into_iter().flatten().map(|command| command.source);
        prop_assert!(commands.eq((0..entries.len()).filter(|&n| !entries[n].lifecycle.is_empty())));
    }

    /// A prebuilt image's label repeats the file that it was built from.
    #[test]
    fn repeating_the_entries_repeats_only_the_commands(entries in vec(entry(), 0..4)) {
        let entries = label(&entries.into());
        let once = merge(entries.iter().cloned().enumerate());
        let mut twice = merge(entries.iter().cloned().enumerate().cycle().take(2 * entries.len()));
        twice.lifecycle.values_mut().for_each(|commands| commands.truncate(commands.len() / 2));
        prop_assert_eq!(once, twice);
    }
}
