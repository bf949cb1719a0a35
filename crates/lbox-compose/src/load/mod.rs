//! From files to one merged tree.
//!
//! Each document goes through these steps in turn: variables are filled in, paths made absolute,
//! `include` and `extends` spelt out, and the result is laid over the documents before it.

mod budget;
mod dotenv;
mod extends;
mod include;
mod merge;
mod name;
mod paths;
mod template;
mod unique;
mod variables;
mod yaml;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use devcontainer_schema::MAX_WARNINGS;
pub use dotenv::parse_env;
use lbox_base::{Report, Result};

use self::budget::Budget;
pub use self::paths::clean;
use self::paths::{Base, folder_of};
use self::variables::Environment;
use crate::{Map, Model, Node, Reader, Spot, Value};

/// How long a chain of `extends` or of `include` may be.
const MAX_CHAIN: usize = 32;

/// The project that the files describe, a later one laid over an earlier one. Their paths are absolute.
///
/// Relative paths in all of them start from the first one's folder, and `.env` is looked for there.
pub fn load(files: &[PathBuf], reader: &dyn Reader) -> Result<Model> {
    let (root, warnings) = load_tree(files, reader)?;
    let mut model = Model::read(&root)?;
    model.warnings.splice(0..0, warnings);
    Ok(model)
}

/// The merged tree that [`load`] makes its model from, and the warnings so far.
pub fn load_tree(files: &[PathBuf], reader: &dyn Reader) -> Result<(Node, Vec<String>)> {
    let files: Vec<_> = files.iter().map(|file| clean(file)).collect();
    let first = files.first().ok_or_else(|| Report::new("no Compose file is named"))?;
    let loader = Loader { reader, budget: Budget::default(), unset: RefCell::default() };
    let mut documents = Vec::new();
    for path in &files {
        let text = reader.file(path)?.ok_or_else(|| {
            Report::new(format!("there is no Compose file {}", path.display()))
                .or_hint("check `dockerComposeFile`, whose paths start from the folder of devcontainer.json")
        })?;
        documents.extend(yaml::documents(path, &text, &loader.budget)?);
    }
    let start = Spot::start(first, "");
    if documents.is_empty() {
        return Err(start.error("the Compose file is empty").or_hint("describe a service under `services:`"));
    }
    let folder = folder_of(first);
    let mut environment = loader.with_env_files(&Environment::default(), loader.dotenv(folder)?)?;
    environment.project_name = Some(loader.own_name(&documents, folder, &environment)?);
    let root = loader.project(documents, folder, &environment, &[], &start)?;
    Ok((root, loader.warnings()))
}

struct Loader<'a> {
    reader: &'a dyn Reader,
    budget: Budget,
    /// The variables that had no value, each with its first use.
    unset: RefCell<BTreeMap<String, Spot>>,
}

impl Loader<'_> {
    /// Merges the documents of one project. `chain` has the files that include it.
    fn project(
        &self,
        documents: Vec<Node>,
        folder: &Path,
        environment: &Environment,
        chain: &[&Path],
        start: &Spot,
    ) -> Result<Node> {
        let mut root = Node::new(Value::Map(Map::new()), start.clone());
        for mut document in documents {
            self.prepare(&mut document, folder, environment)?;
            let mut document = self.include(document, folder, environment, chain)?;
            self.extend(&mut document, folder, environment)?;
            merge::merge(&mut root, document, &[])?;
            merge::settle(&mut root);
        }
        for service in root.get_mut("services").map(Node::children_mut).unwrap_or_default() {
            paths::default_context(service, self.base(folder))?;
            unique::drop_repeats(service);
        }
        Ok(root)
    }

    fn prepare(&self, document: &mut Node, folder: &Path, environment: &Environment) -> Result<()> {
        // They hold anchors, which are spelt out by now. One that nothing uses asks for no variable.
        if let Value::Map(sections) = &mut document.value {
            sections.retain(|key, _| !key.starts_with("x-"));
        }
        self.interpolate(document, environment)?;
        self.base(folder).resolve_all(document)
    }

    fn base<'a>(&'a self, folder: &'a Path) -> Base<'a> {
        Base { folder, reader: self.reader, budget: &self.budget }
    }

    fn dotenv(&self, folder: &Path) -> Result<Option<(PathBuf, String)>> {
        let path = folder.join(".env");
        Ok(self.reader.file(&path)?.map(|text| (path, text)))
    }

    /// The file that the value `named` leads to. The error has no `path`, which may hold a variable's value.
    fn named_file(&self, path: &Path, named: &Node) -> Result<String> {
        self.reader.file(path)?.ok_or_else(|| {
            named.error("there is no such file").or_hint(
                "a relative path starts beside the first Compose file, or an included or extended one",
            )
        })
    }

    fn named_documents(&self, path: &Path, named: &Node) -> Result<Vec<Node>> {
        yaml::documents(path, &self.named_file(path, named)?, &self.budget)
    }

    fn warnings(self) -> Vec<String> {
        let unset = self.unset.into_inner().into_iter().take(MAX_WARNINGS);
        unset
            .map(|(name, place)| place.describe(&format!("{name} has no value, so it is empty here")))
            .collect()
    }
}

/// Refuses other keys in a map that the loader uses up, and the model never sees.
fn only_keys(node: &Node, owner: &str, known: &[&str]) -> Result<()> {
    let Value::Map(map) = &node.value else { return Ok(()) };
    match map.iter().find(|(key, _)| !known.contains(&key.as_str()) && !key.starts_with("x-")) {
        Some((_, value)) => Err(value
            .key_place
            .error(format!("`{owner}` has no such key"))
            .or_hint(format!("it takes `{}`", known.join("`, `")))),
        None => Ok(()),
    }
}
