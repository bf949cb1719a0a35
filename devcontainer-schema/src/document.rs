//! A file or a label: checked when parsed, and resolved once its variables are known.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::error::Warnings;
use crate::jsonc::{self, Node};
use crate::read::{self, Field, Reader};
use crate::source::Source;
use crate::variables::Substitution;
use crate::workspace::Defaults;
use crate::{Config, Error, Metadata, Variables, Warning, Workspace, legacy};

/// A `devcontainer.json` whose syntax and types are right.
#[derive(Debug, Clone)]
pub struct Document(Tree);

/// A file with its variables substituted. Serializes as `configuration` and `workspace`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Resolved {
    /// As the reference CLI prints it, so `${devcontainerId}` and `${containerEnv:...}` stay as written.
    pub configuration: Value,
    /// As the reference CLI prints it. To act on, use `config`.
    pub workspace: Workspace,
    #[serde(skip)]
    pub config: Config,
}

impl Document {
    /// Checks all that can be checked without the variables' values. `path` is only for messages.
    pub fn parse(path: impl AsRef<Path>, text: &str) -> Result<Self, Error> {
        let source = Source::new(path.as_ref(), text)?;
        Tree::check(source, legacy::fold, |root| read::config(root, &Defaults::default())).map(Self)
    }

    pub fn path(&self) -> &Path {
        &self.0.source.path
    }

    /// In the order of the file.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    /// What the file adds to an image's label. Variables stay as written, so no host value is in it.
    pub fn label_entry(&self) -> Result<Map<String, Value>, Error> {
        self.0.read(Substitution::default(), read::label_entry_of_file)
    }

    /// Substitutes the variables. Fails where a value makes a mount, port, size or choice invalid.
    pub fn resolve(&self, variables: &Variables<'_>) -> Result<Resolved, Error> {
        let tree = &self.0;
        let known = Substitution::new(variables);
        let defaults = tree.read(known.clone(), |root| read::defaults(root, variables))?;
        let with_folder = |substitution: &Substitution<'_>| {
            tree.read(substitution.clone(), |root| read::workspace_folder(&root.object()?, &defaults))
        };

        let folder = with_folder(&known)?;
        let config =
            tree.read(known.clone().in_container_folder(&folder), |root| read::config(root, &defaults))?;

        let printed = known.without_id();
        let printed_folder = with_folder(&printed)?;
        let configuration = tree.read(printed.in_container_folder(&printed_folder), |root| root.json())?;
        Ok(Resolved { workspace: defaults.describe(&configuration), configuration, config })
    }
}

/// The value of an image's `devcontainer.metadata` label: an array of entries, or a single one.
#[derive(Debug, Clone)]
pub struct Label(Tree);

impl Label {
    pub const KEY: &str = "devcontainer.metadata";

    /// Properties that the specification does not allow in a label are left out, with a warning.
    /// `image` is only for messages.
    pub fn parse(image: &str, text: &str) -> Result<Self, Error> {
        // An empty value is how a Dockerfile clears a label that it inherited.
        let text = if text.is_empty() { "[]" } else { text };
        let source = Source::new(Path::new(&format!("{image} (label {})", Self::KEY)), text)?;
        Tree::check(source, |_| (), read::label).map(Self)
    }

    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    /// The entries with their variables as written, for the label of an image that is built on this one.
    pub fn entries(&self) -> Result<Vec<Map<String, Value>>, Error> {
        self.0.read(Substitution::default(), read::label_entries)
    }

    /// The entries, weakest first. `workspace_folder` is the file's [`Config::workspace_folder`].
    pub fn resolve(&self, variables: &Variables<'_>, workspace_folder: &str) -> Result<Vec<Metadata>, Error> {
        self.0.read(Substitution::new(variables).in_container_folder(workspace_folder), read::label)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Tree {
    source: Source,
    root: Node,
    warnings: Vec<Warning>,
}

impl Tree {
    /// Parses, and then reads once with no variables, for the errors and warnings alone.
    pub fn check<T>(
        source: Source,
        prepare: impl FnOnce(&mut Node),
        read: impl FnOnce(&Field<'_>) -> Result<T, Error>,
    ) -> Result<Self, Error> {
        let warnings = Warnings::default();
        let mut root = jsonc::parse(&source, &warnings)?;
        prepare(&mut root);
        let reader =
            Reader { source: &source, substitution: Substitution::default(), warnings: Some(&warnings) };
        read(&Field::root(&reader, &root))?;
        Ok(Self { source, root, warnings: warnings.into_sorted() })
    }

    pub fn read<T>(
        &self,
        substitution: Substitution<'_>,
        read: impl FnOnce(&Field<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        read(&Field::root(&Reader { source: &self.source, substitution, warnings: None }, &self.root))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_file_fits_into_a_label() {
        let [open, close] = ["[", "]"].map(|bracket| bracket.repeat(crate::MAX_DEPTH - 2));
        let file = format!(r#"{{"image": "a", "customizations": {{"a": {open}{close}}}}}"#);
        let entry = Document::parse("file", &file).unwrap().label_entry().unwrap();
        assert!(Label::parse("image", &serde_json::json!([entry]).to_string()).is_ok());
    }
}
