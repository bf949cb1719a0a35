//! What the user is told of a box's commits in review mode.

use lbox_base::Result;
use lbox_base::text::one_line;
use lbox_supervisor::boxes::{BoxDir, Record};
use lbox_workspace::review::Review;
use lbox_workspace::review::commits::{Commits, Imported, Tip, TipKind};
use lbox_workspace::watch::Risks;

use crate::context::Context;
use crate::output;
use crate::review::{count, some_of};

/// Not in U0, where the host's git does not work.
pub fn open(context: &Context, review: &Review) -> Result<Vec<Commits>> {
    Commits::all(review, &context.reach().search_path(&["git"]))
}

/// The names of what the host lacks, in the repository and its submodules.
#[derive(Debug, Default)]
pub struct Pending {
    /// With stashes.
    pub branches: Vec<String>,
    /// With notes.
    pub tags: Vec<String>,
}

impl Pending {
    pub fn of(repositories: &[Commits]) -> Result<Self> {
        let mut pending = Self::default();
        for commits in repositories {
            for Tip { name, kind, .. } in commits.pending()? {
                let list = if kind == TipKind::Mark { &mut pending.tags } else { &mut pending.branches };
                list.push(name + &place(commits));
            }
        }
        Ok(pending)
    }

    pub fn phrase(&self) -> Option<String> {
        let parts = [("new commits on", &self.branches), ("new", &self.tags)];
        let parts = parts.iter().filter(|(_, names)| !names.is_empty());
        let parts: Vec<_> = parts.map(|(lead, names)| format!("{lead} {}", some_of(names))).collect();
        (!parts.is_empty()).then(|| parts.join(" and "))
    }
}

fn place(commits: &Commits) -> String {
    commits.submodule.as_ref().map(|name| format!(" in the submodule {}", one_line(name))).unwrap_or_default()
}

/// A repository that fails does not hold up the rest.
pub fn import(context: &Context, (dir, record): (&BoxDir, &Record), review: &Review) -> Result<()> {
    let risks = Risks::of(&review.workspace, &context.user.home)?;
    let mut outcome = Ok(());
    for commits in open(context, review)? {
        let place = place(&commits);
        let imported = commits.import(dir.label().unwrap_or(&record.name), |imported| {
            tell(&imported, &place);
            warn_of_risks(&imported, &risks);
        });
        outcome = outcome.and(
            imported.map_err(
                |report| {
                    if place.is_empty() { report } else { report.during(place.trim_start()) }
                },
            ),
        );
    }
    outcome
}

fn tell(imported: &Imported, place: &str) {
    let (from, to) = (one_line(&imported.tip.name), one_line(&imported.name));
    let lfs = match imported.lfs_objects {
        0 => String::new(),
        number => format!(", with {}", count(number, "LFS object")),
    };
    output::step(match imported.tip.kind {
        TipKind::Mark => format!("Kept the box's {from} as {to}{place}{lfs}"),
        TipKind::Branch | TipKind::Stash => {
            format!(
                "Put {} from the box's {from} on the branch {to}{place}{lfs}",
                count(imported.count, "commit")
            )
        }
    });
}

/// The box's commits can hold files that its work tree no longer shows, so nobody was asked about them.
fn warn_of_risks(imported: &Imported, risks: &Risks) {
    let risky: Vec<_> = imported.paths.iter().filter(|path| risks.why(path, true).is_some()).collect();
    if !risky.is_empty() {
        output::notice(format!(
            "{} has files that the host may run by itself: {}; read them before you check it out or merge it",
            one_line(&imported.name),
            some_of(&risky)
        ));
    }
}
