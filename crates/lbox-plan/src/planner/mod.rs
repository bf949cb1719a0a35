//! From a project to its Plan. Whatever reaches the host passes through [`Ledger::ask`].

mod build;
mod build_features;
mod build_hidden;
mod build_options;
mod build_paths;
mod build_steps;
mod compose;
mod desktop;
mod devices;
mod egress;
mod environment;
mod image;
mod kernel;
mod ledger;
mod lifecycle;
mod mounts;
mod network;
mod options;
mod port_rules;
mod private;
mod run;
#[cfg(test)]
mod tests;
mod wishes;

use std::collections::BTreeSet;
use std::path::PathBuf;

use lbox_base::Result;

pub use self::build::{build_outline, build_plan};
pub use self::compose::{ComposeOutline, ServiceOutline, compose_outline};
pub use self::compose::{ServiceImage, service_images};
pub(crate) use self::image::ungranted;
pub use self::image::{ImageSource, image_source};
pub(crate) use self::ledger::is_harmless;
use self::ledger::{Ledger, Phase};
pub use self::run::Run;
use self::wishes::Wishes;
use crate::{
    Decision, Decisions, Grant, Host, ImageFacts, Limits, Mask, MaskLists, Plan, Project, Request,
    Requirements, Source, State, Task,
};

#[derive(Debug, Clone)]
pub struct Planned {
    /// Holds only what is approved.
    pub plan: Plan,
    pub requests: Vec<Request>,
    /// The file's warnings, and all that lbox does not do as asked. Safe to print.
    pub notices: Vec<String>,
    pub requirements: Requirements,
    /// For a new box's [`Project::env_file_names`].
    pub env_file_names: BTreeSet<String>,
    /// Sources of `-v` in the project, for [`crate::create_folder`].
    pub missing_folders: Vec<PathBuf>,
}

/// What a start would ask for.
#[derive(Debug, Clone)]
pub struct Survey {
    pub requests: Vec<Request>,
    /// `initializeCommand`, to run in the project's folder. Empty unless approved.
    pub initialize: Vec<Task>,
    pub limits: Limits,
    /// Their names may depend on the project's folder, but their order does not.
    pub volumes: Vec<crate::Volume>,
    /// Variables that would be asked for if the host had them.
    unset: BTreeSet<String>,
    saw_image: bool,
    saw_build: bool,
}

impl Survey {
    pub fn undecided(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| request.state == State::Undecided)
    }

    /// Adds what building the image asks for. Only a new box needs that.
    pub fn include_build(&mut self, project: &Project, host: &Host, decisions: &Decisions) -> Result<()> {
        let ledger = Ledger::new(host, decisions, Phase::Survey);
        build::Wanted::gather(project, &ledger)?;
        compose::ask_for_builds(project, &ledger)?;
        let entries = ledger.close()?;
        self.requests.extend(entries.requests);
        self.unset.extend(entries.unset);
        self.saw_build = true;
        Ok(())
    }

    /// Whether this answer is still of use, here or in another shell.
    pub(crate) fn may_ask(&self, decision: &Decision) -> bool {
        self.requests.iter().any(|request| request.grant == decision.grant)
            || (decision.source == Source::Image && !self.saw_image)
            // A device may be unplugged now, or have an ACL only while the user sits at this computer.
            || (decision.grant == Grant::HostGroups
                && self.requests.iter().any(|it| matches!(it.grant, Grant::Device { .. } | Grant::Gpu)))
            || (decision.grant.is_for_build() && !self.saw_build)
            || matches!(&decision.grant, Grant::Variable { name } | Grant::BuildVariable { name } | Grant::ComposeVariable { name } | Grant::EnvFileVariable { name, .. } if self.unset.contains(name))
    }
}

/// Lists the requests. Unlike [`plan`], it does not mind a missing mount source or env file, or a
/// declined folder, and it looks past an undecided variable to what that would lead to.
pub fn survey(
    project: &Project,
    image: Option<&ImageFacts>,
    host: &Host,
    decisions: &Decisions,
) -> Result<Survey> {
    if let Some(run) = &project.run {
        let Planned { plan, requests, .. } =
            run::plan((project, run), image, (host, decisions), Phase::Survey)?;
        let (limits, (initialize, unset, volumes)) = (Limits::of(project, &plan), Default::default());
        return Ok(Survey {
            requests,
            initialize,
            limits,
            volumes,
            unset,
            saw_image: false,
            saw_build: false,
        });
    }
    let ledger = Ledger::new(host, decisions, Phase::Survey);
    let (plan, _) = assemble(project, image, &ledger)?;
    let entries = ledger.close()?;
    let limits = Limits::of(project, &plan);
    let volumes = plan.volumes().cloned().collect();
    let initialize = plan.lifecycle.initialize;
    Ok(Survey {
        requests: entries.requests,
        initialize,
        limits,
        volumes,
        unset: entries.unset,
        saw_image: image.is_some(),
        saw_build: false,
    })
}

