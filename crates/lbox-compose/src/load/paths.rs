//! Makes the host paths in a tree absolute, while it is still known which folder they start from.

use std::path::{Component, Path, PathBuf};

use lbox_base::Result;

use super::budget::Budget;
use crate::{Map, Node, Reader, Value};

/// The folder that relative paths start from.
#[derive(Clone, Copy)]
pub struct Base<'a> {
    pub folder: &'a Path,
    pub reader: &'a dyn Reader,
    pub budget: &'a Budget,
}

impl Base<'_> {
    /// The path that `node` names.
    pub fn path(&self, node: &Node) -> Result<PathBuf> {
        match node.scalar() {
            Some(text) if !text.is_empty() => self.absolute(text, node),
            Some(_) => Err(node.error("this path is empty")),
            None => Err(node.error(format!("this must be a path, not {}", node.kind()))),
        }
    }

    /// Values of the wrong kind are left for the model to report.
    pub fn resolve_all(&self, root: &mut Node) -> Result<()> {
        for service in children(root, "services") {
            self.service(service)?;
        }
        for section in ["secrets", "configs"] {
            children(root, section)
                .into_iter()
                .try_for_each(|source| self.resolve(source.get_mut("file")))?;
        }
        for options in
            children(root, "volumes").into_iter().filter_map(|volume| volume.get_mut("driver_opts"))
        {
            let flags = options.get("o").and_then(Node::scalar).unwrap_or_default();
            if flags.split(',').any(|flag| matches!(flag.trim(), "bind" | "rbind")) {
                self.resolve(options.get_mut("device"))?;
            }
        }
        Ok(())
    }

    fn service(&self, service: &mut Node) -> Result<()> {
        if let Some(build) = service.get_mut("build") {
            self.build(build)?;
        }
        for key in ["env_file", "label_file"] {
            self.resolve(service.get_mut(key))?;
            for file in children(service, key) {
                self.resolve(file.get_mut("path"))?;
                self.resolve(Some(file))?;
            }
        }
        children(service, "volumes").into_iter().try_for_each(|mount| self.mount(mount))
    }

    fn build(&self, build: &mut Node) -> Result<()> {
        self.context(build)?;
        if let Some(context) = build.get_mut("context") {
            self.context(context)?;
        }
        match build.get_mut("additional_contexts").map(|contexts| &mut contexts.value) {
            Some(Value::Map(contexts)) => contexts.values_mut().try_for_each(|context| self.context(context)),
            Some(Value::List(pairs)) => pairs.iter_mut().try_for_each(|pair| self.named_context(pair)),
            _ => Ok(()),
        }
    }

    fn context(&self, context: &mut Node) -> Result<()> {
        if context.scalar().is_some_and(is_remote) { Ok(()) } else { self.resolve(Some(context)) }
    }

    fn named_context(&self, pair: &mut Node) -> Result<()> {
        if let Some((name, context)) = pair.scalar().and_then(|pair| pair.split_once('='))
            && !is_remote(context)
        {
            pair.value = Value::Text(format!("{name}={}", self.text(context, pair)?));
        }
        Ok(())
    }

    fn mount(&self, mount: &mut Node) -> Result<()> {
        if mount.get("type").and_then(Node::scalar) == Some("bind") {
            return self.resolve(mount.get_mut("source"));
        }
        let Some((source, rest)) = mount.scalar().and_then(|short| short.split_once(':')) else {
            return Ok(());
        };
        if source.starts_with(['.', '~']) {
            let source = self.text(source, mount)?;
            mount.value = if source.contains(':') {
                long_bind(source, rest, mount)
            } else {
                Value::Text(format!("{source}:{rest}"))
            };
        }
        Ok(())
    }

    fn resolve(&self, node: Option<&mut Node>) -> Result<()> {
        if let Some(node) = node
            && let Some(path) = node.scalar().filter(|path| !path.is_empty())
        {
            node.value = Value::Text(self.text(path, node)?);
        }
        Ok(())
    }

    fn text(&self, path: &str, node: &Node) -> Result<String> {
        self.budget.spend(self.folder.as_os_str().len(), &node.place)?;
        let path = self.absolute(path, node)?.into_os_string().into_string();
        path.map_err(|_| {
            node.error("this lies in a folder whose name is not UTF-8").or_hint("rename that folder")
        })
    }

    fn absolute(&self, path: &str, node: &Node) -> Result<PathBuf> {
        let Some(in_home) = path.strip_prefix('~') else { return Ok(clean(&self.folder.join(path))) };
        let home = self.reader.variable("HOME").filter(|home| home.starts_with('/')).ok_or_else(|| {
            node.error("`~` means nothing here, because HOME has no value").or_hint("write the whole path")
        })?;
        Ok(clean(Path::new(&format!("{home}/{in_home}"))))
    }
}

/// Gives a build that names no context the project's folder. Only the merged service can tell.
pub fn default_context(service: &mut Node, base: Base) -> Result<()> {
    if let Some(build) = service.get_mut("build")
        && build.get("context").is_none_or(|context| context.is_null() || context.scalar() == Some(""))
    {
        let context = build.with(Value::Text(base.text(".", build)?));
        if let Value::Map(build) = &mut build.value {
            build.insert("context".into(), context);
        }
    }
    Ok(())
}

/// Without `.` and `..`, by the text alone, as in Compose.
pub fn clean(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(clean.pop()),
            _ => clean.push(part),
        }
    }
    clean
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn children<'a>(node: &'a mut Node, key: &str) -> Vec<&'a mut Node> {
    node.get_mut(key).map(Node::children_mut).unwrap_or_default()
}

fn is_remote(context: &str) -> bool {
    context.contains("://")
        || ["service:", "git@", "github.com/"].iter().any(|start| context.starts_with(start))
}

/// The short form has no way to write a folder with a colon in its name.
fn long_bind(source: String, rest: &str, mount: &Node) -> Value {
    let (target, options) = rest.split_once(':').unwrap_or((rest, ""));
    let entry = |key: &str, value| (key.to_owned(), mount.with(value));
    Value::Map(Map::from([
        entry("type", Value::Text("bind".into())),
        entry("source", Value::Text(source)),
        entry("target", Value::Text(target.into())),
        entry("read_only", Value::Bool(options.split(',').any(|option| option == "ro"))),
        entry("bind", Value::Map(Map::from([entry("create_host_path", Value::Bool(true))]))),
    ]))
}
