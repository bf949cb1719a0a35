//! From a project's folder to its running box.

mod furnish;
mod grants;
mod image;
mod initialize;
pub mod lifecycle;
mod machine;
mod project;
mod trial;

use std::env;
use std::fs::File;
use std::path::PathBuf;
use std::time::SystemTime;

pub use grants::GrantFlags;
use grants::Grants;
use image::Base;
use lbox_base::{Report, Result};
use lbox_plan::{Decisions, Host, Plan, Planned, Project, State};
use lbox_supervisor::boxes::{BoxDir, Record};
use lbox_supervisor::{Launch, Running, gateway};
pub use project::{ProjectFlags, read_project};
pub use trial::trial;

use crate::context::Context;
use crate::process::Remote;
use crate::{output, steward};

/// The right to start or rebuild one project's box. Other commands wait until it is dropped.
#[derive(Debug)]
pub struct Starter<'a> {
    context: &'a Context,
    pub folder: PathBuf,
    pub host: Host,
    dir: BoxDir,
    /// The box as it is now, if there is one.
    pub record: Option<Record>,
    _lock: File,
}

pub fn lock(dir: &BoxDir) -> Result<File> {
    dir.lock(|| output::step("Waiting for another lbox command that is working on this box"))
}

impl<'a> Starter<'a> {
    pub fn new(context: &'a Context, folder: PathBuf) -> Result<Self> {
        let (host, dir) = (context.host(&folder)?, BoxDir::of(&context.dirs, &folder));
        let _lock = lock(&dir)?;
        Ok(Self { context, folder, host, record: dir.record()?, dir, _lock })
    }

    /// Creates the box, or starts it as it was made. Tells of any changes to its configuration.
    pub fn up(&self, flags: &ProjectFlags, grants: GrantFlags) -> Result<Remote> {
        let Some(mut record) = self.record.clone() else {
            return self.create(read_project(&self.folder, flags, None)?, grants);
        };
        // The network is decided afresh at every start, so this needs no rebuild.
        record.project.net = flags.net().or(record.project.net);
        if let Some(project) = project::offer_rebuild(&record.project, flags)? {
            return self.create(project, grants);
        }
        match self.find_current()? {
            Some(running) => self.refresh(record, running, grants),
            None => {
                let base = Base::of_record(self.context, &self.host, &record)?;
                let mut grants = Grants::load(&record.project, &self.host, grants)?;
                initialize::run(&grants.settle(Some(&base.facts))?, &self.folder)?;
                self.launch(record, base, grants, false)
            }
        }
    }

    /// The running box, unless it still shows a folder that has been replaced, as by a fresh clone.
    fn find_current(&self) -> Result<Option<Running>> {
        match Running::find(&self.dir)? {
            Some(running) if !running.describe()?.shows(&self.folder) => {
                output::notice(
                    "the project's folder was replaced while the box ran, so the box starts again",
                );
                running.stop().map(|()| None)
            }
            found => Ok(found),
        }
    }

    /// Starts a stopped box as last approved, asking nothing and running nothing on the host.
    pub fn resume(&self) -> Result<Remote> {
        let record = self.record.clone().ok_or_else(|| Report::new("the box has just been removed"))?;
        if let Some(running) = Running::find(&self.dir)? {
            return Remote::new(self.dir.clone(), record, running);
        }
        let base = Base::of_record(self.context, &self.host, &record)?;
        let grants = Grants::load(&record.project, &self.host, GrantFlags::default())?;
        self.launch(record, base, grants, false)
    }

