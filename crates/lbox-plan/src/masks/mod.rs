//! Which paths of a project are hidden from its boxes, or read-only in them.
//!
//! A *list* is a text in gitignore syntax. Lists are matched one by one, so a `!` in one lifts nothing
//! in another.

mod kept;
mod patterns;
mod seen;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use lbox_base::text::short_hash;
use lbox_base::{Dirs, Result};

pub use self::kept::{IGNORE_FILE, MaskLists};
pub use self::patterns::{Mask, Patterns};
pub use self::seen::{FileId, MaskedFile, MaskedFiles};
use crate::{Host, Project};

/// Beside the boxes, not in one: `lbox rm` and a throw-away box must lift nothing.
fn stored(dirs: &Dirs, project: &Path, kind: &str) -> PathBuf {
    let id = short_hash(project.as_os_str().as_encoded_bytes(), 32);
    dirs.data.join("masks").join(format!("{id}.{kind}.json"))
}

/// Whether a real path of the host is hidden from the project's boxes, so that lbox must not read it
/// for them.
pub(crate) fn is_hidden(real: &Path, project: &Project, host: &Host) -> Result<bool> {
    let Ok(inside) = real.strip_prefix(&project.folder) else { return Ok(false) };
    let lists = MaskLists::in_force(project, host)?;
    if lists.hidden.is_empty() {
        return Ok(false);
    }
    let patterns = Patterns::new(&lists.hidden, &[])?;
    let hides = |path: &Path, is_folder| patterns.within(path, is_folder) == Some(Mask::Hidden);
    let ids: Vec<_> = real.ancestors().filter_map(FileId::at).collect();
    let was_moved = |file: &MaskedFile| ids.contains(&file.id) && hides(file.name.as_ref(), file.is_folder);
    Ok(hides(inside, false) || MaskedFiles::of(&host.dirs, &project.folder)?.files.iter().any(was_moved))
}
