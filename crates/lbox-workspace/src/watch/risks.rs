//! Which paths the host would run, for changes that have not reached the workspace yet.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lbox_base::{Context, Result};

use super::tree::Tree;
use super::{Order, git, rules};

#[derive(Debug)]
pub struct Risks {
    tree: Tree,
    configured: Vec<(PathBuf, &'static str)>,
}

impl Risks {
    /// Reads the git configuration of the workspace and of the user with this `home`.
    pub fn of(workspace: &Path, home: &Path) -> Result<Self> {
        let tree = Tree::open(workspace).with_context(|| format!("cannot open {}", workspace.display()))?;
        let git_configs = lbox_git::Sources::from_env(home).0;
        let order = Order {
            workspace: workspace.into(),
            git_configs,
            home: home.into(),
            since: SystemTime::now(),
            is_hurried: false,
        };
        Ok(Self { configured: git::configured(&tree, &order), tree })
    }

    /// Why the host may run a file or link at `path` without being told to.
    pub fn why(&self, path: &Path, is_link: bool) -> Option<&'static str> {
        let leads_here = |(place, _): &&(PathBuf, _)| path.starts_with(place) || place.starts_with(path);
        let hides_rules = is_link && rules::leads_to_rule(path);
        rules::host_runs(path)
            .or_else(|| git::obeys(&self.tree, path))
            .or_else(|| self.configured.iter().find(leads_here).map(|(_, why)| *why))
            .or(hides_rules.then_some("host programs follow this link to their settings"))
    }
}
