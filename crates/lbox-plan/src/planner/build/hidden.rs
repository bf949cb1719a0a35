//! The workspace's files that a mount hides from the box on purpose, and that no build may copy for it.

use std::path::{Path, PathBuf};

use devcontainer_schema::{Mount, MountKind};
use lbox_base::Result;
use lbox_base::host_path::real;

use crate::box_path;
use crate::host_path::expand_home;
use crate::planner::ledger::Ledger;
use crate::planner::wishes::Wishes;

/// What lies under the user's own mounts, and under any of `/dev/null`. A project's other mounts, such as
/// a volume for `node_modules`, keep no secret: its box could take them out of the file.
pub(super) fn hidden(wishes: &Wishes<'_>, config: &Path, ledger: &Ledger<'_>) -> Result<Vec<PathBuf>> {
    let bound = |mount: &Mount| {
        let source = mount.source.as_ref().filter(|_| mount.kind == MountKind::Bind)?;
        Some(real(&wishes.project.folder.join(expand_home(source.as_ref(), &ledger.host.home))))
    };
    let target = |mount: &Mount| box_path::target(&mount.target).ok().map(PathBuf::from);
    let place = |mount: &Mount| bound(mount).zip(target(mount));
    // With Compose, the workspace is whichever of the service's mounts shows the project.
    let composed = wishes.options.mounts.iter().filter(|_| wishes.stack.is_some()).filter_map(place);
    let mut composed = composed.filter(|(source, _)| wishes.project.folder.starts_with(source));
    let workspace = wishes.workspace_mount.as_ref().and_then(place).or_else(|| composed.next());
    let Some((on_host, in_box)) = workspace else { return Ok(Vec::new()) };

    let team = wishes.merged.mounts.iter().map(|mount| &mount.value).chain(&wishes.options.mounts);
    let blanks = team.filter(|mount| bound(mount).is_some_and(|source| source == Path::new("/dev/null")));
    let covered_by = |mount: &Mount| {
        let path = real(&on_host.join(target(mount)?.strip_prefix(&in_box).ok()?));
        // A path that is bound on itself is still seen, and the configuration's folder is meant for builds.
        (bound(mount).as_ref() != Some(&path) && !config.starts_with(&path)).then_some(path)
    };
    Ok(blanks.chain(&wishes.personal_mounts(ledger)?).filter_map(covered_by).collect())
}
