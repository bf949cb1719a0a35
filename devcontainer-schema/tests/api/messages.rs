use devcontainer_schema::{MAX_BYTES, MAX_DEPTH, MAX_WARNINGS, Notice, Problem, decode};
use serde_json::{Map, json};

use crate::{parse, with_image};

#[test]
fn a_missing_comma_shows_file_line_and_snippet() {
    let expected = "devcontainer.json:2:15: expected a comma\n 2 |   \"image\": \"é\"\n   |               ^";
    for newline in ["\n", "\r\n", "\r"] {
        let error =
            parse(&["\u{feff}{", r#"  "image": "é""#, r#"  "name": "b""#, "}"].join(newline)).unwrap_err();
        assert_eq!(error.to_string(), expected);
        assert_eq!(error.hint().unwrap(), "add `,` here");
    }
}

#[test]
fn nothing_looser_than_comments_and_trailing_commas_is_taken() {
    for (text, expected) in [
        ("", "1:1: there is no JSON here"),
        ("// only this", "1:1: there is no JSON here"),
        ("{\n\"image\": \"a\",\n\"build\": {\n", "3:10: this `{` is never closed"),
        (r#"{"a": [1}"#, "1:7: this `[` is never closed"),
        (r#"{"a": [1 2]}"#, "1:9: expected a comma"),
        (r#"{"a": [,]}"#, "1:8: expected a value"),
        (r#"{"a": 1,,}"#, "1:9: expected a key"),
        (r#"{a: 1}"#, "1:2: expected a key"),
        (r#"{"a" 1}"#, "1:6: expected `:`"),
        (r#"{'a': 1}"#, "1:2: single-quoted"),
        (r#"{"a": "C:\dir"}"#, "1:10: invalid escape"),
        ("{\"a\": \"b,\n\"c\": 1}", "1:7: this string does not end on its line"),
        ("{\"a\": \"\t\"}", "1:8: a tab or control character"),
        ("{\u{a0}}", "1:2: an unusual space"),
        (r#"{"a": 0x1}"#, "1:7: hexadecimal"),
        (r#"{"a": 01}"#, "1:8: expected a comma"),
        (r#"{"a": 1e999}"#, "1:7: this number is too large"),
        ("{} /* open", "1:4: unterminated comment"),
        ("{}{}", "1:3: text after the end"),
    ] {
        let message = parse(text).unwrap_err().to_string();
        assert!(message.starts_with(&format!("devcontainer.json:{expected}")), "{text}\n{message}");
    }
}

#[test]
fn wrong_values_are_named() {
    for (properties, expected) in [
        (json!({"runArgs": "x"}), "`runArgs` must be an array, not a string"),
        (json!({"capAdd": [1]}), "an item of `capAdd` must be a string, not a number"),
        (json!({"init": "true"}), "`init` must be true or false, not a string"),
        (json!({"postCreateCommand": {"a": {}}}), "`a` must be a string or an array, not an object"),
        (json!({"extensions": "x"}), "`extensions` must be an array"),
        (
            json!({"settings": 1, "customizations": {"vscode": {"settings": {}}}}),
            "`settings` must be an object",
        ),
        (json!({"forwardPorts": [65536]}), "`65536` is not a port"),
        (json!({"appPort": "1-3:1-2"}), "`1-3:1-2` is not a port to publish"),
        (json!({"hostRequirements": {"memory": "lots"}}), "`lots` is not a size"),
        (json!({"waitFor": "never"}), "`waitFor` cannot be `never`"),
        (json!({"containerEnv": {"A=B": ""}}), "`A=B` is not the name of a variable"),
        (json!({"remoteUser": "a\0"}), r"`a\0` is not text"),
        (json!({"name": "${localEnv}"}), "`${localEnv}` names no variable"),
        (json!({"workspaceFolder": "${containerWorkspaceFolder}/a"}), "is not a folder"),
        (json!({"dockerComposeFile": "c.yml"}), "cannot be combined"),
    ] {
        let message = parse(&with_image(properties)).unwrap_err().to_string();
        assert!(message.lines().next().unwrap().contains(expected), "{message}");
    }
    assert_eq!(parse(r#"{"dockerComposeFile": "c.yml"}"#).unwrap_err().problem, Problem::NoService);
}

#[test]
fn an_unknown_key_warns_with_the_likely_name() {
    for (properties, likely) in [
        (json!({"postCreateComand": "x"}), Some("postCreateCommand")),
        (json!({"postCreate": "x"}), Some("postCreateCommand")),
        (json!({"remoteuser": "x"}), Some("remoteUser")),
        (json!({"build": {"dockerfile": "D", "arg": {}}}), Some("args")),
        (json!({"hostRequirements": {"cpu": 1}}), Some("cpus")),
        (json!({"portsAttributes": {"80": {"lable": "x"}}}), Some("label")),
        (json!({"mounts": [{"target": "/a", "soruce": "a"}]}), Some("source")),
        (json!({"mounts": ["target=/a,readonyl,U"]}), Some("readonly")),
        (json!({"customizations": {"lbx": {}, "zed": {}}}), Some("lbox")),
        (json!({"tasks": {}}), None),
    ] {
        let document = parse(&with_image(properties)).unwrap();
        let names = document.warnings().iter().filter_map(|warning| match warning.notice {
            Notice::UnknownKey { likely, .. } => Some(likely),
            _ => None,
        });
        assert_eq!(names.collect::<Vec<_>>(), [likely]);
    }
    let document = parse("{\"image\": \"a\",\n\"nmae\": 1}").unwrap();
    let expected = "devcontainer.json:2:1: unknown key `nmae` is ignored; did you mean `name`?";
    assert_eq!(document.warnings()[0].to_string(), format!("{expected}\n 2 | \"nmae\": 1}}\n   | ^"));
}

#[test]
fn a_misspelt_image_is_named_in_the_refusal() {
    assert_eq!(parse(r#"{"imgae": "a"}"#).unwrap_err().hint().unwrap(), "is `imgae` meant to be `image`?");
    let hint = parse(r#"{"build": {"dockerFile": "D"}}"#).unwrap_err().hint().unwrap();
    assert_eq!(hint, "is `dockerFile` meant to be `dockerfile`?");
}

#[test]
fn what_has_no_effect_is_said() {
    for (text, expected) in [
        (r#"{"image": "a", "image": "b"}"#, "only the last one counts"),
        (r#"{"image": "a", "dockerFile": "D"}"#, "`image` is ignored"),
        (r#"{"image": "a", "service": "s"}"#, "`service` is ignored"),
        (r#"{"dockerComposeFile": "c", "service": "s", "runArgs": []}"#, "`runArgs` is ignored"),
        (r#"{"image": "a", "containerEnv": {"A": "${containerEnv:A}"}}"#, "in `remoteEnv` only"),
    ] {
        let warnings: Vec<_> = parse(text).unwrap().warnings().iter().map(|w| w.notice.to_string()).collect();
        assert!(matches!(&warnings[..], [only] if only.contains(expected)), "{warnings:?}");
    }
}

#[test]
fn messages_are_short_and_cannot_act_on_a_terminal() {
    let long = "x".repeat(10_000);
    let text = format!("{{/* {long} \x1b[2J\u{202e} */ \"\\u001b[H\u{9b}{long}\": 1, \"image\": \"a\"}}");
    let message = parse(&text).unwrap().warnings()[0].to_string();
    assert!(message.contains(r"\u{1b}[2J\u{202e}") && message.contains(r"`\u{1b}[H\u{9b}x"), "{message}");
    assert!(message.len() < 500 && message.chars().all(|c| c == '\n' || (' '..='~').contains(&c)));
}

#[test]
fn the_limits_are_exact() {
    let nested =
        |depth: usize| format!(r#"{{"image":"a","x":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert!(parse(&nested(MAX_DEPTH)).is_ok());
    assert_eq!(parse(&nested(MAX_DEPTH + 1)).unwrap_err().problem, Problem::TooDeep);
    assert_eq!(parse(&"[".repeat(MAX_BYTES)).unwrap_err().problem, Problem::TooDeep);

    let padded = |size: usize| nested(2) + &" ".repeat(size - nested(2).len());
    assert!(parse(&padded(MAX_BYTES)).is_ok());
    assert_eq!(parse(&padded(MAX_BYTES + 1)).unwrap_err().problem, Problem::TooLarge);
    assert_eq!(decode("f", padded(MAX_BYTES + 1).as_bytes()).unwrap_err().problem, Problem::TooLarge);

    let unknown: Map<_, _> = (0..1000).map(|n| (format!("k{n}"), json!(0))).collect();
    let document = parse(&with_image(unknown.into())).unwrap();
    assert_eq!(document.warnings().len(), MAX_WARNINGS + 1);
    assert_eq!(document.warnings()[MAX_WARNINGS].notice, Notice::TooMany);
}

#[test]
fn utf16_is_decoded_and_other_encodings_are_located() {
    let units = || "\u{feff}{é🦀}".encode_utf16();
    let little: Vec<_> = units().flat_map(u16::to_le_bytes).collect();
    let big: Vec<_> = units().flat_map(u16::to_be_bytes).collect();
    assert_eq!(decode("f", &little).unwrap(), "{é🦀}");
    assert_eq!(decode("f", &big).unwrap(), "{é🦀}");
    for (bytes, expected) in [
        (&b"{\n// caf\xe9\n}"[..], "f:2:7: not valid UTF-8"),
        (b"{\0}\0", "f:1:2: not valid UTF-8"),
        (&little[..5], "f:1:2: not valid UTF-16"),
        (&little[..8], "f:1:3: not valid UTF-16"),
    ] {
        let message = decode("f", bytes).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}
