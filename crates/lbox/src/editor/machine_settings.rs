//! The project's editor settings, merged into an editor server's own file, which the user edits too.

use std::time::Duration;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use lbox_base::{Report, Result};
use lbox_plan::Env;
use serde_json::{Map, Value};

use crate::process::{Captured, Remote};

type Settings = Map<String, Value>;

const PATIENCE: Duration = Duration::from_secs(10);
/// A file is written through one argument, which the kernel limits to this.
const MAX_SIZE: usize = 128 << 10;
const READ: &str = r#"[ ! -e "$1" ] || cat -- "$1""#;
/// A full disk must not empty the file, and a link into the user's dotfiles stays a link.
const WRITE: &str = r#"mkdir -p -- "${1%/*}" || exit
file=$(readlink -f -- "$1") || file=$1
printf %s "$2" >"$file.$$" && mv -f -- "$file.$$" "$file""#;

/// `folder` is the server's data folder in the box.
pub fn apply(remote: &Remote, folder: &str) -> Result<()> {
    update(remote, folder).map_err(|report| report.during("the project's editor settings are not applied"))
}

fn update(remote: &Remote, folder: &str) -> Result<()> {
    let (file, record) =
        (format!("{folder}/data/Machine/settings.json"), format!("{folder}/project-settings.json"));
    let wanted = &remote.plan().editor_settings;
    let applied = serde_json::from_str(&run_script(remote, READ, &[&record])?).unwrap_or_default();
    if applied == *wanted {
        return Ok(());
    }
    let merged = merge(&run_script(remote, READ, &[&file])?, &applied, wanted).map_err(|why| {
        Report::new(format!("{file} is damaged: {why}"))
            .or_hint("mend it with \"Open Remote Settings (JSON)\" in the editor")
    })?;
    run_script(remote, WRITE, &[&file, &merged])?;
    run_script(remote, WRITE, &[&record, &Value::from(wanted.clone()).to_string()]).map(drop)
}

/// Follows the project in each key that the user has left as it was applied. The rest of the text stays.
fn merge(text: &str, applied: &Settings, wanted: &Settings) -> Result<String, String> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err("it is not UTF-8".into());
    }
    let root = CstRootNode::parse(text.trim_start_matches('\u{feff}'), &ParseOptions::default())
        .map_err(|error| error.to_string())?;
    let object = root.object_value_or_create().ok_or("it holds no JSON object")?;
    let current = object.to_serde_value().unwrap_or_default();
    for key in wanted.keys().chain(applied.keys().filter(|key| !wanted.contains_key(*key))) {
        if current.get(key) == applied.get(key) && current.get(key) != wanted.get(key) {
            set(&object, key, wanted.get(key));
        }
    }
    Ok(root.to_string())
}

fn set(object: &CstObject, key: &str, value: Option<&Value>) {
    if let (None, Some(value)) = (object.get(key), value) {
        object.append(key, input(value));
        return;
    }
    // A key can be there twice.
    for property in object.properties().into_iter().filter(|it| it.decoded_name().as_deref() == Some(key)) {
        match value {
            Some(value) => property.set_value(input(value)),
            None => property.remove(),
        }
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

/// Runs a short script as the remote user, and gives what it printed.
pub fn run_script(remote: &Remote, script: &str, arguments: &[&str]) -> Result<String> {
    let argv = [&["/bin/sh", "-c", script, "sh"], arguments].concat();
    let process = remote.process_as(&remote.plan().remote_user, Env::new(), argv);
    let mut printed = String::new();
    let exit = Captured::start(remote, process)?.wait(Some(PATIENCE), |line| {
        if printed.len() <= MAX_SIZE {
            printed += line;
        }
    })?;
    match exit.map(|exit| exit.status()) {
        _ if printed.len() > MAX_SIZE => Err(Report::new("the file is larger than 128 KiB")),
        Some(0) => Ok(printed),
        Some(_) => Err(Report::new(printed.lines().last().unwrap_or("the box's shell failed"))),
        None => Err(Report::new("the box's shell hung")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settings(text: &str) -> Settings {
        serde_json::from_str(text).unwrap()
    }

    #[test]
    fn the_users_edits_outlast_the_projects_changes() {
        let current = r#"{"own": 1, "edited": 5, "changed": 1, "dropped": 1, "earlier": 5}"#;
        let [applied, wanted, merged] = [
            r#"{"edited": 1, "changed": 1, "dropped": 1, "deleted": 1}"#,
            r#"{"edited": 2, "changed": 2, "deleted": 1, "new": 2, "earlier": 2}"#,
            r#"{"own": 1, "edited": 5, "changed": 2, "new": 2, "earlier": 5}"#,
        ]
        .map(settings);
        assert_eq!(settings(&merge(current, &applied, &wanted).unwrap()), merged);
    }

    #[test]
    fn comments_stay() {
        let [applied, wanted] = [r#"{"a": 1}"#, r#"{"a": 2}"#].map(settings);
        let text = |a| format!("// mine\n{{\n\t\"a\": {a}, /* too */\n}}\n");
        assert_eq!(merge(&text(1), &applied, &wanted), Ok(text(2)));
    }

    #[test]
    fn the_projects_text_stays_text() {
        let odd = "\\\": 1, \"b\n\t\0\u{1b}*/ é\\";
        let wanted = Settings::from_iter([(odd.into(), json!([odd, { odd: null }, 1.5, true]))]);
        assert_eq!(settings(&merge("", &Settings::new(), &wanted).unwrap()), wanted);
    }

    #[test]
    fn a_damaged_file_is_left_alone() {
        for text in ["{ \"a\": ", "[1]", "{} // \u{fffd}", &"{\"a\":".repeat(10_000)] {
            assert!(merge(text, &Settings::new(), &settings(r#"{"a": 1}"#)).is_err(), "{text:.20}");
        }
    }
}
