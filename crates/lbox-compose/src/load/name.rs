//! What `${COMPOSE_PROJECT_NAME}` stands for: the name that the reference CLI would give the project.

use std::path::Path;

use lbox_base::Result;

use super::{Environment, Loader};
use crate::{Node, Reader};

pub const PROJECT_NAME: &str = "COMPOSE_PROJECT_NAME";

/// The name that the host gives, or the `.env` of the working folder. It wins over the project's own.
///
/// That `.env` is usually the application's, with its secrets and a syntax of its own. So it is read only
/// when the name is used, for this one line, and a fault in it does not count.
pub fn from_outside(reader: &dyn Reader) -> Option<String> {
    reader.variable(PROJECT_NAME).and_then(|name| normal(&name)).or_else(|| {
        let text = reader.file(&Path::new(&reader.variable("PWD")?).join(".env")).ok()??;
        text.lines().find_map(|line| normal(line.strip_prefix(PROJECT_NAME)?.strip_prefix('=')?))
    })
}

impl Loader<'_> {
    /// From the project's `.env`, else from the last `name`, else from its folder.
    pub(super) fn own_name(
        &self,
        documents: &[Node],
        folder: &Path,
        environment: &Environment,
    ) -> Result<String> {
        let mut written = documents.iter().rev().find_map(|document| document.get("name")).cloned();
        if let Some(written) = &mut written {
            self.interpolate(written, environment)?;
        }
        let given = [environment.in_files(PROJECT_NAME), written.as_ref().and_then(Node::scalar)];
        Ok(given.into_iter().flatten().find_map(normal).or_else(|| of_folder(folder)).unwrap_or_default())
    }
}

fn of_folder(folder: &Path) -> Option<String> {
    let name = |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    match folder.parent() {
        Some(workspace) if folder.ends_with(".devcontainer") => normal(&(name(workspace) + "_devcontainer")),
        _ => normal(&name(folder)),
    }
}

fn normal(name: &str) -> Option<String> {
    let mut name = name.to_ascii_lowercase();
    name.retain(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    (!name.is_empty()).then_some(name)
}
