//! From the merged tree to the model.

mod build;
mod command;
mod fields;
mod gpu;
mod limits;
mod mounts;
mod network;
mod resources;
mod service;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use devcontainer_schema::{MAX_WARNINGS, likely_name};
use lbox_base::Result;

use self::fields::Fields;
use self::network::DEFAULT_NETWORK;
use self::values::{entries, filled, text};
use super::Model;
use crate::{Node, Spot};

impl Model {
    /// `root` is merged and interpolated, and its paths are absolute.
    pub fn read(root: &Node) -> Result<Self> {
        let mut reading = Reading {
            root,
            warnings: Vec::new(),
            warned: BTreeSet::new(),
            unhonoured: BTreeSet::new(),
            port_count: 0,
            host_count: 0,
        };
        let mut fields = Fields::new(root)?;
        let mut model = Self {
            name: fields.or_default("name", filled)?,
            services: section(fields.node("services"), |name, node| reading.service(name, node))?,
            networks: section(fields.node("networks"), |name, node| reading.network_definition(name, node))?,
            volumes: section(fields.node("volumes"), |name, node| reading.volume_definition(name, node))?,
            secrets: section(fields.node("secrets"), |name, node| {
                reading.file_source("secrets", name, node)
            })?,
            configs: section(fields.node("configs"), |name, node| {
                reading.file_source("configs", name, node)
            })?,
            warnings: Vec::new(),
        };
        if model.services.values().any(|service| service.networks.contains_key(DEFAULT_NETWORK)) {
            model.networks.entry(DEFAULT_NETWORK.into()).or_default();
        }
        fields.pass_over(&["include", "version"]);
        fields.finish(&mut reading, "", "models");

        let unhonoured = reading.take_unhonoured();
        model.warnings = reading.warnings;
        if !unhonoured.is_empty() {
            model.warnings.push(format!("lbox does not honour `{}`", unhonoured.join("`, `")));
        }
        Ok(model)
    }
}

fn section<T>(
    node: Option<&Node>,
    mut read: impl FnMut(&str, &Node) -> Result<T>,
) -> Result<BTreeMap<String, T>> {
    let mut all = BTreeMap::new();
    for (name, node) in node.map(entries).transpose()?.unwrap_or_default() {
        // Such a name becomes a file's.
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !is_plain || name.chars().all(|c| c == '.') {
            return Err(node.key_place.error("expected a name of letters, digits, `.`, `_` and `-`"));
        }
        all.insert(name.into(), read(name, node)?);
    }
    Ok(all)
}

/// What is gathered on the way through the tree.
struct Reading<'a> {
    root: &'a Node,
    warnings: Vec<String>,
    /// The file and offset of each.
    warned: BTreeSet<(PathBuf, usize)>,
    /// Since they were last taken.
    unhonoured: BTreeSet<String>,
    port_count: usize,
    host_count: usize,
}

impl Reading<'_> {
    /// Once for each place: an anchor shows the same one to every service that uses it, and both a
    /// message and its line are slow to find.
    fn warn<S: AsRef<str>>(&mut self, place: &Spot, message: impl FnOnce() -> S) {
        if self.warnings.len() < MAX_WARNINGS && self.warned.insert((place.path().into(), place.offset)) {
            self.warnings.push(place.describe(message().as_ref()));
        }
    }

    fn does_not_honour(&mut self, key: impl Into<String>) {
        self.unhonoured.insert(key.into());
    }

    fn take_unhonoured(&mut self) -> Vec<String> {
        std::mem::take(&mut self.unhonoured).into_iter().collect()
    }

    /// The name that `node` is, if the top-level `section` has it.
    fn reference(&self, section: &str, node: &Node) -> Result<String> {
        self.declared(section, node, text(node)?)
    }

    /// `name`, which `node` mentions, if the top-level `section` has it.
    fn declared(&self, section: &str, node: &Node, name: &str) -> Result<String> {
        let declared = self.root.get(section);
        if declared.is_some_and(|declared| declared.get(name).is_some()) {
            return Ok(name.into());
        }
        let entries = declared.map(entries).transpose()?.unwrap_or_default();
        let names: Vec<_> = entries.into_iter().map(|(name, _)| name).collect();
        let hint = match likely_name(name, &names) {
            Some(likely) => format!("did you mean `{likely}`?"),
            None => format!("add it under the top-level `{section}`"),
        };
        let shown = if node.place.file_has(name) { format!("`{name}`") } else { "the name here".into() };
        Err(node.key_place.error(format!("{shown} is not among the project's {section}")).or_hint(hint))
    }
}
