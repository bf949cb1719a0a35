//! The project's editor settings, merged into an editor server's own file, which the user edits too.

use std::time::Duration;

use lbox_base::{Report, Result};
use lbox_plan::Env;
use serde_json::{Map, Value};

use crate::process::{Captured, Remote};

type Settings = Map<String, Value>;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_SIZE: usize = 1 << 20;
const READ: &str = r#"[ ! -e "$1" ] || cat -- "$1""#;
const WRITE: &str = r#"mkdir -p -- "${1%/*}" && printf '%s\n' "$2" >"$1""#;

/// `folder` is the server's data folder in the box.
pub fn apply(remote: &Remote, folder: &str) -> Result<()> {
    update(remote, folder).map_err(|report| report.during("the project's editor settings are not applied"))
}

fn update(remote: &Remote, folder: &str) -> Result<()> {
    let (file, record) =
        (format!("{folder}/data/Machine/settings.json"), format!("{folder}/project-settings.json"));
    let wanted = &remote.plan().editor_settings;
    let applied = parse(&run_script(remote, READ, &[&record])?).unwrap_or_default();
    if applied == *wanted {
        return Ok(());
    }
    let current = parse(&run_script(remote, READ, &[&file])?).ok_or_else(|| {
        Report::new(format!("rewriting {file} would lose what is not plain JSON in it")).or_hint(
            "take its comments and trailing commas out, with \"Open Remote Settings (JSON)\" in the editor",
        )
    })?;
    for (path, settings) in [(file, merge(current, &applied, wanted)), (record, wanted.clone())] {
        run_script(remote, WRITE, &[&path, &format!("{:#}", Value::from(settings))])?;
    }
    Ok(())
}

fn parse(text: &str) -> Option<Settings> {
    if text.trim().is_empty() { Some(Settings::new()) } else { serde_json::from_str(text).ok() }
}

/// Follows the project in each key that the user has left as it was applied.
fn merge(mut current: Settings, applied: &Settings, wanted: &Settings) -> Settings {
    let is_untouched = |key: &&String| current.get(*key) == applied.get(*key);
    let untouched: Vec<_> = applied.keys().chain(wanted.keys()).filter(is_untouched).collect();
    for key in untouched {
        match wanted.get(key) {
            Some(value) => current.insert(key.clone(), value.clone()),
            None => current.remove(key),
        };
    }
    current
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
        _ if printed.len() > MAX_SIZE => Err(Report::new("the file is too large")),
        Some(0) => Ok(printed),
        Some(_) => Err(Report::new(printed.lines().last().unwrap_or("the box's shell failed"))),
        None => Err(Report::new("the box's shell hung")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_edits_outlast_the_projects_changes() {
        let [current, applied, wanted, merged] = [
            r#"{"own": 1, "edited": 5, "changed": 1, "dropped": 1, "earlier": 5}"#,
            r#"{"edited": 1, "changed": 1, "dropped": 1, "deleted": 1}"#,
            r#"{"edited": 2, "changed": 2, "deleted": 1, "new": 2, "earlier": 2}"#,
            r#"{"own": 1, "edited": 5, "changed": 2, "new": 2, "earlier": 5}"#,
        ]
        .map(|text| parse(text).unwrap());
        assert_eq!(merge(current, &applied, &wanted), merged);
        assert_eq!(parse("{ // mine\n}"), None);
    }
}
