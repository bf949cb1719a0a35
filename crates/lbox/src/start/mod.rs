//! From a project's folder to its running box.

mod building;
mod create;
mod furnish;
mod grants;
mod image;
mod initialize;
mod launch;
pub mod lifecycle;
mod machine;
mod others;
mod project;
mod screen;
mod services;
mod siblings;
mod throwaway;
mod trial;

use std::fs::File;
use std::path::PathBuf;

pub use grants::GrantFlags;
use grants::Grants;
use image::Base;
use lbox_base::{Report, Result};
use lbox_plan::{Host, Plan};
use lbox_supervisor::boxes::{BoxDir, Record};
use lbox_supervisor::{Running, gateway};
pub use project::{Mode, ProjectFlags, box_name, read_project};
pub use throwaway::Throwaway;
pub use trial::trial;

use crate::build::BuildFlags;
use crate::context::{Context, moved};
use crate::process::Remote;
use crate::{output, record};

/// The right to start or rebuild one project's box. Other commands wait until it is dropped.
#[derive(Debug)]
pub struct Starter<'a> {
    context: &'a Context,
    pub folder: PathBuf,
    pub host: Host,
    dir: BoxDir,
    /// The box as it is now, if there is one.
    pub record: Option<Record>,
    lock: File,
}

pub fn lock(dir: &BoxDir) -> Result<File> {
    let lock = dir.lock(|| output::step("Waiting for another lbox command that is working on this box"))?;
    crate::commands::apply::finish_interrupted(dir).map(|()| lock)
}

impl<'a> Starter<'a> {
    pub fn new(context: &'a Context, folder: PathBuf) -> Result<Self> {
        Self::at(context, context.box_dir(&folder), folder)
    }

    /// For a box that may not be the one that `--name` chose.
    fn at(context: &'a Context, dir: BoxDir, folder: PathBuf) -> Result<Self> {
        let host = context.host(&folder)?;
        let lock = lock(&dir)?;
        let record = dir.record()?;
        match &record {
            None => moved::refuse_new_box(context, &folder)?,
            Some(record) if moved::is_astray(context, &dir, record) => {
                return Err(moved::folder_is_gone(record));
            }
            Some(_) => {}
        }
        Ok(Self { context, folder, host, record, dir, lock })
    }

    /// Creates the box, or starts it as it was made. Tells of any changes to its configuration.
    pub fn up(&self, flags: &ProjectFlags, grants: GrantFlags) -> Result<Remote> {
        let Some(mut record) = self.record.clone() else {
            return self.create(read_project(&self.folder, flags, None)?, grants, BuildFlags::default());
        };
        // The network is decided afresh at every start, so this needs no rebuild.
        record.project.net = flags.net().or(record.project.net);
        record.project.review = flags.reviews(record.project.review);
        if flags.no_review && self.record.as_ref().is_some_and(|before| before.project.review) {
            output::notice(
                "anything that was not applied is kept aside: `lbox diff`, `lbox apply` and `lbox up --review` still find it",
            );
        }
        if let Some(project) = project::offer_rebuild(&record.project, flags)? {
            return self.create(project, grants, BuildFlags::default());
        }
        crate::masks::offer_removal(&self.context.dirs, &record.project, grants.trust)?;
        if record.image_id.is_some()
            && record.project.personal_features != self.host.settings.features_digest()
        {
            output::notice("the Features in your settings have changed; `lbox rebuild` applies them");
        }
        match self.find_current(record.project.review)? {
            Some(running) => self.refresh(record, running, grants),
            None => {
                let base = Base::of_record(self.context, &self.host, &record)?;
                let mut grants = Grants::load(&record.project, &self.host, grants)?;
                grants.initialize(Some(&base.facts))?;
                self.launch(record, base, grants, false)
            }
        }
    }

    /// The running box, unless it still shows a folder that has been replaced, as by a fresh clone,
    /// or shows it in the other mode.
    fn find_current(&self, review: bool) -> Result<Option<Running>> {
        match Running::find_described(&self.dir)? {
            Some((running, description)) if !description.shows(&self.folder) => {
                output::notice(
                    "the project's folder was replaced while the box ran, so the box starts again",
                );
                running.stop().map(|()| None)
            }
            Some((running, description)) if description.plan.workspace.review != review => {
                let change = if review { "enter" } else { "leave" };
                output::notice(format!("the box starts again, to {change} review mode"));
                running.stop().map(|()| None)
            }
            found => Ok(found.map(|(running, _)| running)),
        }
    }

