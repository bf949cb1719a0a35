use lbox_base::Result;
use serde_json::{Value as Json, json};

use crate::{Host, assert_has};

/// One key of a service, from two files.
fn merged(key: &str, base: &str, over: &str) -> Result<Json> {
    let file = |value| format!("services:\n  s:\n    {key}: {value}");
    let tree = Host::new(&file(base)).with("over.yml", &file(over)).load_all(&["compose.yml", "over.yml"])?;
    Ok(tree["services"]["s"].get(key).cloned().unwrap_or("absent".into()))
}

#[test]
fn each_key_has_its_rule() {
    let started = json!({"condition": "service_started", "required": true});
    for (key, base, over, expected) in [
        ("image", "a", "b", json!("b")),
        ("image", "a", "", json!("a")),
        ("command", "[a, a]", "[b, b]", json!(["b", "b"])),
        ("entrypoint", "[a]", "", json!(null)),
        ("healthcheck", "{test: [a], retries: 1}", "{test: b}", json!({"test": "b", "retries": "1"})),
        ("environment", "[A=1=1, B=1, C=1]", "{B: 2, C: }", json!({"A": "1=1", "B": "2", "C": null})),
        ("labels", "{a: 1}", "[a=, b]", json!({"a": "", "b": null})),
        ("build", "./a", "{target: t}", json!({"context": "/p/a", "target": "t"})),
        ("build", "{args: [A=1]}", "{args: {B: 2}}", json!({"context": "/p", "args": {"A": "1", "B": "2"}})),
        ("volumes", "[a:/x, /y]", "[./b:/x/:ro, c:/z]", json!(["/p/b:/x/:ro", "/y", "c:/z"])),
        ("volumes", "[a:/x]", "[{type: tmpfs, target: /x}]", json!([{"type": "tmpfs", "target": "/x"}])),
        ("ports", "[1:2, 3]", "[1:2/udp, 4:2, 3/tcp]", json!(["1:2", "3/tcp", "1:2/udp", "4:2"])),
        ("ports", "[{published: 1, target: 2}]", "[1:2]", json!(["1:2"])),
        ("secrets", "[a, b]", "[{source: c, target: a}]", json!([{"source": "c", "target": "a"}, "b"])),
        ("cap_add", "[A, B]", "[B, C]", json!(["A", "B", "C"])),
        ("env_file", "a", "[b, ./a]", json!(["/p/a", "/p/b"])),
        ("extra_hosts", "{a: [x, y]}", "[a=x, b=z]", json!(["a=x", "a=y", "b=z"])),
        ("networks", "{a: {aliases: [x]}}", "[a, b]", json!({"a": {"aliases": ["x"]}, "b": null})),
        ("depends_on", "[a]", "{b: {condition: c}}", json!({"a": started, "b": {"condition": "c"}})),
        ("ulimits", "{nofile: {soft: 1, hard: 2}}", "{nofile: 3}", json!({"nofile": "3"})),
        ("logging", "{driver: a, options: {x: 1}}", "{driver: b}", json!({"driver": "b"})),
    ] {
        assert_eq!(merged(key, base, over), Ok(expected), "{key}: {base} and {over}");
    }
}

#[test]
fn tags_remove_and_replace() {
    for (key, base, over, expected) in [
        ("ports", "[1]", "!reset []", json!("absent")),
        ("ports", "[1]", "!reset", json!("absent")),
        ("ports", "[1]", "!override [2]", json!(["2"])),
        ("ports", "!override [1]", "[2]", json!(["1", "2"])),
        ("ports", "!reset [1]", "[2]", json!(["2"])),
        ("environment", "[A=1, B=1]", "{A: !reset null, C: !reset null}", json!({"B": "1"})),
    ] {
        assert_eq!(merged(key, base, over), Ok(expected), "{key}: {base} and {over}");
    }
}

#[test]
fn a_clash_of_kinds_names_both_files() {
    let message = merged("ports", "[1]", "2").expect_err("it is refused").message;
    assert_has(&message, "/p/over.yml:3:5: `services.s.ports` is a list at /p/compose.yml:3");
}
