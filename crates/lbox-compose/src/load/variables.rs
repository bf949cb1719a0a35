//! A project's variables, and filling them into a tree.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lbox_base::Result;

use super::name::{self, PROJECT_NAME};
use super::template::Expander;
use super::{Loader, dotenv};
use crate::{Node, Reader, Spot, Value};

/// The host's variables win over those of `.env`, and those over an included project's own.
#[derive(Default)]
pub struct Environment {
    pub project_name: Option<String>,
    from_files: BTreeMap<String, String>,
}

impl Environment {
    pub fn get(&self, name: &str, reader: &dyn Reader) -> Option<String> {
        match &self.project_name {
            Some(own) if name == PROJECT_NAME => name::from_outside(reader).or_else(|| Some(own.clone())),
            _ => reader.variable(name).or_else(|| self.from_files.get(name).cloned()),
        }
    }

    pub fn in_files(&self, name: &str) -> Option<&str> {
        self.from_files.get(name).map(String::as_str)
    }

    pub fn size(&self) -> usize {
        self.from_files.iter().map(|(name, value)| name.len() + value.len()).sum()
    }
}

impl Loader<'_> {
    /// `outer`, and what the files have beside it. A later file wins over an earlier one.
    pub(super) fn with_env_files(
        &self,
        outer: &Environment,
        files: impl IntoIterator<Item = (PathBuf, String)>,
    ) -> Result<Environment> {
        let mut from_files = BTreeMap::<String, String>::new();
        for (path, text) in files {
            self.budget.spend(text.len(), &Spot::start(&path, ""))?;
            let lookup = |name: &str| outer.get(name, self.reader).or_else(|| from_files.get(name).cloned());
            let entries = dotenv::parse(&path, &text, &lookup, &self.budget)?;
            from_files.extend(entries.into_iter().filter_map(|(name, value)| Some((name, value?))));
        }
        from_files.extend(outer.from_files.clone());
        Ok(Environment { project_name: outer.project_name.clone(), from_files })
    }

    /// Fills variables into values. Keys stay as they are.
    pub(super) fn interpolate(&self, node: &mut Node, environment: &Environment) -> Result<()> {
        let Value::Text(text) = &mut node.value else {
            return node
                .children_mut()
                .into_iter()
                .try_for_each(|child| self.interpolate(child, environment));
        };
        let lookup = |name: &str| environment.get(name, self.reader);
        let mut expander = Expander::new(&lookup, &self.budget);
        *text = expander
            .expand(text)
            .map_err(|problem| node.place.error(problem.to_string()).or_hint(problem.hint()))?;
        for name in expander.unset {
            self.unset.borrow_mut().entry(name).or_insert_with(|| node.place.clone());
        }
        Ok(())
    }
}
