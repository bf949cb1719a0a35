//! `include`: other projects, each with its own folder and `.env`, whose parts become this one's.

use std::path::{Path, PathBuf};

use lbox_base::Result;

use super::merge::merge;
use super::paths::folder_of;
use super::{Environment, Loader, MAX_CHAIN, only_keys};
use crate::{Node, Value};

const SECTIONS: [&str; 6] = ["services", "networks", "volumes", "secrets", "configs", "models"];

impl Loader<'_> {
    /// Lays `document` over what it includes. `chain` has the files that led to it.
    pub(super) fn include(
        &self,
        mut document: Node,
        folder: &Path,
        environment: &Environment,
        chain: &[&Path],
    ) -> Result<Node> {
        let Some(include) = document.take("include").filter(|include| !include.is_null()) else {
            return Ok(document);
        };
        let Value::List(entries) = &include.value else {
            return Err(include.error(format!("`include` must be a list, not {}", include.kind())));
        };
        let chain = [chain, &[include.place.path()]].concat();
        for entry in entries {
            let mut included = self.included(entry, folder, environment, &chain)?;
            if let Value::Map(sections) = &mut included.value {
                sections.retain(|key, _| SECTIONS.contains(&key.as_str()));
            }
            included.place = document.place.clone();
            merge(&mut included, document, &[])?;
            document = included;
        }
        Ok(document)
    }

    fn included(&self, entry: &Node, folder: &Path, outer: &Environment, chain: &[&Path]) -> Result<Node> {
        only_keys(entry, "include", &["path", "project_directory", "env_file"])?;
        let base = self.base(folder);
        let mut own_folder = entry.get("project_directory").map(|node| base.path(node)).transpose()?;
        let mut documents = Vec::new();
        for named in one_or_more(entry.get("path").unwrap_or(entry)) {
            if named.scalar().is_some_and(|path| path.contains("://") || path.starts_with("git@")) {
                return Err(named
                    .error("lbox includes only local files")
                    .or_hint("copy it into the project"));
            }
            let path = base.path(named)?;
            check_chain(chain, &path, named)?;
            documents.extend(self.named_documents(&path, named)?);
            own_folder.get_or_insert_with(|| folder_of(&path).into());
        }
        let own_folder = own_folder.unwrap_or_else(|| folder.into());
        let env_files = match entry.get("env_file") {
            Some(named) => self.env_files(named, folder)?,
            None => self.dotenv(&own_folder)?.into_iter().collect(),
        };
        let environment = self.with_env_files(outer, env_files)?;
        self.budget.spend(environment.size(), &entry.place)?;
        let mut project = self.project(documents, &own_folder, &environment, chain, &entry.place)?;
        for service in project.get_mut("services").map(Node::children_mut).unwrap_or_default() {
            if let Some(variables) = service.get_mut("environment") {
                self.fill_names(variables, &environment)?;
            }
        }
        for section in ["secrets", "configs"] {
            for source in project.get_mut(section).map(Node::children_mut).unwrap_or_default() {
                self.fill_source(source, &environment)?;
            }
        }
        Ok(project)
    }

    /// The value of a name in an included project's env files, which nothing knows of later.
    fn included_value(&self, name: &str, environment: &Environment, user: &Node) -> Result<Option<String>> {
        let value = environment.in_files(name).and_then(|_| environment.get(name, self.reader));
        self.budget.spend(value.as_ref().map_or(0, String::len), &user.place)?;
        Ok(value)
    }

    /// Turns a secret's or config's `environment` into its `content`.
    fn fill_source(&self, source: &mut Node, environment: &Environment) -> Result<()> {
        let Value::Map(keys) = &mut source.value else { return Ok(()) };
        let Some(named) = keys.get("environment") else { return Ok(()) };
        if let Some(value) = self.included_value(named.scalar().unwrap_or_default(), environment, named)? {
            keys.insert("content".into(), named.with(Value::Text(value)));
            keys.shift_remove("environment");
        }
        Ok(())
    }

    /// Gives a value to the names that stand alone in a service's `environment`.
    fn fill_names(&self, variables: &mut Node, environment: &Environment) -> Result<()> {
        let fill = |node: &mut Node, name: &str, prefix: &str| {
            if let Some(value) = self.included_value(name, environment, node)? {
                node.value = Value::Text(format!("{prefix}{value}"));
            }
            Ok(())
        };
        match &mut variables.value {
            Value::Map(map) => map
                .iter_mut()
                .filter(|(_, node)| node.is_null())
                .try_for_each(|(name, node)| fill(node, name, "")),
            Value::List(items) => items.iter_mut().try_for_each(|item| {
                let name = item.scalar().unwrap_or_default().to_owned();
                fill(item, &name, &format!("{name}="))
            }),
            _ => Ok(()),
        }
    }

    fn env_files(&self, named: &Node, folder: &Path) -> Result<Vec<(PathBuf, String)>> {
        let read = |named| {
            let path = self.base(folder).path(named)?;
            self.named_file(&path, named).map(|text| (path, text))
        };
        // The way to say that not even `.env` is wanted.
        one_or_more(named).iter().filter(|named| named.scalar() != Some("/dev/null")).map(read).collect()
    }
}

fn one_or_more(node: &Node) -> &[Node] {
    match &node.value {
        Value::List(items) => items,
        _ => std::slice::from_ref(node),
    }
}

fn check_chain(chain: &[&Path], next: &Path, place: &Node) -> Result<()> {
    if let Some(start) = chain.iter().position(|path| *path == next) {
        let cycle: Vec<_> = chain[start..].iter().chain([&next]).map(|path| path.to_string_lossy()).collect();
        let problem = format!("files include each other: {}", cycle.join(" -> "));
        return Err(place.error(problem).or_hint("remove one `include`"));
    }
    if chain.len() > MAX_CHAIN {
        return Err(place.error(format!("more than {MAX_CHAIN} files include one another")));
    }
    Ok(())
}
