//! Building a project's image, with the answers and commands that must come first.

use lbox_base::{Report, Result};
use lbox_image::{Image, Reference};
use lbox_plan::Project;
use lbox_supervisor::Running;

use super::create::confirm_loosening;
use super::grants::{GrantFlags, Grants, Scope};
use super::image::Base;
use super::{Starter, initialize, lifecycle};
use crate::build::{BuildFlags, Builder, Built};
use crate::output;

impl Starter<'_> {
    /// For `lbox build`. The project's box, if it has one, is left as it is.
    pub fn build_alone(
        &self,
        project: Project,
        flags: GrantFlags,
        build: BuildFlags,
        name: Option<Reference>,
    ) -> Result<Image> {
        if project.config.is_none() && project.image.is_none() {
            let report = Report::new(format!("{} has no devcontainer.json", self.folder.display()));
            return Err(report.or_hint("`lbox init` writes one"));
        }
        let project = Project { within: self.context.box_around(&self.folder), ..project };
        let scope = Scope::Image { may_initialize: Running::find(&self.dir)?.is_none() };
        // The image may be for a whole team.
        let mut host = self.host.clone();
        host.settings.features.clear();
        let mut grants = Grants::load(&project, &host, flags)?.within(scope);
        if scope == (Scope::Image { may_initialize: false }) && grants.has_initialize()? {
            output::notice("initializeCommand is not run, as the running box could change what it calls");
        }
        grants.image_source()?;
        let old = self.old_base();
        self.confirm_before_build(&project, old.as_ref(), &grants, flags)?;
        initialize::run(&grants.settle(None)?, &self.folder)?;
        let metadata = lbox_plan::label_entry(&project)?;
        let builder = Builder { context: self.context, project: &self.folder, flags: build, name, metadata };
        Ok(run(&builder, old.as_ref(), &mut grants)?.image)
    }

    /// For a new box: builds its image, and gets every answer.
    pub(super) fn prepare_built(
        &self,
        project: &mut Project,
        grants: &mut Grants<'_>,
        flags: GrantFlags,
        build: BuildFlags,
    ) -> Result<Base> {
        let old = self.old_base();
        let confirmed = self.confirm_before_build(project, old.as_ref(), grants, flags)?;
        let was_stopped = self.initialize(grants, None)?;
        let builder = Builder {
            context: self.context,
            project: &self.folder,
            flags: build,
            name: None,
            metadata: Default::default(),
        };
        let Built { image, inputs } = run(&builder, old.as_ref(), grants).inspect_err(|_| {
            if was_stopped {
                self.bring_back();
            }
        })?;
        project.built_from = inputs;
        project.personal_features = self.host.settings.features_digest();

        let base = Base::of_built(image);
        if let Some(record) = &self.record {
            grants.check(Some(&base.facts))?;
            let mut loosened = self.loosening(record, project, Some(&base.facts), grants)?;
            loosened.retain(|line| !confirmed.contains(line));
            confirm_loosening(&loosened, flags)?;
        }
        grants.settle(Some(&base.facts))?;
        Ok(base)
    }

    /// A build runs what the box could have written, so no limit may fall before it either.
    fn confirm_before_build(
        &self,
        project: &Project,
        old: Option<&Base>,
        grants: &Grants<'_>,
        flags: GrantFlags,
    ) -> Result<Vec<String>> {
        let Some(record) = &self.record else { return Ok(Vec::new()) };
        grants.check(None)?;
        let loosened = self.loosening(record, project, old.map(|base| &base.facts), grants)?;
        confirm_loosening(&loosened, flags).map(|()| loosened)
    }

    fn old_base(&self) -> Option<Base> {
        Base::of_record(self.context, &self.host, self.record.as_ref()?).ok()
    }

    fn bring_back(&self) {
        output::step("Starting the old box again");
        if let Err(report) = self.resume().and_then(|mut remote| lifecycle::run_after_resume(&mut remote)) {
            output::notice(report);
        }
    }
}

fn run(builder: &Builder<'_>, old: Option<&Base>, grants: &mut Grants<'_>) -> Result<Built> {
    // `initializeCommand` may have changed where a path leads.
    grants.settle(None)?;
    let plan = grants.build_plan(old.map(|base| &base.facts))?.ok_or_else(|| {
        Report::new("nothing can be built on the host image").or_hint("name an image, or leave --image out")
    })?;
    builder.build(&plan)
}
