//! Making a box, for the first time or in the place of an older one.

use std::time::SystemTime;

use lbox_base::{Report, Result};
use lbox_image::Reference;
use lbox_plan::{ImageFacts, Project};
use lbox_supervisor::Running;
use lbox_supervisor::boxes::{BoxDir, Record};

use super::grants::{GrantFlags, Grants, Scope};
use super::image::Base;
use super::{Starter, project};
use crate::build::BuildFlags;
use crate::process::Remote;
use crate::{images, output, ssh};

impl Starter<'_> {
    /// Makes a box with new files. Any older one is replaced only once the new one has started.
    pub fn create(&self, project: Project, flags: GrantFlags, build: BuildFlags) -> Result<Remote> {
        let _lease = self.context.lease()?;
        let project = self.placed(project);
        let was_running = Running::find(&self.dir)?.is_some();
        self.replace(project, flags, build).inspect_err(|_| {
            if was_running && matches!(Running::find(&self.dir), Ok(None)) {
                output::notice("the old box was stopped, and keeps its files; `lbox shell` starts it again");
            }
        })
    }

    /// Adds what depends on the other boxes.
    pub(super) fn placed(&self, project: Project) -> Project {
        let label = self.dir.label().map(Into::into);
        Project { label, within: self.context.box_around(&self.folder), ..project }
    }

    fn replace(&self, mut project: Project, flags: GrantFlags, build: BuildFlags) -> Result<Remote> {
        crate::masks::offer_removal(&self.context.dirs, &project, flags.trust)?;
        let mut grants = Grants::load(&project, &self.host, flags)?.within(Scope::NewBox);
        // Compose files, which name the images, may wait for a grant or for `initializeCommand`.
        let is_composed = project.is_composed();
        let source = if is_composed { None } else { grants.image_source()? };
        let base = if is_composed || lbox_plan::build_outline(&project, &self.host)?.is_some() {
            self.prepare_built(&mut project, &mut grants, flags, build)?
        } else {
            self.prepare(&project, source.as_ref(), &mut grants, flags, build.pull)?
        };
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
            folder_id: None,
            service: None,
            service_images: base.pinned_siblings(),
            writable: self
                .record
                .as_ref()
                .map_or_else(|| self.dir.traces(), |old| Ok(old.writable.clone()))?,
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

    /// Puts the older box, if there is one, back in the place of a new one that has failed and stopped.
    pub(super) fn take_back(&self, failed: &Record) -> Result<()> {
        let Some(old) = self.record.clone() else { return self.dir.remove_leaving_traces(failed) };
        self.dir.save(&Record { writable: failed.writable.clone(), ..old })?;
        self.dir.sweep()
    }

    /// Gets the image and every answer, and runs `initializeCommand`.
    fn prepare(
        &self,
        project: &Project,
        source: Option<&Reference>,
        grants: &mut Grants<'_>,
        flags: GrantFlags,
        pull: bool,
    ) -> Result<Base> {
        let wants_initialize = grants.wants_initialize()?;
        // The user gets one list, with the image's requests in it, unless `initializeCommand` must run
        // first: it may be what logs in to the registry.
        let must_pull = pull
            || source
                .map_or(Ok(false), |name| self.context.store().find(name).map(|found| found.is_none()))?;
        let get_base = |grants: &Grants<'_>| -> Result<Base> {
            if let Some(reference) = source.filter(|_| pull) {
                images::pull(self.context, reference)?;
            }
            let base = Base::get(self.context, &self.host, source)?;
            if let Some(old) = &self.forerunner()? {
                grants.check(Some(&base.facts))?;
                confirm_loosening(&self.loosening(old, project, Some(&base.facts), grants)?, flags)?;
            }
            Ok(base)
        };
        let early = if must_pull && wants_initialize { None } else { Some(get_base(grants)?) };
        self.initialize(grants, early.as_ref().map(|base| &base.facts))?;
        let base = early.map_or_else(|| get_base(grants), Ok)?;
        grants.settle(Some(&base.facts))?;
        Ok(base)
    }

    /// Gets every answer, and runs `initializeCommand`. True if a running box had to be stopped for it.
    pub(super) fn initialize(&self, grants: &mut Grants<'_>, image: Option<&ImageFacts>) -> Result<bool> {
        let running = if grants.wants_initialize()? { Running::find(&self.dir)? } else { None };
        let must_stop = running.is_some();
        if let Some(running) = running {
            grants.check(image)?;
            output::step("Stopping the box, so that it cannot change what initializeCommand runs");
            running.stop()?;
        }
        grants.initialize(image).map(|()| must_stop)
    }

    pub(super) fn loosening(
        &self,
        old: &Record,
        new: &Project,
        image: Option<&ImageFacts>,
        grants: &Grants<'_>,
    ) -> Result<Vec<String>> {
        let now = grants.limits(new, image)?;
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
        let mut name = project::box_name(&lbox_plan::display_name(project, &self.host));
        if let Some(label) = &project.label {
            name.truncate(24);
            name = format!("{}-{label}", name.trim_end_matches('-'));
        }
        let is_taken = |(dir, other): &(BoxDir, Record)| other.name == name && dir.id() != self.dir.id();
        Ok(if self.context.boxes()?.iter().any(is_taken) {
            format!("{name}-{}", &self.dir.id()[..6])
        } else {
            name
        })
    }
}

pub(super) fn confirm_loosening(loosened: &[String], flags: GrantFlags) -> Result<()> {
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
