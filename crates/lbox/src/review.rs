//! What `diff`, `apply` and `discard` share: a box's layer, and the paths in it that the user named.

use std::path::{Component, Path, PathBuf};

use lbox_base::text::one_line;
use lbox_base::{Report, Result};
use lbox_supervisor::boxes::{BoxDir, Record};
use lbox_workspace::review::{Change, Mode, Review};
use lbox_workspace::watch::Risks;

use crate::context::Context;

/// A box keeps its layer after it has left review mode.
pub fn of(dir: &BoxDir, record: &Record) -> Result<Review> {
    Review::open(&dir.review())?.ok_or_else(|| {
        Report::new(format!(
            "the box {} is not in review mode, so it writes straight to the workspace",
            record.name
        ))
        .or_hint("`lbox up --review` holds its changes back from now on")
    })
}

/// Makes paths relative to the workspace. They need not exist on the host, and no link is followed.
pub fn paths(context: &Context, review: &Review, typed: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let within = |typed: &PathBuf| {
        let mut path = PathBuf::new();
        for step in context.here.join(typed).components() {
            match step {
                Component::ParentDir => drop(path.pop()),
                _ => path.push(step),
            }
        }
        let below = path.strip_prefix(&review.workspace).ok().filter(|_| !typed.as_os_str().is_empty());
        below.map(Into::into).ok_or_else(|| {
            Report::new(format!("{typed:?} is not in the workspace"))
                .or_hint(format!("name a path in {}", review.workspace.display()))
        })
    };
    typed.iter().map(within).collect()
}

/// Why the host may run the box's version without being told to.
pub fn risk(risks: &Risks, change: &Change) -> Option<&'static str> {
    risks.why(&change.path, change.new?.mode == Mode::Symlink)
}

/// No paths at all stand for everything.
pub fn is_chosen(path: &Path, chosen: &[PathBuf]) -> bool {
    chosen.is_empty() || chosen.iter().any(|chosen| path.starts_with(chosen))
}

/// As in `1 file` and `2 files`.
pub fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[impl AsRef<Path>]) -> String {
    const MAX_NAMED: usize = 5;
    let named = names.iter().take(MAX_NAMED).map(|name| one_line(&name.as_ref().to_string_lossy()));
    let more = if names.len() > MAX_NAMED {
        format!(" and {} more", names.len() - MAX_NAMED)
    } else {
        String::new()
    };
    named.collect::<Vec<_>>().join(", ") + &more
}