    /// Makes a box with new files. Any older one is replaced only once the new one has started.
    pub fn create(&self, project: Project, flags: GrantFlags) -> Result<Remote> {
        let mut grants = Grants::load(&project, &self.host, flags)?;
        let source = grants.image_source()?;
        // The user gets one list, with the image's requests in it, unless `initializeCommand` must run
        // first: it may be what logs in to the registry.
        let must_pull = source
            .as_ref()
            .map_or(Ok(false), |name| self.context.store().find(name).map(|found| found.is_none()))?;
        let get_base = || Base::get(self.context, &self.host, source.as_ref());
        let early = if must_pull && grants.wants_initialize()? { None } else { Some(get_base()?) };
        let facts = early.as_ref().map(|base| &base.facts);
        // While it runs, the old box could change what the user is about to approve.
        if let Some(running) = Running::find(&self.dir)? {
            grants.check(facts)?;
            running.stop()?;
        }
        initialize::run(&grants.settle(facts)?, &project.folder)?;
        let base = early.map_or_else(get_base, Ok)?;
        grants.settle(Some(&base.facts))?;

        let record = Record {
            name: self.name_for(&project)?,
            project,
            image: base.name.clone(),
            image_id: base.id(),
            generation: self.record.as_ref().map_or(1, |old| old.generation + 1),
            created: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        };
        let started = self.launch(record, base, grants, true);
        if let Err(report) = self.dir.sweep() {
            output::notice(report);
        }
        started
    }

    fn launch(&self, record: Record, base: Base, mut grants: Grants, is_new: bool) -> Result<Remote> {
        let Planned { plan, requests, notices, requirements } = grants.plan(&base.facts)?;
        notices.iter().for_each(output::notice);
        machine::shortfalls(&requirements, &self.context.dirs).iter().for_each(output::notice);
        for request in requests.iter().filter(|request| request.state != State::Approved) {
            if !request.is_initialize() || is_new {
                output::notice(format!("not granted: {}", request.description));
            }
        }
        machine::check_access(&self.folder, &self.context.user).iter().for_each(output::advice);
        if is_new && record.image_id.is_none() {
            output::notice(
                "this box shows the host's own programs, read-only, so it has no sudo and cannot install \
                 packages; `lbox init` picks a full image",
            );
        }

        grants.box_starts()?;
        let avoid_id_mapping = env::var_os("LBOX_NO_IDMAP").is_some_and(|value| !value.is_empty());
        let furnishings = furnish::furnishings(self.context, &self.folder, &plan);
        let launch = Launch {
            dirs: self.context.dirs.clone(),
            record,
            plan,
            root: base.root,
            furnishings,
            avoid_id_mapping,
        };
        let (running, notices) = Running::start(&self.dir, &launch, steward::spawn(&launch)?)?;
        notices.iter().for_each(output::notice);
        grants.forget_unasked()?;
        Remote::new(self.dir.clone(), launch.record, running)
    }

    /// Brings what can change in a running box up to date, and names what cannot.
    fn refresh(&self, record: Record, running: Running, flags: GrantFlags) -> Result<Remote> {
        let base = Base::of_record(self.context, &self.host, &record)?;
        let mut grants = Grants::load(&record.project, &self.host, flags)?;
        grants.trust_if_told(&base.facts)?;
        let plan = grants.plan(&base.facts)?.plan;
        running.gateway()?.set_policy(gateway::policy(&plan.network)?)?;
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
        // Start-up files may have been edited.
        remote.update(|state| state.probed = None)?;
        Ok(remote)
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

/// Gives a running box the network rules that hold now.
pub fn refresh_network(context: &Context, dir: &BoxDir, record: &Record) -> Result<()> {
    let Some(running) = Running::find(dir)? else { return Ok(()) };
    let host = context.host(&record.project.folder)?;
    let base = Base::of_record(context, &host, record)?;
    let decisions = Decisions::load(&context.dirs, &record.project.folder)?;
    let plan = lbox_plan::plan(&record.project, Some(&base.facts), &host, &decisions)?.plan;
    running.gateway()?.set_policy(gateway::policy(&plan.network)?)
}

/// The part of a Plan that only a restart can change.
fn fixed_part(mut plan: Plan) -> Plan {
    plan.lifecycle.initialize.clear();
    plan.network = lbox_plan::Network { ports: plan.network.ports, ..Default::default() };
    plan
}
