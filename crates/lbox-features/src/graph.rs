//! Follows `dependsOn` until every Feature is found.

use std::collections::BTreeMap;

use devcontainer_schema::Feature;
use lbox_base::Result;

use crate::MAX_FEATURES;
use crate::error::Error;
use crate::id::Location;
use crate::package::Package;

/// One installation. The same Feature with other options is another.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    /// As it was first written.
    pub id: String,
    /// Without the defaults.
    pub options: BTreeMap<String, String>,
    pub package: Package,
    /// Indices into [`Graph::nodes`].
    pub depends_on: Vec<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// What each id led to, so that none is looked up twice.
    pub packages: BTreeMap<String, Package>,
    /// The ids that the box's engine stands in for.
    pub engines: Vec<String>,
}

pub(crate) type Find<'a> = &'a dyn Fn(&str, Location) -> Result<Package>;

impl Graph {
    /// Adds Features, and then their dependencies, the nearest first.
    pub fn extend(&mut self, features: &[Feature], find: Find<'_>) -> Result<()> {
        let mut next = self.nodes.len();
        for feature in features {
            self.add(feature, find).map_err(|error| error.during(format!("Feature {}", feature.id)))?;
        }
        while let Some(node) = self.nodes.get(next) {
            let (parent, dependencies) = (node.id.clone(), node.package.manifest.depends_on.clone());
            for feature in dependencies {
                let step = || format!("Feature {}, which {parent} depends on", feature.id);
                let added = self.add(&feature, find).map_err(|error| error.during(step()))?;
                self.nodes[next].depends_on.extend(added);
            }
            next += 1;
        }
        Ok(())
    }

    /// Gives its index, unless there is nothing to install.
    fn add(&mut self, feature: &Feature, find: Find<'_>) -> Result<Option<usize>> {
        let Feature { id, options } = feature.clone();
        let location = Location::parse(&id)?;
        if location.is_engine() {
            self.engines.extend((!self.engines.contains(&id)).then_some(id));
            return Ok(None);
        }
        if self.nodes.len().max(self.packages.len()) > MAX_FEATURES {
            return Err(Error::TooMany.into());
        }
        let package = self.packages.get(&id).cloned().map_or_else(|| find(&id, location), Ok)?;
        self.packages.entry(id.clone()).or_insert_with(|| package.clone());
        let known =
            self.nodes.iter().position(|node| node.package.is_same(&package) && node.options == options);
        Ok(known.or_else(|| {
            self.nodes.push(Node { id, options, package, depends_on: Vec::new() });
            Some(self.nodes.len() - 1)
        }))
    }
}
