//! A YAML tree in which every value knows where it was written.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use devcontainer_schema::Place;
use indexmap::IndexMap;
use lbox_base::Report;

const MAX_HOST_NAME: usize = 253;

/// A map's entries, in the order in which they were written.
pub type Map = IndexMap<String, Node>;

#[derive(Debug, Clone)]
pub struct Node {
    pub value: Value,
    /// Where the value begins.
    pub place: Spot,
    /// Where its key begins, if it is a map's entry. Otherwise the same as `place`.
    pub key_place: Spot,
    pub(crate) tag: Option<Tag>,
}

/// A value that had a variable in it is `Text`, also where a number or a boolean is meant.
#[derive(Debug, Clone)]
pub enum Value {
    Null,
    Bool(bool),
    /// As it was written: `1.10` and `0440` lose nothing.
    Number(String),
    Text(String),
    List(Vec<Node>),
    Map(Map),
}

/// How a value treats the one that an earlier file gave, in place of merging with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tag {
    Reset,
    Override,
}

impl Node {
    pub fn new(value: Value, place: Spot) -> Self {
        Self { value, key_place: place.clone(), place, tag: None }
    }

    /// Another value at the same place.
    pub fn with(&self, value: Value) -> Self {
        Self { value, place: self.place.clone(), key_place: self.key_place.clone(), tag: None }
    }

    /// An error that shows this value's line as it was written, so with no variable's value.
    pub fn error(&self, message: impl AsRef<str>) -> Report {
        self.place.error(message)
    }

    /// For `extra_hosts`, where a name is repeated for each of its addresses.
    pub(crate) fn check_host_name(&self, name: &str) -> Result<(), Report> {
        if name.len() > MAX_HOST_NAME {
            return Err(
                self.error(format!("a host name here is longer than {MAX_HOST_NAME} bytes; shorten it"))
            );
        }
        Ok(())
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// Text, a number or a boolean, as text.
    pub fn scalar(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) | Value::Number(text) => Some(text),
            Value::Bool(yes) => Some(if *yes { "true" } else { "false" }),
            Value::Null | Value::List(_) | Value::Map(_) => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        match &self.value {
            Value::Map(map) => map.get(key),
            _ => None,
        }
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        match &mut self.value {
            Value::Map(map) => map.get_mut(key),
            _ => None,
        }
    }

    /// Takes an entry out of a map.
    pub(crate) fn take(&mut self, key: &str) -> Option<Node> {
        match &mut self.value {
            Value::Map(map) => map.shift_remove(key),
            _ => None,
        }
    }

    /// A list's items or a map's values.
    pub(crate) fn children_mut(&mut self) -> Vec<&mut Node> {
        match &mut self.value {
            Value::List(items) => items.iter_mut().collect(),
            Value::Map(map) => map.values_mut().collect(),
            _ => Vec::new(),
        }
    }

    /// For messages: "a list", "text".
    pub fn kind(&self) -> &'static str {
        match self.value {
            Value::Null => "nothing",
            Value::Bool(_) => "true or false",
            Value::Number(_) => "a number",
            Value::Text(_) => "text",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
        }
    }
}

/// An offset in a file. It is cheap to copy, and becomes a [`Place`] only for a message.
#[derive(Clone)]
pub struct Spot {
    file: Arc<(PathBuf, String)>,
    pub(crate) offset: usize,
}

impl Spot {
    /// The start of a file.
    pub fn start(path: &Path, text: &str) -> Self {
        Self { file: Arc::new((path.into(), text.into())), offset: 0 }
    }

    pub(crate) fn at(&self, offset: usize) -> Self {
        Self { file: self.file.clone(), offset }
    }

    pub fn path(&self) -> &Path {
        &self.file.0
    }

    /// Whether the file has `text` as it was written, so that quoting it gives no variable's value away.
    pub(crate) fn file_has(&self, text: &str) -> bool {
        self.file.1.contains(text)
    }

    pub fn place(&self) -> Place {
        Place::new(&self.file.0, &self.file.1, self.offset)
    }

    /// `path:line:column: message` and a snippet.
    pub fn describe(&self, message: &str) -> String {
        self.place().describe(message)
    }

    pub fn error(&self, message: impl AsRef<str>) -> Report {
        Report::new(self.describe(message.as_ref()))
    }
}

impl fmt::Debug for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.path().display(), self.offset)
    }
}
