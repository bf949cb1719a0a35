//! The configuration as `lbox config` shows it. This needs no image, and writes nothing.

use devcontainer_schema::Workspace;
use lbox_base::Result;
use lbox_base::text::one_line;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::error::Error;
use crate::planner::{is_harmless, ungranted};
use crate::{Host, Project};

/// Serializes as the reference CLI's `configuration` and `workspace` objects.
#[derive(Debug, Clone, Serialize)]
pub struct Description {
    pub configuration: Value,
    pub workspace: Workspace,
    /// Safe to print. One may span lines.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// This is for the user's own eyes, so it shows host variables without any grant.
pub fn describe(project: &Project, host: &Host) -> Result<Description> {
    let parsed = project.parse()?;
    let resolved = parsed.resolve(&|name, _| host.variable(name))?;
    let warnings = parsed.document.warnings().iter().map(ToString::to_string).collect();
    Ok(Description { configuration: resolved.configuration, workspace: resolved.workspace, warnings })
}

/// What the file adds to the label of a prebuilt image, with its variables as written.
pub fn label_entry(project: &Project) -> Result<Map<String, Value>> {
    Ok(project.parse()?.document.label_entry().map_err(Error::from)?)
}

/// The file's `name`, else the folder's. Short, and safe to print.
pub fn display_name(project: &Project, host: &Host) -> String {
    // A name ends up in logs and window titles, so it gets no variable that needs a grant.
    let variable = |name: &str, property: &str| {
        ungranted(name, property, host).filter(|_| property != "name" || is_harmless(name))
    };
    let named =
        project.parse().and_then(|parsed| parsed.resolve(&variable)).ok().and_then(|file| file.config.name);
    let name = named.filter(|name| !name.trim().is_empty()).unwrap_or_else(|| project.folder_name());
    one_line(&name.trim().chars().take(80).collect::<String>())
}
