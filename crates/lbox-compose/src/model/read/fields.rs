//! A map that remembers which keys were asked for, so that the others can be named.

use devcontainer_schema::likely_name;
use lbox_base::Result;

use super::Reading;
use super::values::{entries, items};
use crate::Node;

pub(super) struct Fields<'a> {
    node: &'a Node,
    entries: Vec<(&'a str, &'a Node)>,
    asked: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    pub fn new(node: &'a Node) -> Result<Self> {
        Ok(Self { node, entries: entries(node)?, asked: Vec::new() })
    }

    /// A key without a value counts as absent.
    pub fn node(&mut self, key: &'static str) -> Option<&'a Node> {
        self.asked.push(key);
        self.node.get(key).filter(|node| !node.is_null())
    }

    pub fn maybe<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'a Node) -> Result<T>,
    ) -> Result<Option<T>> {
        self.node(key).map(read).transpose()
    }

    pub fn or_default<T: Default>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'a Node) -> Result<T>,
    ) -> Result<T> {
        Ok(self.maybe(key, read)?.unwrap_or_default())
    }

    pub fn need<T>(&mut self, key: &'static str, read: impl FnOnce(&'a Node) -> Result<T>) -> Result<T> {
        self.maybe(key, read)?.ok_or_else(|| self.node.error(format!("this needs a `{key}`")))
    }

    pub fn each<T>(&mut self, key: &'static str, read: impl FnMut(&'a Node) -> Result<T>) -> Result<Vec<T>> {
        self.or_default(key, items)?.iter().map(read).collect()
    }

    /// Keys that only describe, so that nothing is lost without them.
    pub fn pass_over(&mut self, keys: &[&'static str]) {
        self.asked.extend(keys);
    }

    /// Names the keys that nobody asked for. `unhonoured` lists, with spaces, the others that Compose has
    /// here, and they are named after `prefix`.
    pub fn finish(mut self, reading: &mut Reading<'_>, prefix: &str, unhonoured: &'static str) {
        self.entries.retain(|(key, _)| !key.starts_with("x-") && !self.asked.contains(key));
        self.asked.extend(unhonoured.split_whitespace());
        for (key, node) in self.entries {
            if self.asked.contains(&key) {
                reading.does_not_honour(format!("{prefix}{key}"));
            } else {
                reading.warn(&node.key_place, || {
                    let likely =
                        likely_name(key, &self.asked).map(|name| format!("; did you mean `{name}`?"));
                    format!("unknown key `{key}` has no effect{}", likely.unwrap_or_default())
                });
            }
        }
    }
}
