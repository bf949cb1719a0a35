//! The host folders and files that a Plan mounts.

use std::collections::VecDeque;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use lbox_base::{Context, Report, Result};
use lbox_plan::Plan;
use lbox_runtime::fs::{Mount, Stage};
use lbox_runtime::ids::IdMaps;
use lbox_workspace::masks::Sentry;

use super::workspace::Workspace;
use crate::Launch;
use crate::boxes::BoxDir;

/// Detached mounts of the host's own files.
#[derive(Debug)]
pub(crate) struct Binds {
    workspace: Mount,
    /// One for each bind of the Plan that lies outside the workspace, in its order.
    others: VecDeque<Mount>,
    notices: Vec<String>,
}

impl Binds {
    pub fn open(plan: &Plan) -> Result<Self> {
        let others = outside(plan).map(Mount::bind).collect::<Result<_>>()?;
        Ok(Self { workspace: Mount::bind(&plan.workspace.root)?, others, notices: Vec::new() })
    }

    /// Shows root's files as those of its stand-in, which is the box's remote user.
    pub fn open_for_root(launch: &Launch, maps: &IdMaps) -> Result<Self> {
        let workspace = &launch.record.project.folder;
        let namespace = maps.namespace()?;
        let mut binds = Self::open(&launch.plan)?;
        let own = (launch.plan.workspace.root.as_path(), &binds.workspace);
        for (source, mount) in outside(&launch.plan).zip(&binds.others).chain([own]) {
            let mapped = mount
                .map_ids(&namespace)
                .with_context(|| format!("cannot map the owners of {}", source.display()));
            match mapped {
                Err(report) if workspace.starts_with(source) => {
                    return Err(report.or_hint(
                        "root owns this workspace, and its filesystem has no id-mapped mounts; \
                         give it to an ordinary user with `chown -R`",
                    ));
                }
                Err(report) => {
                    binds.notices.push(format!("{report}; the box sees it as any other user would"))
                }
                Ok(()) => {}
            }
        }
        if workspace.ancestors().all(lets_others_in) {
            binds.notices.push(format!(
                "the box can make setuid-root files in {0}, and other users can reach them; \
                 run `chmod go-rwx {0}`, or give the workspace to an ordinary user",
                workspace.display()
            ));
        }
        Ok(binds)
    }

    /// Gives a mount for each bind of the Plan. Whichever shows the workspace shows it protected.
    pub(super) fn protect(
        mut self,
        (launch, dir, stage): (&Launch, &BoxDir, &Stage),
        notices: &mut Vec<String>,
    ) -> Result<(VecDeque<Mount>, Option<Sentry>)> {
        notices.append(&mut self.notices);
        let workspace = Workspace::prepare(&self.workspace, (launch, dir, stage), notices)?;
        let mount = |(source, _): (&Path, bool)| {
            if source.starts_with(&launch.plan.workspace.root) {
                return workspace.part(source);
            }
            let opened =
                self.others.pop_front().ok_or_else(|| Report::new("a mount's source was not opened"))?;
            workspace.cover(source, opened)
        };
        Ok((launch.plan.binds().map(mount).collect::<Result<_>>()?, workspace.sentry))
    }
}

fn outside(plan: &Plan) -> impl Iterator<Item = &Path> {
    plan.binds().map(|(source, _)| source).filter(|source| !source.starts_with(&plan.workspace.root))
}

fn lets_others_in(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|folder| folder.uid() != 0 || folder.mode() & 0o011 != 0)
}
