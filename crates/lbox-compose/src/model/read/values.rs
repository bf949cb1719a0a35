//! Plain values. An error shows the line as it was written, and never what a variable put there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use devcontainer_schema::{parse_duration, parse_size};
use lbox_base::{Report, Result};

use crate::model::Variables;
use crate::{Node, Value};

pub(super) fn expected(node: &Node, what: &str) -> Report {
    node.error(format!("expected {what}"))
}

fn other_kind(node: &Node, what: &str) -> Report {
    expected(node, &format!("{what}, not {}", node.kind()))
}

pub(super) fn is_map(node: &Node) -> bool {
    matches!(node.value, Value::Map(_))
}

pub(super) fn entries(node: &Node) -> Result<Vec<(&str, &Node)>> {
    match &node.value {
        Value::Map(map) => Ok(map.iter().map(|(key, node)| (key.as_str(), node)).collect()),
        Value::Null => Ok(Vec::new()),
        _ => Err(other_kind(node, "a map")),
    }
}

/// A list, or a single value that stands for one.
pub(super) fn items(node: &Node) -> Result<&[Node]> {
    match &node.value {
        Value::List(items) => Ok(items),
        Value::Text(_) => Ok(std::slice::from_ref(node)),
        _ => Err(other_kind(node, "a list")),
    }
}

pub(super) fn text(node: &Node) -> Result<&str> {
    match node.scalar() {
        Some(text) if text.contains('\0') => Err(expected(node, "text without a zero byte")),
        Some(text) => Ok(text),
        None => Err(other_kind(node, "text")),
    }
}

pub(super) fn string(node: &Node) -> Result<String> {
    text(node).map(Into::into)
}

/// Empty text, which is what an unset variable leaves, counts as absent.
pub(super) fn filled(node: &Node) -> Result<Option<String>> {
    Ok(Some(string(node)?).filter(|text| !text.is_empty()))
}

pub(super) fn strings(node: &Node) -> Result<Vec<String>> {
    items(node)?.iter().map(string).collect()
}

pub(super) fn path(node: &Node) -> Result<PathBuf> {
    absolute(node, text(node)?)
}

/// Loading has made every path absolute that it could.
pub(super) fn absolute(node: &Node, path: &str) -> Result<PathBuf> {
    path.starts_with('/')
        .then(|| Path::new(path).components().collect())
        .ok_or_else(|| expected(node, "an absolute path"))
}

pub(super) fn boolean(node: &Node) -> Result<bool> {
    match text(node)?.to_ascii_lowercase().as_str() {
        "true" | "y" | "yes" | "on" => Ok(true),
        "false" | "n" | "no" | "off" => Ok(false),
        _ => Err(expected(node, "`true` or `false`")),
    }
}

pub(super) fn integer<T: TryFrom<i64>>(node: &Node) -> Result<T> {
    let number = text(node)?.parse::<i64>().map_err(|_| expected(node, "a whole number"))?;
    number.try_into().map_err(|_| node.error("this number is out of range"))
}

/// Permissions. As in YAML, a bare number without a leading zero is decimal.
pub(super) fn mode(node: &Node) -> Result<u32> {
    let text = text(node)?;
    let is_decimal = matches!(node.value, Value::Number(_)) && !text.starts_with('0');
    let mode = u32::from_str_radix(text.trim_start_matches("0o"), if is_decimal { 10 } else { 8 });
    mode.ok().filter(|mode| *mode <= 0o7777).ok_or_else(|| expected(node, "permissions, such as `0440`"))
}

pub(super) fn size(node: &Node) -> Result<u64> {
    parse_size(text(node)?).map_err(|_| expected(node, "a size, such as `64m` or `1gb`"))
}

pub(super) fn duration(node: &Node) -> Result<Duration> {
    parse_duration(text(node)?).ok_or_else(|| expected(node, "a duration, such as `10s` or `1m30s`"))
}

/// A map, or a list of `NAME=VALUE` and `NAME`.
pub(super) fn variables(node: &Node) -> Result<Variables> {
    let pair = |node: &Node, name: &str, value: Option<&str>| {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(node.key_place.error("expected a name that is not empty and has no `=`"));
        }
        Ok((name.to_owned(), value.map(Into::into)))
    };
    let from_entry =
        |(name, node): (&str, &Node)| pair(node, name, if node.is_null() { None } else { Some(text(node)?) });
    let from_item = |node| match text(node)?.split_once('=') {
        Some((name, value)) => pair(node, name, Some(value)),
        None => pair(node, text(node)?, None),
    };
    match &node.value {
        Value::List(items) => items.iter().map(from_item).collect(),
        Value::Map(_) => entries(node)?.into_iter().map(from_entry).collect(),
        _ => Err(other_kind(node, "a map, or a list of `NAME=VALUE`")),
    }
}

/// Like [`variables`], but a missing value is empty.
pub(super) fn pairs(node: &Node) -> Result<BTreeMap<String, String>> {
    Ok(variables(node)?.into_iter().map(|(name, value)| (name, value.unwrap_or_default())).collect())
}
