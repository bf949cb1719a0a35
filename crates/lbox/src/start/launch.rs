//! The last step of every start: from the Plan to a box whose services run.

use std::env;
use std::path::PathBuf;

use lbox_base::{Report, Result};
use lbox_plan::{Planned, State};
use lbox_supervisor::boxes::Record;
use lbox_supervisor::{Launch, Running};

use super::grants::Grants;
use super::image::Base;
use super::{Starter, furnish, machine, screen, services};
use crate::process::{Interrupts, Remote};
use crate::{masks, output, record, secrets, steward};

impl Starter<'_> {
    pub(super) fn launch(
        &self,
        mut record: Record,
        base: Base,
        mut grants: Grants,
        is_new: bool,
    ) -> Result<Remote> {
        let Planned { plan, requests, notices, requirements, env_file_names, missing_folders } =
            grants.plan(&base.facts)?;
        // In review mode, the supervisor makes the workspace's in the box's own layer.
        let is_hosts =
            |folder: &&PathBuf| !(plan.workspace.review && folder.starts_with(&plan.workspace.root));
        missing_folders.iter().filter(is_hosts).try_for_each(|folder| lbox_plan::create_folder(folder))?;
        record.folder_id = lbox_plan::FileId::at(&self.folder);
        record.project.env_file_names.get_or_insert(env_file_names);
        record.service = plan.compose.as_ref().map(|compose| compose.own.name.clone());
        record
            .writable
            .extend(plan.binds().filter(|(_, read_only)| !read_only).map(|(source, _)| source.into()));
        notices.iter().for_each(output::notice);
        machine::shortfalls(&requirements, &self.context.dirs).iter().for_each(output::notice);
        for request in requests.iter().filter(|request| request.state != State::Approved) {
            if !request.is_initialize() || is_new {
                output::notice(format!("not granted: {}", screen::brief(request)));
            }
        }
        steward::desktop::point_out_absent(self.context, &plan);
        machine::check_access(&self.folder, &self.context.user).iter().for_each(output::advice);
        if is_new && record.image_id.is_none() {
            output::notice(
                "this box shows the host's own programs, read-only, so it has no sudo and cannot install \
                 packages; `lbox init` picks a full image",
            );
        }

        if self.record.is_none() && !self.dir.is_run() {
            masks::point_out_secrets(&self.folder, &plan)?;
        }

        masks::keep_lists(&self.context.dirs, &record.project)?;
        grants.box_starts()?;
        let avoid_id_mapping = env::var_os("LBOX_NO_IDMAP").is_some_and(|value| !value.is_empty());
        let furnishings = furnish::furnishings(self.context, &self.folder, &plan);
        let secrets = if record.project.is_offline_run() {
            None
        } else {
            secrets::for_gateway(&self.host, &record, &mut secrets::Printed::new())?
        };
        let launch = Launch {
            dirs: self.context.dirs.clone(),
            record,
            plan,
            root: base.root,
            siblings: base.siblings.into_iter().map(|(service, base)| (service, base.root)).collect(),
            furnishings,
            certificates: secrets::certificates(&self.host, secrets.as_ref()),
            secrets,
            avoid_id_mapping,
        };
        let running = if launch.plan.compose.is_some() {
            self.start_with_services(&launch, is_new)?
        } else {
            self.start(&launch)?
        };
        if !self.dir.is_run() {
            record::network(&self.dir, &launch.plan.network);
        }
        grants.forget_unasked()?;
        Remote::new(self.dir.clone(), launch.record, running)
    }

    fn start(&self, launch: &Launch) -> Result<Running> {
        let (running, notices) =
            Running::start(&self.dir, &self.lock, launch, steward::spawn(self.context, launch)?)?;
        notices.iter().for_each(output::notice);
        Ok(running)
    }

    /// A new box counts as made only once its services have started.
    fn start_with_services(&self, launch: &Launch, is_new: bool) -> Result<Running> {
        let interrupts = Interrupts::hold()?;
        services::wait_or_stop(&self.dir, self.start(launch)?, is_new, &interrupts).map_err(|report| {
            if !is_new {
                return report;
            }
            self.take_back(&launch.record).unwrap_or_else(output::notice);
            // Any other hint would lead to the logs of a box that is gone.
            Report { hint: Some("mend that, and run the command again".into()), ..report }
        })
    }
}
