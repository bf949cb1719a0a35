//! Making a box, for the first time or in the place of an older one.

use std::time::SystemTime;

use lbox_base::{Report, Result};
use lbox_plan::{ImageFacts, Project};
use lbox_supervisor::Running;
use lbox_supervisor::boxes::{BoxDir, Record};

use super::grants::{GrantFlags, Grants};
use super::image::Base;
use super::{Starter, initialize, project};
use crate::process::Remote;
use crate::{output, ssh};

impl Starter<'_> {
    /// Makes a box with new files. Any older one is replaced only once the new one has started.
    pub fn create(&self, project: Project, flags: GrantFlags) -> Result<Remote> {
        let project = Project { within: self.context.box_around(&self.folder), ..project };
        let was_running = Running::find(&self.dir)?.is_some();
        self.replace(project, flags).inspect_err(|_| {
            if was_running && matches!(Running::find(&self.dir), Ok(None)) {
                output::notice("the old box was stopped, and keeps its files; `lbox shell` starts it again");
            }
        })
    }

    fn replace(&self, project: Project, flags: GrantFlags) -> Result<Remote> {
        let mut grants = Grants::load(&project, &self.host, flags)?;
        let base = self.prepare(&project, &mut grants, flags)?;
        if let Some(running) = Running::find(&self.dir)? {
            // Whatever can fail should do so while the old box still runs.
            grants.plan(&base.facts)?;
            running.stop()?;
        }
        let record = Record {
            name: self.name_for(&project)?,
            project,
            image: base.name.clone(),
            image_id: base.id(),
            writable: self.record.as_ref().map(|old| old.writable.clone()).unwrap_or_default(),
            generation: self.record.as_ref().map_or(1, |old| old.generation + 1),
            created: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        };
        let started = self.launch(record, base, grants, true);
        if let Err(report) = self.dir.sweep() {
            output::notice(report);
        }
        ssh::refresh(self.context);
        started
    }

    /// Gets the image and every answer, and runs `initializeCommand`.
    fn prepare(&self, project: &Project, grants: &mut Grants<'_>, flags: GrantFlags) -> Result<Base> {
        let source = grants.image_source()?;
        let wants_initialize = grants.wants_initialize()?;
        // The user gets one list, with the image's requests in it, unless `initializeCommand` must run
        // first: it may be what logs in to the registry.
        let must_pull = source
            .as_ref()
            .map_or(Ok(false), |name| self.context.store().find(name).map(|found| found.is_none()))?;
        let get_base = |grants: &Grants<'_>| -> Result<Base> {
            let base = Base::get(self.context, &self.host, source.as_ref())?;
            if let Some(old) = &self.record {
                grants.check(Some(&base.facts))?;
                confirm_loosening(&self.loosening(old, project, &base.facts, grants)?, flags)?;
            }
            Ok(base)
        };
        let early = if must_pull && wants_initialize { None } else { Some(get_base(grants)?) };
        let facts = early.as_ref().map(|base| &base.facts);
        if let Some(running) = Running::find(&self.dir)?.filter(|_| wants_initialize) {
            grants.check(facts)?;
            output::step("Stopping the box, so that it cannot change what initializeCommand runs");
            running.stop()?;
        }
        initialize::run(&grants.settle(facts)?, &project.folder)?;
        let base = early.map_or_else(|| get_base(grants), Ok)?;
        grants.settle(Some(&base.facts))?;
        Ok(base)
    }

    fn loosening(
        &self,
        old: &Record,
        new: &Project,
        image: &ImageFacts,
        grants: &Grants<'_>,
    ) -> Result<Vec<String>> {
        let now = grants.limits(new, Some(image))?;
        let old_base = Base::of_record(self.context, &self.host, old).ok();
        // Flags are the user's own doing, so both sides get the new ones.
        let old = Project { net: new.net, image: new.image.clone(), ..old.project.clone() };
        Ok(match grants.limits(&old, old_base.as_ref().map(|base| &base.facts)) {
            Ok(before) => before.loosened_by(&now),
            // The box can bring this about, so it must not pass for "nothing".
            Err(report) => vec![lbox_base::text::one_line(&format!(
                "perhaps anything, as the old one no longer works: {report}"
            ))],
        })
    }

    fn name_for(&self, project: &Project) -> Result<String> {
        let name = project::box_name(&lbox_plan::display_name(project, &self.host));
        let is_taken = |(dir, other): &(BoxDir, Record)| other.name == name && dir.id() != self.dir.id();
        Ok(if self.context.boxes()?.iter().any(is_taken) {
            format!("{name}-{}", &self.dir.id()[..6])
        } else {
            name
        })
    }
}

fn confirm_loosening(loosened: &[String], flags: GrantFlags) -> Result<()> {
    if loosened.is_empty() {
        return Ok(());
    }
    let list: String = loosened.iter().map(|line| format!("\n- {line}")).collect();
    let message =
        format!("the new configuration, which the box could have written, loosens its limits:{list}");
    if !flags.trust && !output::can_ask() {
        return Err(Report::new(message).or_hint("answer in a terminal, or accept it with --trust"));
    }
    output::notice(message);
    if flags.trust || output::confirm(&format!("Loosen {} of the box's limits?", loosened.len()))? {
        return Ok(());
    }
    Err(Report::new("the box was not rebuilt").or_hint("undo those edits, and run the command again"))
}
