//! Building a project's image, with the answers and commands that must come first.

use lbox_base::{Report, Result};
use lbox_image::{Image, Reference};
use lbox_plan::{BuildBase, BuildPlan, Fingerprint, ImageFacts, Project};
use lbox_supervisor::Running;

use super::create::confirm_loosening;
use super::grants::{GrantFlags, Grants, Scope};
use super::image::Base;
use super::{Starter, lifecycle, siblings};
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
        let project = self.placed(project);
        let scope = Scope::Image { may_initialize: Running::find(&self.dir)?.is_none() };
        // The image may be for a whole team.
        let mut host = self.host.clone();
        host.settings.features.clear();
        let mut grants = Grants::load(&project, &host, flags)?.within(scope);
        if scope == (Scope::Image { may_initialize: false }) && grants.has_initialize()? {
            output::notice("initializeCommand is not run, as the running box could change what it calls");
        }
        if !project.is_composed() {
            grants.image_source()?;
        }
        let old = self.old_base().map(|base| base.facts);
        let mut confirmed = Vec::new();
        self.confirm_before_build(&project, old.as_ref(), &grants, flags, &mut confirmed)?;
        grants.initialize(None)?;
        let plan = self.plan_build(&project, old.as_ref(), &mut grants, flags, &mut confirmed)?;
        let metadata = lbox_plan::label_entry(&project)?;
        let builder = Builder { context: self.context, project: &self.folder, flags: build, name, metadata };
        let image = builder.build(&plan)?.image;
        if project.is_composed() {
            let facts = beside_old(&Base::of_built(image.clone()).facts, old.as_ref());
            self.confirm_before_build(&project, Some(&facts), &grants, flags, &mut confirmed)?;
            siblings::build_all(&builder, &grants, &facts)?;
        }
        Ok(image)
    }

    /// For a new box: builds or pulls its images, and gets every answer.
    pub(super) fn prepare_built(
        &self,
        project: &mut Project,
        grants: &mut Grants<'_>,
        flags: GrantFlags,
        build: BuildFlags,
    ) -> Result<Base> {
        let old = self.old_base().map(|base| base.facts);
        let mut confirmed = Vec::new();
        self.confirm_before_build(project, old.as_ref(), grants, flags, &mut confirmed)?;
        let was_stopped = self.initialize(grants, None)?;
        let builder = Builder {
            context: self.context,
            project: &self.folder,
            flags: BuildFlags { spares_workspace: project.review, ..build },
            name: None,
            metadata: Default::default(),
        };
        let mut get_images = || -> Result<_> {
            let plan = self.plan_build(project, old.as_ref(), grants, flags, &mut confirmed)?;
            let (mut base, mut inputs) = get_image(&builder, &plan)?;
            if project.is_composed() {
                let facts = beside_old(&base.facts, old.as_ref());
                self.confirm_before_build(project, Some(&facts), grants, flags, &mut confirmed)?;
                siblings::add_images(&builder, grants, &mut base, &mut inputs)?;
            }
            Ok((base, inputs))
        };
        let (base, inputs) = get_images().inspect_err(|_| {
            if was_stopped {
                self.bring_back();
            }
        })?;
        project.built_from = inputs;
        project.personal_features = self.host.settings.features_digest();

        if let Some(record) = &self.forerunner()? {
            grants.check(Some(&base.facts))?;
            let mut loosened = self.loosening(record, project, Some(&base.facts), grants)?;
            loosened.retain(|line| !confirmed.contains(line));
            confirm_loosening(&loosened, flags)?;
        }
        grants.settle(Some(&base.facts))?;
        Ok(base)
    }

    /// Once `initializeCommand` has run. It may have written Compose files, or changed where a path leads.
    fn plan_build(
        &self,
        project: &Project,
        old: Option<&ImageFacts>,
        grants: &mut Grants<'_>,
        flags: GrantFlags,
        confirmed: &mut Vec<String>,
    ) -> Result<BuildPlan> {
        project.compose_files.initialized();
        grants.settle(None)?;
        if project.is_composed() {
            self.confirm_before_build(project, old, grants, flags, confirmed)?;
        }
        grants.build_plan(old)?.ok_or_else(|| {
            Report::new("nothing can be built on the host image")
                .or_hint("name an image, or leave --image out")
        })
    }

    /// A build runs what the box could have written, so no limit may fall before it either.
    fn confirm_before_build(
        &self,
        project: &Project,
        image: Option<&ImageFacts>,
        grants: &Grants<'_>,
        flags: GrantFlags,
        confirmed: &mut Vec<String>,
    ) -> Result<()> {
        let Some(record) = &self.forerunner()? else { return Ok(()) };
        grants.check(None)?;
        let mut loosened = self.loosening(record, project, image, grants)?;
        loosened.retain(|line| !confirmed.contains(line));
        confirm_loosening(&loosened, flags).map(|()| confirmed.extend(loosened))
    }

    fn old_base(&self) -> Option<Base> {
        Base::of_record(self.context, &self.host, &self.forerunner().ok()??).ok()
    }

    fn bring_back(&self) {
        output::step("Starting the old box again");
        if let Err(report) = self.resume().and_then(|mut remote| lifecycle::run_after_resume(&mut remote)) {
            output::notice(report);
        }
    }
}

/// The dev container's image, and what it was built from.
fn get_image(builder: &Builder<'_>, plan: &BuildPlan) -> Result<(Base, Vec<Fingerprint>)> {
    match &plan.base {
        BuildBase::Image(name) if plan.features.team.is_empty() && plan.features.personal.is_empty() => {
            plan.notices.iter().for_each(output::notice);
            Ok((Base::of_name(builder.context, &name.parse()?, builder.flags.pull || plan.pull)?, Vec::new()))
        }
        _ => builder.build(plan).map(|Built { image, inputs }| (Base::of_built(image), inputs)),
    }
}

/// A new image of the dev container, beside the old box's other images.
fn beside_old(new: &ImageFacts, old: Option<&ImageFacts>) -> ImageFacts {
    ImageFacts { services: old.map(|old| old.services.clone()).unwrap_or_default(), ..new.clone() }
}
