//! The smallest real box, for `lbox doctor`.

use std::path::Path;

use lbox_base::{Channel, Context as _, Dirs, Result};
use lbox_plan::{Decisions, Host, Project, Settings};
use lbox_supervisor::boxes::{BoxDir, Record};
use lbox_supervisor::{Launch, Running};

use super::image::Base;
use crate::context::Context;

/// Starts and stops a box that keeps everything under `scratch`, and has none of the user's settings.
pub fn trial(context: &Context, scratch: &Path) -> Result<()> {
    let dirs = Dirs { data: scratch.join("data"), ..context.dirs.clone() };
    let folder = scratch.join("project");
    Dirs::create_private(&folder)?;
    let folder = crate::context::folder(&folder)?;
    let (home, user) = (context.user.home.clone(), context.user.name.clone());
    let host = Host {
        home,
        user,
        dirs: dirs.clone(),
        env: Default::default(),
        settings: Settings::default(),
        secrets: Default::default(),
        box_places: |_| Vec::new(),
        is_public_rule: |_| Ok(false),
    };

    let project = Project::bare(folder);
    let base = Base::get(context, &host, None)?;
    let plan =
        lbox_plan::plan(&project, Some(&base.facts), &host, &Decisions::none(&dirs, &project.folder))?.plan;
    let dir = BoxDir::of(&dirs, &project.folder);
    let record = Record {
        name: "trial".into(),
        project,
        image: base.name,
        image_id: None,
        folder_id: None,
        service: None,
        service_images: Default::default(),
        writable: Default::default(),
        generation: 1,
        created: String::new(),
    };
    let launch = Launch {
        dirs,
        record,
        plan,
        root: base.root,
        siblings: Default::default(),
        furnishings: Vec::new(),
        certificates: String::new(),
        secrets: None,
        avoid_id_mapping: false,
    };
    let (_steward, theirs) = Channel::pair().context("cannot make a socket pair")?;
    Running::start(&dir, &dir.lock(|| ())?, &launch, theirs)?.0.stop()
}
