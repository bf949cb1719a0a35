//! From a project to its Plan. Whatever reaches the host passes through [`Ledger::ask`].
//!
//! Start at `assemble`. It gathers the [`Wishes`] of the file, the image and the user, and then has one
//! module after another fill in its part of the Plan.

mod build;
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
mod survey;
#[cfg(test)]
mod tests;
mod wishes;

use std::collections::BTreeSet;
use std::path::PathBuf;

use lbox_base::Result;

pub use self::build::{build_outline, build_plan};
pub use self::compose::{ComposeOutline, ServiceImage, ServiceOutline, compose_outline, service_images};
pub(crate) use self::image::ungranted;
pub use self::image::{ImageSource, image_source};
pub(crate) use self::ledger::is_harmless;
use self::ledger::{Entries, Ledger, Phase};
pub use self::run::Run;
pub use self::survey::{Survey, survey};
use self::wishes::Wishes;
use crate::{Decisions, Host, ImageFacts, Mask, MaskLists, Plan, Project, Request, Requirements};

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

impl Planned {
    fn new(plan: Plan, requirements: Requirements, entries: Entries) -> Self {
        let Entries { requests, notices, env_file_names, missing_folders, .. } = entries;
        Self { plan, requests, notices, requirements, env_file_names, missing_folders }
    }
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
    Ok(Planned::new(plan, requirements, ledger.close()?))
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