/// Makes the Plan. An undecided request counts as declined.
pub fn plan(
    project: &Project,
    image: Option<&ImageFacts>,
    host: &Host,
    decisions: &Decisions,
) -> Result<Planned> {
    if let Some(run) = &project.run {
        return run::plan((project, run), image, (host, decisions), Phase::Start);
    }
    let ledger = Ledger::new(host, decisions, Phase::Start);
    let (plan, requirements) = assemble(project, image, &ledger)?;
    let entries = ledger.close()?;
    Ok(Planned {
        plan,
        requests: entries.requests,
        notices: entries.notices,
        requirements,
        env_file_names: entries.env_file_names,
        missing_folders: entries.missing_folders,
    })
}

fn assemble(
    project: &Project,
    image: Option<&ImageFacts>,
    ledger: &Ledger<'_>,
) -> Result<(Plan, Requirements)> {
    let no_image = ImageFacts::default();
    let wishes = Wishes::gather(project, image.unwrap_or(&no_image), ledger)?;
    let lifecycle = lifecycle::lifecycle(&wishes, ledger)?;
    let kernel = kernel::kernel(&wishes, ledger)?;
    let mounts = mounts::mounts(&wishes, ledger)?;
    let (container_env, remote_env) = environment::variables(&wishes, &mounts.writable, ledger)?;
    let (container_user, remote_user) = environment::users(&wishes, ledger);
    let settings = &ledger.host.settings;
    let mut plan = Plan {
        hostname: network::hostname(&wishes),
        workspace_folder: wishes.workspace_folder.clone(),
        container_user,
        remote_user,
        extra_groups: wishes.options.groups.clone(),
        container_env,
        remote_env,
        env_probe: environment::probe(&wishes),
        main_command: lifecycle::main_command(&wishes, ledger)?,
        mounts: mounts.granted,
        workspace: crate::Workspace {
            review: project.review,
            guard: !project.review && settings.git_guard != Some(false),
            ..Default::default()
        },
        kernel,
        caps: settings.limits.caps(),
        network: network::network(&wishes, ledger)?,
        services: wishes.services(ledger),
        lifecycle,
        stop_with_editor: lifecycle::stop_with_editor(&wishes),
        extensions: wishes.extensions(ledger),
        editor_settings: wishes.merged.vscode.settings.clone().into_iter().collect(),
        dotfiles: settings.dotfiles.clone(),
        keep_home: settings.keep_home.clone(),
        compose: None,
    };
    plan.network.allow.extend(ledger.host.secrets.values().flat_map(|secret| secret.rules.clone()));
    if let Some(stack) = &wishes.stack {
        let mut compose = compose::compose(&wishes, stack, &mut plan, ledger)?;
        compose::own::forward_ports(&wishes, &mut compose, &mut plan.network.ports, ledger);
        plan.compose = Some(compose);
    }
    plan.kernel.host_groups = mounts.host_groups;
    desktop::add(&mut plan, &wishes, ledger);
    let is_mounted = |root: &_| plan.binds().any(|(source, _)| std::path::Path::starts_with(root, source));
    let git_root = project.git_root.as_deref().filter(|root| is_mounted(root));
    plan.workspace.root = git_root.unwrap_or(&project.folder).into();
    let mut masks = MaskLists::in_force(project, ledger.host)?;
    for team in &wishes.merged.lbox {
        masks.add(Mask::Hidden, &team.value.hidden.join("\n"));
        masks.add(Mask::ReadOnly, &team.value.read_only.join("\n"));
    }
    (plan.workspace.hidden, plan.workspace.read_only) = (masks.hidden, masks.read_only);
    wishes.name_the_unsupported(ledger);
    Ok((plan, Requirements(wishes.merged.host_requirements)))
}
