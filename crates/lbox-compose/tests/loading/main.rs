//! From files in memory to the merged tree.

mod dotenv;
mod files;
mod merging;
mod properties;
mod sizes;
mod variables;
mod yaml;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lbox_base::Result;
use lbox_compose::{Node, Reader, Value, load_tree};
use serde_json::Value as Json;

/// Paths start from `/p`.
#[derive(Default)]
struct Host {
    files: Vec<(PathBuf, String)>,
    variables: Vec<(String, String)>,
    /// The variables and the files that were asked for.
    asked: RefCell<BTreeSet<String>>,
}

impl Host {
    /// With `text` as `compose.yml`.
    fn new(text: &str) -> Self {
        Self::default().with("compose.yml", text)
    }

    fn with(mut self, path: &str, text: &str) -> Self {
        self.files.push((Path::new("/p").join(path), text.into()));
        self
    }

    fn set(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    fn load_all(&self, files: &[&str]) -> Result<Json> {
        let files: Vec<_> = files.iter().map(|file| Path::new("/p").join(file)).collect();
        load_tree(&files, self).map(|(root, _)| to_json(&root))
    }

    fn load(&self) -> Json {
        self.load_all(&["compose.yml"]).expect("it loads")
    }

    fn error(&self) -> String {
        let report = self.load_all(&["compose.yml"]).expect_err("it is refused");
        format!("{}\n{}", report.message, report.hint.unwrap_or_default())
    }
}

impl Reader for Host {
    fn file(&self, path: &Path) -> Result<Option<String>> {
        self.asked.borrow_mut().insert(path.display().to_string());
        Ok(self.files.iter().find(|(known, _)| known == path).map(|(_, text)| text.clone()))
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.asked.borrow_mut().insert(name.into());
        self.variables.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone())
    }
}

/// Numbers become text.
fn to_json(node: &Node) -> Json {
    match &node.value {
        Value::Null => Json::Null,
        Value::Bool(yes) => (*yes).into(),
        Value::Number(text) | Value::Text(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(map) => map.iter().map(|(key, value)| (key.clone(), to_json(value))).collect(),
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
