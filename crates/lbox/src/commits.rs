//! What the user is told of a box's commits in review mode.

use lbox_base::Result;
use lbox_base::text::one_line;
use lbox_supervisor::boxes::{BoxDir, Record};
use lbox_workspace::review::Review;
use lbox_workspace::review::commits::{Commits, Imported};

use crate::context::Context;
use crate::output;

/// Not in U0, where the host's git does not work.
pub fn open(context: &Context, review: &Review) -> Result<Commits> {
    Commits::open(&review.upper(), &review.workspace, &context.reach().search_path(&["git"]))
}

/// The box's branches with commits that the host lacks, as a phrase.
pub fn pending(commits: &Commits) -> Result<Option<String>> {
    let names: Vec<_> = commits.pending()?.iter().map(|tip| one_line(&tip.name)).collect();
    Ok((!names.is_empty()).then(|| format!("new commits on {}", names.join(", "))))
}

pub fn import(context: &Context, (dir, record): (&BoxDir, &Record), review: &Review) -> Result<()> {
    open(context, review)?.import(
        dir.label().unwrap_or(&record.name),
        |Imported { tip, branch, count }| {
            let (noun, from) = (if count == 1 { "commit" } else { "commits" }, one_line(&tip.name));
            output::step(format!("Put {count} {noun} from the box's {from} on the branch {branch}"));
        },
    )?;
    Ok(())
}
