//! What the user hears, and is asked, about hidden and read-only paths.

use std::path::{Path, PathBuf};

use lbox_base::text::one_line;
use lbox_base::{Context, Dirs, Result};
use lbox_plan::{IGNORE_FILE, MaskLists, MaskedFiles, Patterns, Plan, Project};
use lbox_workspace::masks::{Finder, Stop, visible_secrets};

use crate::{output, review};

/// Drops the patterns that the project no longer has, if the user agrees. `trust` is `--trust`.
pub fn offer_removal(dirs: &Dirs, project: &Project, trust: bool) -> Result<()> {
    // A box that runs could take an addition back before its next start.
    keep_lists(dirs, project)?;
    let written = MaskLists::written(project)?;
    let loosened = MaskLists::kept(dirs, &project.folder)?.loosened_by(&written);
    if loosened.is_empty() {
        return Ok(());
    }
    let list: String = loosened.iter().map(|line| format!("\n- {line}")).collect();
    output::notice(format!("the project's patterns, which a box could have edited, are looser now:{list}"));
    if trust || (output::can_ask() && output::confirm("Accept that?")?) {
        return written.keep(dirs, &project.folder);
    }
    output::notice("the earlier patterns still hold; to drop them, answer in a terminal or add --trust");
    Ok(())
}

/// Call it before a box can edit the project's lists.
pub fn keep_lists(dirs: &Dirs, project: &Project) -> Result<()> {
    let kept = MaskLists::kept(dirs, &project.folder)?;
    let all = MaskLists::written(project)?.with(&kept);
    if kept.clone().with(&all) == kept { Ok(()) } else { all.keep(dirs, &project.folder) }
}

pub fn point_out_secrets(folder: &Path, plan: &Plan) -> Result<()> {
    let found = visible_secrets(folder, &Patterns::new(&plan.workspace.hidden, &[])?);
    if found.is_empty() {
        return Ok(());
    }
    output::notice(format!(
        "the box can read files that may hold secrets: {}; to hide them, list them in {IGNORE_FILE}",
        review::some_of(&found)
    ));
    Ok(())
}

/// The real paths in a project that these lists hide.
pub fn hidden_paths(dirs: &Dirs, folder: &Path, lists: &[String]) -> Result<Vec<PathBuf>> {
    if lists.is_empty() {
        return Ok(Vec::new());
    }
    let root = Finder::open_root(folder).with_context(|| format!("cannot open {}", folder.display()))?;
    let found = Finder::new(root, Patterns::new(lists, &[])?, &MaskedFiles::of(dirs, folder)?).all()?;
    Ok(found.iter().map(|found| folder.join(&found.path)).collect())
}

pub fn tell_of_stops(dirs: &Dirs) {
    for Stop { name, reason } in Stop::take_all(dirs) {
        output::notice(one_line(&format!(
            "the box {name} was stopped: {reason}. If that was not you, look at the path; the next start masks it again"
        )));
    }
}
