//! The lifecycle commands, in the order in which they run.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lifecycle {
    /// `initializeCommand`, which runs on the host. Empty unless granted.
    pub initialize: Vec<Task>,
    /// What runs in the box, in order.
    pub steps: Vec<Step>,
    /// The editor opens once this stage is done.
    pub wait_for: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Initialize,
    OnCreate,
    UpdateContent,
    PostCreate,
    PostStart,
    PostAttach,
}

/// One lifecycle command from one source. Its tasks run in parallel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub stage: Stage,
    /// Who asked, in words: `devcontainer.json`, `the image`.
    pub source: String,
    pub tasks: Vec<Task>,
    /// Each task's words with the host's private variables by name, for the record.
    #[serde(default)]
    pub shown: Vec<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Its key, in the object form.
    pub name: Option<String>,
    /// A command in the string form is `/bin/sh -c COMMAND`.
    pub argv: Vec<String>,
}
