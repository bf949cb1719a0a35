//! How a project differs from the one that its box was made from.

use std::collections::BTreeSet;

use lbox_base::text::one_line;
use serde_json::Value;

use crate::{ConfigFile, NetMode, Project};

/// What differs, one line each and safe to print. Comments, layout and the order of keys do not.
pub fn changes(old: &Project, new: &Project) -> Vec<String> {
    let mut changes = match (&old.config, &new.config) {
        (None, None) => Vec::new(),
        (None, Some(new)) => vec![format!("{} was added", new.path.display())],
        (Some(old), None) => vec![format!("{} was removed", old.path.display())],
        (Some(old), Some(new)) => file_changes(old, new),
    };
    changes.extend(old.compose_files.changes(&old.folder));
    let edited =
        old.profiles.iter().filter(|(name, text)| new.profiles.get(*name).is_some_and(|now| now != *text));
    changes.extend(edited.map(|(name, _)| format!("the profile {name} changed")));
    changes.extend(old.built_from.iter().filter_map(|input| input.change(&old.folder)));
    // A repository made in the folder itself changes nothing about the box.
    let root = |project: &Project| project.git_root.clone().unwrap_or_else(|| project.folder.clone());
    if root(old) != root(new) {
        changes.push(format!("the git root moved from {} to {}", root(old).display(), root(new).display()));
    }
    let mode = |net: Option<NetMode>| net.map(|mode| mode.name().to_owned());
    for (flag, old, new) in
        [("--image", old.image.clone(), new.image.clone()), ("--net", mode(old.net), mode(new.net))]
    {
        changes.extend(change(flag, old.map(Value::from).as_ref(), new.map(Value::from).as_ref()));
    }
    changes.iter().map(|change| one_line(change)).collect()
}

fn file_changes(old: &ConfigFile, new: &ConfigFile) -> Vec<String> {
    let mut changes = Vec::new();
    if old.path != new.path {
        changes.push(format!("the configuration is now {}", new.path.display()));
    }
    if old.text == new.text {
        return changes;
    }
    match (old.properties(), new.properties()) {
        (Some(old), Some(new)) => {
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            changes.extend(keys.into_iter().filter_map(|key| change(key, old.get(key), new.get(key))));
        }
        (_, None) => changes.push(format!("{} changed, and now has an error", new.path.display())),
        (None, _) => changes.push(format!("{} changed", new.path.display())),
    }
    changes
}

fn change(name: &str, old: Option<&Value>, new: Option<&Value>) -> Option<String> {
    let brief = |value: &Value| Some(value.to_string()).filter(|text| text.len() <= 70);
    Some(match (old, new) {
        _ if old == new => return None,
        (None, Some(new)) => {
            format!("{name} was added{}", brief(new).map(|new| format!(": {new}")).unwrap_or_default())
        }
        (_, None) => format!("{name} was removed"),
        (Some(old), Some(new)) => match brief(old).zip(brief(new)) {
            Some((old, new)) => format!("{name} changed from {old} to {new}"),
            None => format!("{name} changed"),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::World;

    #[test]
    fn changes_name_properties_and_ignore_layout() {
        let world = World::new();
        let old = world.project(r#"{"image": "a", "init": true, "remoteUser": "${localEnv:U:x}"}"#);
        let same = world
            .project("// Note\r\n{ \"remoteUser\": \"${localEnv:U:x}\",\"init\":true, \"image\":\"a\", }");
        assert_eq!(changes(&old, &same), [""; 0]);

        let mut new = world.project(r#"{"image": "a", "capAdd": ["KILL"], "remoteUser": "${localEnv:U:y}"}"#);
        new.net = Some(NetMode::None);
        let expected = [
            r#"capAdd was added: ["KILL"]"#,
            "init was removed",
            r#"remoteUser changed from "${localEnv:U:x}" to "${localEnv:U:y}""#,
            r#"--net was added: "none""#,
        ];
        assert_eq!(changes(&old, &new), expected);
        assert!(changes(&old, &world.project("{"))[0].ends_with("now has an error"));
    }
}
