//! The box's copy of a repository's configuration.

use std::collections::{BTreeMap, BTreeSet};

use lbox_git::syntax::{self, Entry};

/// Each key's values.
pub(super) type Values = BTreeMap<String, Vec<Option<String>>>;

const FORCED: [(&str, &str); 4] = [
    // The box sees neither the host's other worktrees nor its rebases, so its gc would drop their objects.
    ("extensions.preciousobjects", "true"),
    // So housekeeping frees nothing, and git would try it again, with a warning, after every commit.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    // Owners differ between the two sides, and each would read every file again after the other.
    ("core.checkstat", "minimal"),
];

pub(super) fn values(entries: &[Entry]) -> Values {
    let mut values = Values::new();
    for Entry { key, value } in entries {
        values.entry(key.clone()).or_default().push(value.clone());
    }
    values
}

pub(super) fn without_credentials(entries: &[Entry]) -> Vec<Entry> {
    let is_secret = |key: &str| {
        let name = key.rsplit('.').next().unwrap_or_default();
        (key.starts_with("credential.") && name == "helper")
            || ["extraheader", "pass", "password", "secret", "token"].iter().any(|end| name.ends_with(end))
    };
    let clean = |Entry { key, value }: &Entry| Entry {
        key: without_login(key),
        value: value.as_deref().map(without_login),
    };
    entries.iter().filter(|entry| !is_secret(&entry.key)).map(clean).collect()
}

/// A token often stands in the place of the user's name, so only an SSH login is kept.
fn without_login(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    match rest.split('/').next().and_then(|authority| authority.rfind('@')) {
        Some(at) if !scheme.ends_with("ssh") || rest[..at].contains(':') => {
            format!("{scheme}://{}", &rest[at + 1..])
        }
        _ => text.into(),
    }
}

/// Follows the host in every key that the box has left as it was `seeded`.
pub(super) fn merge(seeded: &Values, host: &[Entry], own: &[Entry]) -> Vec<Entry> {
    let own_values = values(own);
    let changed: BTreeSet<_> = own_values
        .keys()
        .chain(seeded.keys())
        .filter(|key| own_values.get(*key) != seeded.get(*key))
        .collect();
    let from_host = host.iter().filter(|entry| !changed.contains(&entry.key));
    from_host.chain(own.iter().filter(|entry| changed.contains(&entry.key))).cloned().collect()
}

pub(super) fn force(entries: &mut Vec<Entry>) {
    entries.retain(|entry| FORCED.iter().all(|(key, _)| entry.key != *key));
    entries.extend(FORCED.map(|(key, value)| Entry { key: key.into(), value: Some(value.into()) }));
}

pub(super) fn write(entries: &[Entry]) -> String {
    let (mut text, mut last_header) = (String::new(), String::new());
    for Entry { key, value } in entries {
        let key = key.replace('\\', r"\\").replace('"', "\\\"");
        let setting = syntax::setting(&key, value.as_deref().unwrap_or("true"));
        let (header, line) = setting.split_once('\n').unwrap_or_default();
        // Git never looks up a key that stands before any section, but would refuse this header.
        if header == "[]" {
            continue;
        }
        if header != last_header {
            last_header = header.into();
            text.extend([header, "\n"]);
        }
        match value {
            Some(_) => text.push_str(line),
            None => text.extend([line.split(' ').next().unwrap_or_default(), "\n"]),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Vec<Entry> {
        syntax::parse(text).unwrap()
    }

    #[test]
    fn the_box_keeps_its_changes_and_follows_the_host_in_the_rest() {
        let seeded = values(&parse("[a]\nsame=1\nhost=1\nbox=1\nboth=1\nhost-drops=1\nbox-drops=1"));
        let host = parse("[a]\nsame=1\nhost=2\nbox=1\nboth=2\nbox-drops=1\nhost-adds=2");
        let own = parse("[a]\nsame=1\nhost=1\nbox=3\nboth=3\nhost-drops=1\nbox-adds=3");
        let expected = parse("[a]\nsame=1\nhost=2\nhost-adds=2\nbox=3\nboth=3\nbox-adds=3");
        assert_eq!(merge(&seeded, &host, &own), expected);
    }

    #[test]
    fn what_is_written_reads_back() {
        let entries = parse("[branch \"a.\\\"b\\\\\"]\nx = \" #\\n\\\"\"\nflag\n[core]\ny=\ny=2");
        assert_eq!(parse(&write(&entries)), entries);
    }

    #[test]
    fn credentials_stay_behind() {
        let host = "[remote \"a\"]\nurl=https://me:p@ss@h/r@1\npushurl=ssh://git@h/r\n[http]\nextraHeader=x\n\
                    [url \"https://token@h/\"]\ninsteadOf=git@h:\n[credential]\nhelper=!echo";
        let expected = "[remote \"a\"]\nurl=https://h/r@1\npushurl=ssh://git@h/r\n[url \"https://h/\"]\ninsteadOf=git@h:";
        assert_eq!(without_credentials(&parse(host)), parse(expected));
    }

    #[test]
    fn a_key_without_a_section_is_left_out() {
        assert_eq!(parse(&write(&parse("stray=1\n[a]\nb=2"))), parse("[a]\nb=2"));
    }
}
