//! The box of `lbox run`, which lasts as long as the command that started it.

use std::time::SystemTime;

use lbox_base::Result;
use lbox_base::text::short_hash;
use lbox_plan::Project;
use lbox_supervisor::boxes::{BoxDir, RUN_LABEL, Record};

use super::grants::{GrantFlags, Grants};
use super::image::Base;
use super::{Starter, box_name};
use crate::context::Context;
use crate::process::Remote;
use crate::{output, watched};

/// Dropping it ends the box's processes, and deletes its files.
#[derive(Debug)]
pub struct Throwaway {
    pub remote: Remote,
}

impl Throwaway {
    /// `project` must be that of a run.
    pub fn start(context: &Context, project: Project, trust: bool) -> Result<Self> {
        match BoxDir::sweep_runs(&context.dirs) {
            Ok(ids) => ids.iter().for_each(|id| watched::tell_of_run(&context.dirs, id)),
            Err(report) => output::notice(report),
        }
        let now = SystemTime::now();
        let unique = short_hash(format!("{} {now:?}", std::process::id()), 10);
        let project = Project { label: Some(format!("{RUN_LABEL}{unique}")), ..project };
        let (host, dir) = (context.host(&project.folder)?, BoxDir::of_project(&context.dirs, &project));

        let mut asking = Grants::load(&project, &host, GrantFlags { trust, without_grants: false })?;
        let _lease = context.lease()?;
        let reference = project.image.as_deref().filter(|image| *image != lbox_plan::HOST_IMAGE);
        let base = Base::get(context, &host, reference.map(str::parse).transpose()?.as_ref())?;
        let folder_name = box_name(&project.folder.file_name().unwrap_or_default().to_string_lossy());
        let record = Record {
            name: format!("run-{folder_name}-{unique}"),
            project: project.clone(),
            image: base.name.clone(),
            image_id: base.id(),
            folder_id: None,
            service: None,
            service_images: Default::default(),
            writable: Default::default(),
            generation: 1,
            created: humantime::format_rfc3339_seconds(now).to_string(),
        };

        let started = asking.settle(Some(&base.facts)).and_then(|_| {
            let (folder, host, dir) = (project.folder.clone(), host.clone(), dir.clone());
            let starter = Starter { context, folder, host, record: None, lock: dir.claim()?, dir };
            // Unlike `asking`, these never forget the answers that only the project's own box needs.
            starter.launch(record, base, Grants::load(&project, &starter.host, GrantFlags::default())?, false)
        });
        if started.is_err() {
            dir.throw_away().unwrap_or_else(output::notice);
            watched::tell_of_run(&context.dirs, dir.id());
        }
        started.map(|remote| Self { remote })
    }
}

impl Drop for Throwaway {
    fn drop(&mut self) {
        self.remote.running.release();
        // The supervisor has done this, unless it was killed.
        self.remote.dir.throw_away().unwrap_or_else(output::notice);
    }
}
