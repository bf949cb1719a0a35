//! Changes to `config.toml` that leave the rest of it as the user wrote it.

use std::fs::{self, File};
use std::path::Path;

use lbox_base::{Context, Dirs, Report, Result, stored};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::file::SettingsFile;
use super::{Settings, file, names_folder};
use crate::error::Error;
use crate::host_path::Resolved;

impl Settings {
    /// Adds a network rule, for one project or for all. False if it was there already.
    pub fn allow(dirs: &Dirs, home: &Path, project: Option<&Path>, rule: &str) -> Result<bool> {
        edit(dirs, |document| {
            let key = match project {
                Some(folder) => {
                    let new = folder.to_str().ok_or_else(|| Error::PathNotText(folder.into()))?;
                    Some(project_keys(document, home, folder).pop().unwrap_or_else(|| new.into()))
                }
                None => None,
            };
            Ok(add(rules(document, key.as_deref())?, rule))
        })
    }

    /// Removes a rule that [`Self::allow`] added with the same arguments. False if there was none.
    pub fn disallow(dirs: &Dirs, home: &Path, project: Option<&Path>, rule: &str) -> Result<bool> {
        edit(dirs, |document| {
            let keys = match project {
                Some(folder) => project_keys(document, home, folder).into_iter().map(Some).collect(),
                None => vec![None],
            };
            let mut removed = false;
            for key in keys {
                removed |= remove(rules(document, key.as_deref())?, rule);
            }
            Ok(removed)
        })
    }
}

/// Writes the file back if `change` says that it changed something.
fn edit(dirs: &Dirs, change: impl FnOnce(&mut DocumentMut) -> Result<bool>) -> Result<bool> {
    Dirs::create_private(&dirs.config)?;
    let lock = File::open(&dirs.config).and_then(|folder| folder.lock().map(|()| folder));
    let _lock = lock.with_context(|| format!("cannot lock {}", dirs.config.display()))?;

    let old = SettingsFile::read(file(dirs))?;
    old.parse()?;
    let mut document =
        old.text.parse::<DocumentMut>().map_err(|error| old.error(error.span(), error.message()))?;
    if !change(&mut document)? {
        return Ok(false);
    }
    let mut text = document.to_string();
    if old.text.contains("\r\n") {
        text = text.replace("\r\n", "\n").replace('\n', "\r\n");
    }

    // The file may be a link into the user's dotfiles, and stays one.
    let real = Resolved::new(&old.path)?.path;
    let permissions = fs::metadata(&real).map(|metadata| metadata.permissions());
    stored::replace(&real, text.as_bytes())?;
    if let Ok(permissions) = permissions {
        fs::set_permissions(&real, permissions)
            .with_context(|| format!("cannot write {}", real.display()))?;
    }
    Ok(true)
}

fn project_keys(document: &DocumentMut, home: &Path, folder: &Path) -> Vec<String> {
    let projects = document.get("projects").and_then(Item::as_table_like);
    let keys = projects.into_iter().flat_map(|projects| projects.iter().map(|(key, _)| key));
    keys.filter(|key| names_folder(key, home, folder)).map(Into::into).collect()
}

/// The list `network.allow`, made if it is missing.
fn rules<'a>(document: &'a mut DocumentMut, project: Option<&str>) -> Result<&'a mut Array> {
    let misshapen = || {
        Report::new("`network.allow` in config.toml is not a list in a table")
            .or_hint("edit the file by hand")
    };
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for key in project.into_iter().flat_map(|key| ["projects", key]).chain(["network"]) {
        if !table.contains_key(key) {
            let mut new = Table::new();
            new.set_implicit(true);
            table.insert(key, Item::Table(new));
        }
        table = table.get_mut(key).and_then(Item::as_table_like_mut).ok_or_else(misshapen)?;
    }
    table.entry("allow").or_insert(toml_edit::value(Array::new())).as_array_mut().ok_or_else(misshapen)
}

/// What stands before a list's value: in a list of many lines, the comment on the value above too.
fn prefix(value: &Value) -> String {
    value.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default().into()
}

fn add(rules: &mut Array, rule: &str) -> bool {
    if rules.iter().any(|known| known.as_str() == Some(rule)) {
        return false;
    }
    let above = rules.iter().last().map(prefix).unwrap_or_default();
    let trailing = rules.trailing().as_str().unwrap_or_default().to_owned();
    match (above.rsplit_once('\n'), trailing.rsplit_once('\n')) {
        (Some((_, indent)), Some((comment, closing))) => {
            rules.push_formatted(Value::from(rule).decorated(format!("{comment}\n{indent}"), ""));
            rules.set_trailing(format!("\n{closing}"));
        }
        _ => rules.push(rule),
    }
    true
}

fn remove(rules: &mut Array, rule: &str) -> bool {
    let count = rules.len();
    while let Some(index) = position(rules, rule) {
        let before = prefix(&rules.remove(index));
        let keep = |after: &str| match (before.rsplit_once('\n'), after.split_once('\n')) {
            // Drop the rule's own line, and no comment above or below it.
            (Some((above, _)), Some((_, below))) => format!("{above}\n{below}"),
            (None, Some(_)) => after.into(),
            _ => before.clone(),
        };
        match rules.get_mut(index) {
            Some(next) => {
                let kept = keep(&prefix(next));
                next.decor_mut().set_prefix(kept);
            }
            None => {
                rules.set_trailing(keep(rules.trailing().as_str().unwrap_or_default()).trim_end_matches(' '))
            }
        }
    }
    rules.len() < count
}

fn position(rules: &Array, rule: &str) -> Option<usize> {
    rules.iter().position(|known| known.as_str() == Some(rule))
}
