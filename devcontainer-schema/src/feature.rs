//! A Feature's `devcontainer-feature.json`.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value};

use crate::document::Tree;
use crate::source::Source;
use crate::variables::Substitution;
use crate::{Error, Feature, legacy, read};

/// No variable is substituted in it: a Feature learns nothing of the host while it is installed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FeatureManifest {
    pub id: Option<String>,
    pub version: Option<String>,
    /// Set by publishing, in a Feature that was renamed.
    pub current_id: Option<String>,
    pub legacy_ids: Vec<String>,
    pub deprecated: bool,
    pub options: BTreeMap<String, FeatureOption>,
    /// In the file's order, since a value may use an earlier one.
    pub container_env: Vec<(String, String)>,
    pub depends_on: Vec<Feature>,
    pub installs_after: Vec<String>,
    /// What it adds to an image's label, but for the `id`.
    pub label_entry: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FeatureOption {
    pub default: Option<String>,
    /// Its `enum`. Empty allows any value.
    pub choices: Vec<String>,
}

impl FeatureManifest {
    pub const FILE_NAME: &str = "devcontainer-feature.json";

    /// `path` is only for messages.
    pub fn parse(path: impl AsRef<Path>, text: &str) -> Result<Self, Error> {
        let tree = Tree::check(Source::new(path.as_ref(), text)?, legacy::fold, read::feature)?;
        tree.read(Substitution::default(), read::feature)
    }
}
