//! Adding a build's Features, and its label.

use lbox_base::{Report, Result};
use lbox_build::Context as Files;
use lbox_features::{LockMode, Request, Users};
use lbox_net::Policy;
use lbox_plan::{FeaturePlan, Fingerprint};

use super::{BuildFlags, Builder, Draft};
use crate::{images, output};

impl Builder<'_> {
    pub(super) fn add_features(
        &self,
        plan: &FeaturePlan,
        policy: &Policy,
        flags: BuildFlags,
        draft: &mut Draft,
    ) -> Result<()> {
        let resolved = lbox_features::resolve(&Request {
            features: &plan.team,
            personal: &plan.personal,
            override_order: &plan.install_order,
            config_file: &plan.config,
            project: self.project,
            outside: &plan.outside,
            lock: match flags {
                BuildFlags { frozen_lockfile: true, .. } => LockMode::Frozen,
                BuildFlags { update_lockfile: true, .. } => LockMode::Update,
                BuildFlags { no_lockfile: true, .. } => LockMode::Ignore,
                BuildFlags { spares_workspace: true, .. } => LockMode::Read,
                _ => LockMode::Write,
            },
            refresh: flags.pull,
            cache: &self.context.dirs.cache,
            registries: &images::registries(self.context)?,
            home: &self.context.user.home,
            guard: &|host, port, addresses| policy.check_fetch(host, port, addresses),
        })?;
        resolved.notices.iter().for_each(output::notice);
        for id in resolved.ids().filter(|id| FeaturePlan::is_local(id)) {
            draft.inputs.push(Fingerprint::of_folder(&plan.folder().join(id))?);
        }
        let users = Users { container: plan.container_user.as_deref(), remote: plan.remote_user.as_deref() };
        for (name, folder) in resolved.add_to(&mut draft.recipe, users, self.metadata.clone())? {
            // A running box may have made it a link since it was checked. `whole` refuses a later one.
            let real = lbox_base::host_path::real(&folder);
            let is_allowed =
                real.starts_with(self.project) || plan.outside.values().any(|path| *path == real);
            if folder.starts_with(self.project) && !is_allowed {
                let message = format!("{} now leads out of the project", folder.display());
                return Err(Report::new(message).or_hint("stop the box, and check what changed it"));
            }
            draft.contexts.insert(name, Files::whole(&real)?);
        }
        Ok(())
    }
}
