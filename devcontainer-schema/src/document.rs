//! A file or a label: checked when parsed, and resolved once its variables are known.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use crate::{Config, Error, Metadata, Variables, Warning};

/// A `devcontainer.json` whose syntax and types are right.
#[derive(Debug, Clone)]
pub struct Document {}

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

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Workspace {
    pub workspace_folder: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace_mount: Option<String>,
}

impl Document {
    pub fn parse(_path: impl AsRef<Path>, _text: &str) -> Result<Self, Error> {
        unimplemented!()
    }
    pub fn path(&self) -> &Path {
        unimplemented!()
    }
    pub fn warnings(&self) -> &[Warning] {
        unimplemented!()
    }
    pub fn resolve(&self, _variables: &Variables<'_>) -> Result<Resolved, Error> {
        unimplemented!()
    }
}

/// The value of an image's `devcontainer.metadata` label.
#[derive(Debug, Clone)]
pub struct Label {}

impl Label {
    pub const KEY: &str = "devcontainer.metadata";
    pub fn parse(_image: &str, _text: &str) -> Result<Self, Error> {
        unimplemented!()
    }
    pub fn warnings(&self) -> &[Warning] {
        unimplemented!()
    }
    /// `workspace_folder` is the file's [`Config::workspace_folder`].
    pub fn resolve(
        &self,
        _variables: &Variables<'_>,
        _workspace_folder: &str,
    ) -> Result<Vec<Metadata>, Error> {
        unimplemented!()
    }
}
