//! The host folders and files that a Plan mounts.

use std::collections::VecDeque;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use lbox_base::{Context, Report, Result};
use lbox_plan::{MountSource, Plan};
use lbox_runtime::fs::Mount;
use lbox_runtime::ids::IdMaps;

use crate::Launch;

/// One detached mount for each bind of the Plan, in its order: the dev container's, then each sibling's.
#[derive(Debug)]
pub(crate) struct Binds {
    mounts: VecDeque<Mount>,
    pub(super) notices: Vec<String>,
}

impl Binds {
    pub fn open(plan: &Plan) -> Result<Self> {
        Ok(Self { mounts: sources(plan).map(Mount::bind).collect::<Result<_>>()?, notices: Vec::new() })
    }

    /// Shows root's files as those of its stand-in, which is the box's remote user.
    pub fn open_for_root(launch: &Launch, maps: &IdMaps) -> Result<Self> {
        let workspace = &launch.record.project.folder;
        let namespace = maps.namespace()?;
        let mut binds = Self::open(&launch.plan)?;
        for (source, mount) in sources(&launch.plan).zip(&binds.mounts) {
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

    pub(super) fn next(&mut self) -> Result<Mount> {
        self.mounts.pop_front().ok_or_else(|| Report::new("a mount's source was not opened"))
    }
}

fn sources(plan: &Plan) -> impl Iterator<Item = &Path> {
    let siblings = plan.compose.iter().flat_map(|compose| &compose.siblings);
    plan.mounts.iter().chain(siblings.flat_map(|sibling| &sibling.mounts)).filter_map(|mount| {
        match &mount.source {
            MountSource::Bind(source) => Some(source.as_path()),
            _ => None,
        }
    })
}

fn lets_others_in(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|folder| folder.uid() != 0 || folder.mode() & 0o011 != 0)
}
