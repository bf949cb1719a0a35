//! Which of a box's changes an apply takes.

use std::path::{Path, PathBuf};

use lbox_base::text::one_line;
use lbox_base::{Report, Result};
use lbox_plan::{MaskLists, Patterns};
use lbox_supervisor::boxes::Record;
use lbox_workspace::review::apply::{HOST_CHANGED, Left};
use lbox_workspace::review::diff::{Differ, Item, Reader};
use lbox_workspace::review::{Change, Review};
use lbox_workspace::watch::Risks;

use super::Apply;
use crate::commands::diff;
use crate::context::Context;
use crate::{output, review};

pub struct Chooser<'a> {
    flags: &'a Apply,
    review: &'a Review,
    /// Relative to the workspace.
    named: Vec<PathBuf>,
    /// What the masks' patterns are relative to.
    project: &'a Path,
    masks: Patterns,
    risks: Risks,
}

impl<'a> Chooser<'a> {
    pub fn new(flags: &'a Apply, context: &Context, record: &'a Record, review: &'a Review) -> Result<Self> {
        if flags.interactive && !output::can_ask() {
            return Err(
                Report::new("--interactive needs a terminal").or_hint("name the paths to apply instead")
            );
        }
        let project = &record.project.folder;
        let lists = MaskLists::in_force(&record.project, &context.host(project)?)?;
        let named = review::paths(context, review, &flags.paths)?;
        let risks = Risks::of(&review.workspace, &context.user.home)?;
        Ok(Self {
            flags,
            review,
            named,
            project,
            risks,
            masks: Patterns::new(&lists.hidden, &lists.read_only)?,
        })
    }

    /// Gives those to apply, and those that were wanted but must stay. Belongs in U0.
    pub fn choose(&self) -> Result<(Vec<Change>, Vec<Left>)> {
        let (mut chosen, mut left) = (Vec::new(), Vec::new());
        for change in self.wanted()? {
            let risk = review::risk(&self.risks, &change).filter(|_| !self.flags.allow_host_run);
            if let Some(reason) = self.obstacle(&change) {
                left.push(Left::new(&change.path, reason));
            } else if !self.flags.interactive && risk.is_none() {
                chosen.push(change);
            } else if let Some(risk) = risk.filter(|_| self.flags.json || !output::can_ask()) {
                left.push(Left::new(&change.path, format!("{risk}; read it, then add --allow-host-run")));
            } else {
                match self.ask(&change)? {
                    Some(true) => chosen.push(change),
                    Some(false) => {}
                    None => break,
                }
            }
        }
        Ok((chosen, left))
    }

    /// All changes, once each named path is known to have some. Belongs in U0.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let changes = self.review.changes()?;
        if let Some(idle) =
            self.named.iter().find(|it| !changes.iter().any(|change| change.path.starts_with(it)))
        {
            return Err(Report::new(format!("the box has not changed ./{}", idle.display()))
                .or_hint("`lbox diff --stat` lists its changes"));
        }
        Ok(changes)
    }

    fn wanted(&self) -> Result<Vec<Change>> {
        let mut changes = self.changes()?;
        changes.retain(|change| review::is_chosen(&change.path, &self.named));
        // Naming `src` does not ask for the build output in it.
        let ignored: Vec<_> = self.named.iter().filter(|path| self.review.ignores_folder(path)).collect();
        let is_named =
            |path: &PathBuf| self.named.contains(path) || ignored.iter().any(|it| path.starts_with(it));
        let aside = changes.extract_if(.., |change| change.is_ignored && !is_named(&change.path)).count();
        if aside > 0 {
            output::notice(format!(
                "left {} aside; name one to apply it",
                review::count(aside, "ignored file")
            ));
        }
        Ok(changes)
    }

    fn obstacle(&self, change: &Change) -> Option<String> {
        let path = self.review.workspace.join(&change.path);
        match path.strip_prefix(self.project).ok().and_then(|inside| self.masks.within(inside, false)) {
            Some(mask) => Some(format!("it is {} for the box", mask.name())),
            None => (change.host_changed && !self.flags.overwrite).then(|| HOST_CHANGED.into()),
        }
    }

    /// `None` stands for no to this and all the rest.
    fn ask(&self, change: &Change) -> Result<Option<bool>> {
        let patch = Differ::new(self.review)?.patch(Item { change, renamed_from: None }, Reader::Person)?;
        output::to_stderr(&diff::for_terminal(&patch.text, output::has_color()));
        let name = one_line(&change.path.to_string_lossy());
        if let Some(risk) = review::risk(&self.risks, change) {
            output::notice(format!("the host may run {name} by itself: {risk}"));
        }
        if change.host_changed {
            output::notice(format!("this overwrites the host's own change to {name}"));
        }
        Ok(match output::ask(&format!("Apply {name}? [y]es, [N]o, [q]uit asking:"))?.as_str() {
            "y" | "yes" => Some(true),
            "q" | "quit" => None,
            _ => Some(false),
        })
    }
}
