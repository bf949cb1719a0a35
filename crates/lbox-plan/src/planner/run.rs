//! The Plan of `lbox run`: that of a folder without a configuration, within the configuration's limits.

use std::path::{Path, PathBuf};

use lbox_base::Result;
use serde::{Deserialize, Serialize};

use super::ledger::{Ledger, Phase};
use super::{Planned, assemble};
use crate::host_path::Resolved;
use crate::{
    Decisions, EnvProbe, Grant, HOST_IMAGE, Host, ImageFacts, Mount, MountSource, Network, Plan, Project,
    Service, Settings, Volume, VolumeScope,
};

/// What sets a throw-away box apart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// All that it sees of the project: the project's folder, or one below. Canonical.
    pub folder: PathBuf,
    pub read_only: bool,
    /// As Docker's `--mount` or `-v` takes them. They are the user's own, and need no grant.
    pub mounts: Vec<String>,
    /// These too.
    #[serde(default)]
    pub desktop: Vec<crate::Desktop>,
    #[serde(default)]
    pub devices: Vec<String>,
    /// The name of a home that persists. Safe as a file name.
    pub home: Option<String>,
}

/// The only request that a run makes is the one for its folder.
pub(super) fn plan(
    (project, run): (&Project, &Run),
    image: Option<&ImageFacts>,
    (host, decisions): (&Host, &Decisions),
    phase: Phase,
) -> Result<Planned> {
    let Run { mounts, desktop, devices, .. } = run.clone();
    let settings = Settings { mounts, desktop, devices, ..limits_of(&host.settings) };
    let (host, decisions) = (Host { settings, ..host.clone() }, decisions.about_the_folder());
    let project = Project {
        image: project.image.clone().or(Some(HOST_IMAGE.into())),
        git_root: None,
        review: false,
        within: None,
        ..project.clone()
    };
    let ledger = Ledger::new(&host, &decisions, phase);
    let (mut plan, requirements) = assemble(&Project { config: None, ..project.clone() }, image, &ledger)?;
    let mut entries = ledger.close()?;
    entries.requests.retain(|request| matches!(request.grant, Grant::Folder { .. }));

    if let Some(config) = &project.config {
        // A survey does not mind what is missing for a real box.
        let (configured, _) = assemble(&project, image, &Ledger::new(&host, &decisions, Phase::Survey))?;
        take_limits(&mut plan, configured, &project.folder);
        // Otherwise one run could lift the limits of the next, also by renaming the file's folder.
        let (file, usual) = (Resolved::new(&config.path)?.path, project.folder.join(".devcontainer"));
        protect(&mut plan, if file.starts_with(&usual) { &usual } else { &file }, &project.folder);
    }
    narrow(&mut plan, run, &project.folder);
    plan.mounts.extend(run.home.clone().map(home));
    plan.services.retain(|service| matches!(service, Service::Agent | Service::Desktop(_)));
    plan.lifecycle.steps.clear();
    plan.network.ports.clear();
    (plan.main_command, plan.env_probe) = (None, EnvProbe::None);
    Ok(Planned::new(plan, requirements, entries))
}

/// Without what would fill the home or the environment.
fn limits_of(settings: &Settings) -> Settings {
    let (env, features, dotfiles, keep_home) = Default::default();
    Settings { env, features, dotfiles, keep_home, ..settings.clone() }
}

fn take_limits(plan: &mut Plan, configured: Plan, folder: &Path) {
    let Network { mode, allow, allow_public, deny, .. } = configured.network;
    plan.network = Network { mode, allow, allow_public, deny, ..plan.network.clone() };
    plan.services.retain(|service| configured.services.contains(service));
    plan.workspace.hidden = configured.workspace.hidden;
    plan.workspace.read_only = configured.workspace.read_only;
    plan.kernel.no_new_privileges |= configured.kernel.no_new_privileges;
    plan.kernel.resources = configured.kernel.resources;

    // What the configuration lays over a part of its workspace, to hide it or to keep it from changing.
    let Some(workspace) = configured.mounts.iter().find(|mount| mount.bound() == Some(folder)) else {
        return;
    };
    for mount in &configured.mounts {
        let Ok(below) = Path::new(&mount.target).strip_prefix(&workspace.target) else { continue };
        let target = in_workspace(plan, below);
        if mount.read_only && mount.bound() == Some(&folder.join(below)) {
            protect(plan, &folder.join(below), folder);
        } else if mount.bound() == Some(Path::new("/dev/null")) && folder.join(below).exists() {
            plan.mounts.push(Mount { target, ..mount.clone() });
        }
    }
}

/// Makes a path read-only, if it is in the project's folder.
fn protect(plan: &mut Plan, path: &Path, folder: &Path) {
    let Some(below) = path.strip_prefix(folder).ok().filter(|_| path.exists()) else { return };
    let target = in_workspace(plan, below);
    plan.mounts.retain(|mount| mount.target != target);
    let first_inside = plan.mounts.iter().position(|mount| Path::new(&mount.target).starts_with(&target));
    let mount = Mount { source: MountSource::Bind(path.into()), target, read_only: true };
    plan.mounts.insert(first_inside.unwrap_or(plan.mounts.len()), mount);
}

/// Leaves only the run's own folder of the workspace, in the place that it has in the whole.
fn narrow(plan: &mut Plan, run: &Run, folder: &Path) {
    let whole = plan.workspace_folder.clone();
    let own = in_workspace(plan, run.folder.strip_prefix(folder).unwrap_or(Path::new("")));
    let is_above = |mount: &Mount| Path::new(&own).starts_with(&mount.target);
    let read_only = run.read_only || plan.mounts.iter().any(|mount| is_above(mount) && mount.read_only);
    plan.mounts.retain(|mount| {
        let target = Path::new(&mount.target);
        !target.starts_with(&whole) || (target.starts_with(&own) && !is_above(mount))
    });
    plan.mounts
        .insert(0, Mount { source: MountSource::Bind(run.folder.clone()), target: own.clone(), read_only });
    plan.workspace_folder = own;
}

fn home(name: String) -> Mount {
    let source = MountSource::Volume(Volume { name, scope: VolumeScope::Home, seed: true });
    Mount { source, target: "~/".into(), read_only: false }
}

fn in_workspace(plan: &Plan, below: &Path) -> String {
    format!("{}/{}", plan.workspace_folder, below.display()).trim_end_matches('/').into()
}