    /// Starts a stopped box as last approved, asking nothing and running nothing on the host.
    pub fn resume(&self) -> Result<Remote> {
        let record = self.record.clone().ok_or_else(|| Report::new("the box has just been removed"))?;
        if let Some(remote) = Remote::find(&self.dir, &record)? {
            return Ok(remote);
        }
        let base = Base::of_record(self.context, &self.host, &record)?;
        let grants = Grants::load(&record.project, &self.host, GrantFlags::default())?;
        self.launch(record, base, grants, false)
    }

    /// Brings what can change in a running box up to date, and names what cannot.
    fn refresh(&self, record: Record, running: Running, flags: GrantFlags) -> Result<Remote> {
        let base = Base::of_record(self.context, &self.host, &record)?;
        let mut grants = Grants::load(&record.project, &self.host, flags)?;
        grants.trust_if_told(&base.facts)?;
        let plan = grants.plan(&base.facts)?.plan;
        running.gateway()?.set_policy(gateway::policy(&plan.network)?)?;
        record::network(&self.dir, &plan.network);
        if self.record.as_ref() != Some(&record) {
            self.dir.save(&record)?;
        }

        let mut remote = Remote::new(self.dir.clone(), record, running)?;
        if fixed_part(plan) != fixed_part(remote.plan().clone()) {
            if flags.without_grants {
                let report =
                    Report::new("the box is already running, and not as --without-grants would start it");
                return Err(report.or_hint("run `lbox stop` first"));
            }
            output::notice(
                "your settings, grants or variables have changed since the box started; `lbox stop` and `lbox up` apply them",
            );
        }
        if remote.plan().compose.is_some() {
            // The command that started the box may have been killed while it waited.
            services::wait(&remote.running)?;
        }
        // Start-up files may have been edited.
        remote.update(|state| state.probed = None)?;
        Ok(remote)
    }
}

/// The running box. A stopped one is started as last approved.
pub fn connect(context: &Context, (dir, record): (BoxDir, Record)) -> Result<Remote> {
    if let Some(remote) = Remote::find(&dir, &record)? {
        if !remote.description.shows(&remote.record.project.folder) {
            if moved::is_astray(context, &remote.dir, &remote.record) {
                return Err(moved::folder_is_gone(&remote.record));
            }
            let report =
                Report::new("the project's folder was replaced, and the box still shows the old one");
            return Err(report.or_hint("`lbox up` starts it again"));
        }
        return Ok(remote);
    }
    let starter = Starter::at(context, dir, record.project.folder)?;
    let mut remote = starter.resume()?;
    if let Err(report) = lifecycle::run_after_resume(&mut remote) {
        output::notice(report);
    }
    Ok(remote)
}

/// Gives a running box the network rules that hold now, or no network if they cannot be worked out.
pub fn refresh_network(context: &Context, dir: &BoxDir, record: &Record) -> Result<()> {
    let Some(running) = Running::find(dir)? else { return Ok(()) };
    let policy = next_plan(context, record)
        .and_then(|plan| gateway::policy(&plan.network).inspect(|_| record::network(dir, &plan.network)));
    let closed = || lbox_net::Policy { mode: lbox_net::Mode::None, ..Default::default() };
    running.gateway()?.set_policy(policy.as_ref().map_or_else(|_| closed(), Clone::clone))?;
    let outcome = format!("the network of {} is closed until the next `lbox up`", record.name);
    policy.map(drop).map_err(|report| report.during(outcome))
}

/// What the box would start with now, as last approved.
pub fn next_plan(context: &Context, record: &Record) -> Result<Plan> {
    let host = context.host(&record.project.folder)?;
    let base = Base::of_record(context, &host, record)?;
    Ok(Grants::load(&record.project, &host, GrantFlags::default())?.plan(&base.facts)?.plan)
}

/// The box's volumes, in an order that does not depend on its folder, which need not exist.
pub fn volumes(
    context: &Context,
    host: &Host,
    record: &Record,
    decisions: &lbox_plan::Decisions,
) -> Result<Vec<lbox_plan::Volume>> {
    let base = Base::of_record(context, host, record)?;
    Ok(lbox_plan::survey(&record.project, Some(&base.facts), host, decisions)?.volumes)
}

/// The part of a Plan that only a restart can change.
fn fixed_part(mut plan: Plan) -> Plan {
    plan.lifecycle.initialize.clear();
    // The supervisor replaces users and groups that the box has deleted.
    (plan.remote_user, plan.container_user, plan.extra_groups) = Default::default();
    plan.network = lbox_plan::Network { ports: plan.network.ports, ..Default::default() };
    plan
}
