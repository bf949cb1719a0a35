//! Changes to `config.toml` that leave the rest of it as the user wrote it.

use std::fs::{self, File};
use std::path::Path;

use lbox_base::{Context, Dirs, Move, Report, Result, stored};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::file::SettingsFile;
use super::{names_folder, witness};
use crate::NetMode;
use crate::error::Error;
use crate::host_path::{Resolved, expand_home};

/// A list under `network` in the settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NetList {
    Allow,
    /// For what was learnt or approved: whoever owns such a name must not reach a private address.
    AllowPublic,
    Deny,
    Profiles,
}

impl NetList {
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::AllowPublic => "allow_public",
            Self::Deny => "deny",
            Self::Profiles => "profiles",
        }
    }
}

/// Edits the `network` table. Each method says whether it changed the file.
#[derive(Debug, Clone, Copy)]
pub struct NetworkEditor<'a> {
    pub dirs: &'a Dirs,
    pub home: &'a Path,
    /// A canonical folder, or `None` for every project.
    pub project: Option<&'a Path>,
}

impl NetworkEditor<'_> {
    pub fn add(&self, list: NetList, entry: &str) -> Result<bool> {
        edit(self.dirs, |document| {
            let key = self.last_key(document)?;
            Ok(add_entry(entries(document, key.as_deref(), list)?, entry))
        })
    }

    pub fn remove(&self, list: NetList, entry: &str) -> Result<bool> {
        edit(self.dirs, |document| {
            let mut removed = false;
            for key in self.keys(document) {
                let found = network(document, key.as_deref())?.get_mut(list.key());
                removed |= found.and_then(Item::as_array_mut).is_some_and(|entries| remove(entries, entry));
            }
            Ok(removed)
        })
    }

    pub fn set_mode(&self, mode: NetMode) -> Result<bool> {
        edit(self.dirs, |document| {
            let (mut keys, mut changed) = (self.keys(document), false);
            if keys.is_empty() {
                keys.push(self.last_key(document)?);
            }
            for key in keys {
                let item = network(document, key.as_deref())?.entry("mode").or_insert(toml_edit::value(""));
                changed |= item.as_str() != Some(mode.name());
                let mut new = Value::from(mode.name());
                *new.decor_mut() = item.as_value().map(|old| old.decor().clone()).unwrap_or_default();
                *item = Item::Value(new);
            }
            Ok(changed)
        })
    }

    /// Each spelling of the project's folder under `projects`. `None` is the top of the file.
    fn keys(&self, document: &DocumentMut) -> Vec<Option<String>> {
        let Some(folder) = self.project else { return vec![None] };
        let projects = document.get("projects").and_then(Item::as_table_like);
        let keys = projects.into_iter().flat_map(|projects| projects.iter().map(|(key, _)| key));
        keys.filter(|key| names_folder(key, self.home, folder)).map(|key| Some(key.into())).collect()
    }

    /// Where something new goes.
    fn last_key(&self, document: &DocumentMut) -> Result<Option<String>> {
        let Some(folder) = self.project else { return Ok(None) };
        let new = folder.to_str().ok_or_else(|| Error::PathNotText(folder.into()))?;
        Ok(self.keys(document).pop().unwrap_or_else(|| Some(new.into())))
    }
}

/// Makes the table of a project under `projects` that of its new folder.
pub(crate) fn rename_project(dirs: &Dirs, home: &Path, Move { from, to, .. }: &Move) -> Result<()> {
    let new = to.to_str().ok_or_else(|| Error::PathNotText(to.clone()))?;
    let renamed = edit(dirs, |document| {
        let Some(projects) = document.get_mut("projects").and_then(Item::as_table_like_mut) else {
            return Ok(false);
        };
        let is_old = |key: &&str| names_folder(key, home, from) || expand_home(Path::new(key), home) == *from;
        let old: Vec<String> = projects.iter().map(|(key, _)| key).filter(is_old).map(Into::into).collect();
        for key in &old {
            if projects.contains_key(new) {
                return Err(Report::new(format!("config.toml has settings for both {key} and {new}"))
                    .or_hint("merge them by hand under the second, and run the command again"));
            }
            if let Some(table) = projects.remove(key) {
                projects.insert(new, table);
            }
        }
        Ok(!old.is_empty())
    });
    renamed.map(drop)
}

/// Writes the file back if `change` says that it changed something.
fn edit(dirs: &Dirs, change: impl FnOnce(&mut DocumentMut) -> Result<bool>) -> Result<bool> {
    Dirs::create_private(&dirs.config)?;
    let lock = File::open(&dirs.config).and_then(|folder| folder.lock().map(|()| folder));
    let _lock = lock.with_context(|| format!("cannot lock {}", dirs.config.display()))?;

    let old = witness::read(dirs)?;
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
    witness::note(dirs, &SettingsFile { text, ..old }.parse()?);
    if let Ok(permissions) = permissions {
        fs::set_permissions(&real, permissions)
            .with_context(|| format!("cannot write {}", real.display()))?;
    }
    Ok(true)
}

fn misshapen() -> Report {
    Report::new("`network` in config.toml is not a table of lists").or_hint("edit the file by hand")
}

/// The list, made if it is missing.
fn entries<'a>(document: &'a mut DocumentMut, project: Option<&str>, list: NetList) -> Result<&'a mut Array> {
    let item = network(document, project)?.entry(list.key()).or_insert(toml_edit::value(Array::new()));
    item.as_array_mut().ok_or_else(misshapen)
}

/// The table `network`, made if it is missing.
fn network<'a>(document: &'a mut DocumentMut, project: Option<&str>) -> Result<&'a mut dyn TableLike> {
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for key in project.into_iter().flat_map(|key| ["projects", key]).chain(["network"]) {
        if !table.contains_key(key) {
            let mut new = Table::new();
            new.set_implicit(true);
            table.insert(key, Item::Table(new));
        }
        table = table.get_mut(key).and_then(Item::as_table_like_mut).ok_or_else(misshapen)?;
    }
    Ok(table)
}

/// What stands before a list's value: in a list of many lines, the comment on the value above too.
fn prefix(value: &Value) -> String {
    value.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default().into()
}

pub(crate) fn add_entry(rules: &mut Array, rule: &str) -> bool {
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
