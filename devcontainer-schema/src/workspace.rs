//! Where the project appears in the container.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use crate::mount::join_options;
use crate::variables::basename;
use crate::{Mount, MountKind, Variables};

/// The reference CLI's `workspace` object.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Workspace {
    pub workspace_folder: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace_mount: Option<String>,
}

/// What `workspaceFolder` and `workspaceMount` are where the file does not say.
#[derive(Default)]
pub(crate) struct Defaults {
    pub folder: String,
    pub mount: Option<Mount>,
}

impl Defaults {
    pub fn for_compose() -> Self {
        Self { folder: "/".to_owned(), mount: None }
    }

    /// The git root, or else the folder, is mounted under `/workspaces`.
    pub fn for_container(variables: &Variables<'_>) -> Self {
        let folder = variables.local_workspace_folder;
        let in_git =
            variables.git_root.and_then(|root| Some((root, Path::new(folder).strip_prefix(root).ok()?)));
        let (root, below) = in_git.unwrap_or((folder, Path::new("")));
        let target = join("/workspaces", basename(root));
        Self {
            folder: join(&target, &below.to_string_lossy()),
            mount: Some(Mount {
                kind: MountKind::Bind,
                source: Some(root.to_owned()),
                target,
                ..Mount::default()
            }),
        }
    }

    /// These defaults, under what the substituted `configuration` says.
    pub fn describe(&self, configuration: &Value) -> Workspace {
        let given = |key| configuration[key].as_str().map(str::to_owned);
        let default_mount = || {
            let Mount { source, target, .. } = self.mount.as_ref()?;
            let source = source.as_ref()?;
            Some(join_options(&[
                "type=bind".to_owned(),
                format!("source={source}"),
                format!("target={target}"),
            ]))
        };
        Workspace {
            workspace_folder: given("workspaceFolder").unwrap_or_else(|| self.folder.clone()),
            workspace_mount: given("workspaceMount").or_else(default_mount),
        }
    }
}

fn join(parent: &str, child: &str) -> String {
    if child.is_empty() { parent.to_owned() } else { format!("{parent}/{child}") }
}
