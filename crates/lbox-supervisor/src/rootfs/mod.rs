//! A box's root filesystem with everything that is mounted on it.

mod binds;
mod files;
pub(crate) mod furnishings;
pub mod host_image;
mod kept;
mod layout;
mod mounts;
mod pin;
mod reown;
mod siblings;
mod sockets;
pub(crate) mod system;
mod tools;
mod trust;
pub(crate) mod volumes;
pub(crate) mod workspace;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

pub(crate) use binds::Binds;
use files::Files;
pub use layout::can_map_ids;
use lbox_base::{Report, Result};
use lbox_plan::{Plan, Service};
use lbox_runtime::fs::{Root, Stage};
use lbox_runtime::ids::{Account, RemoteIds};
use lbox_workspace::masks::Sentry;
use mounts::{Mounter, Sources};
pub use reown::reowned_layers;
use siblings::SiblingRoot;
use sockets::Sockets;
pub use system::{EDITOR_DATA, EDITOR_SOCKET, System};
use tools::Tools;
use trust::Trust;
pub use trust::{CA_BUNDLE, CA_STORES, CA_VARIABLES};
use volumes::Volumes;

use crate::boxes::BoxDir;
use crate::{Launch, RootSource};

#[derive(Debug)]
pub(crate) struct Rootfs {
    pub root: Root,
    pub ids: RemoteIds,
    /// The remote user.
    pub account: Account,
    /// The mounts that must reach the box read-only.
    pub read_only: Vec<PathBuf>,
    pub tools: Tools,
    pub listeners: BTreeMap<Service, UnixListener>,
    /// In the order of the Plan's.
    pub siblings: Vec<SiblingRoot>,
    /// Tells when a hidden or read-only path is so no longer.
    pub sentry: Option<Sentry>,
    trust: Trust,
    _volume_locks: Vec<File>,
}

impl Rootfs {
    pub fn assemble(
        launch: &mut Launch,
        dir: &BoxDir,
        stage: &Stage,
        binds: Binds,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let Files { root, ids, account, mut mapping } = Files::mount(launch, dir, stage, notices)?;
        let (launch, plan) = (&*launch, &launch.plan);
        check_users(plan, &root, &account, ids, notices)?;

        let sockets = Sockets::create(stage)?;
        let listen = |service: &Service| Ok((*service, sockets.listen(*service)?));
        let services = plan.services.iter().chain(&[Service::Browser, Service::Status]);
        let listeners = services.map(listen).collect::<Result<_>>()?;

        let (binds, sentry) = binds.protect((launch, dir, stage), notices)?;
        let mut sources = Sources { binds, sockets, volumes: Volumes::new(launch, dir, ids)?, ids };
        let mut mounts = sources.open(&plan.mounts, (&root, stage), Mounter::DevContainer(&account))?;
        workspace::guard::add_main_repository(plan, stage, &mut mounts)?;

        let tools = Tools::create(stage)?;
        let system = System::of(plan, ids);
        let trust = Trust::create(stage, system.owner)?;
        system.mount(&root, stage)?;
        system.mount_own_dir(&root, || {
            system::fill_own_dir(&root, launch, dir)?;
            root.mount_over("/.lbox/tools", &tools.for_box()?)?;
            trust.mount(&root)?;
            sources.sockets.mount_all(&root)?;
            furnishings::place(&root, &launch.furnishings, notices)
        })?;
        let mut read_only = match launch.root {
            RootSource::Host { .. } => host_image::mount(&root)?,
            RootSource::Image { .. } => Vec::new(),
        };
        let folders = plan.main_command.iter().map(|main| &main.working_dir).chain([&plan.workspace_folder]);
        read_only.extend(mounts.attach(&root, folders, plan.kernel.read_only_root)?);

        let mut siblings = Vec::new();
        for sibling in plan.compose.iter().flat_map(|compose| &compose.siblings) {
            let step = format!("cannot prepare the service {}", sibling.member.name);
            let assembled = SiblingRoot::assemble(sibling, (launch, dir, stage), &mut sources, &mut mapping);
            siblings.push(assembled.map_err(|report| report.during(step))?);
        }
        let _volume_locks = sources.volumes.into_locks();
        Ok(Self { root, ids, account, read_only, tools, listeners, siblings, sentry, trust, _volume_locks })
    }

    /// Has the dev container and every service trust these authorities too. Gives notices for the user.
    pub fn trust(&self, plan: &Plan, pem: &str) -> Result<Vec<String>> {
        let mut notices = self.trust.set(&self.root, pem, &plan.container_env)?;
        let planned = plan.compose.iter().flat_map(|compose| &compose.siblings);
        for (sibling, planned) in self.siblings.iter().zip(planned) {
            notices.extend(sibling.trust.set(&sibling.root, pem, &planned.env)?);
        }
        Ok(notices)
    }
}

fn check_users(
    plan: &Plan,
    root: &Root,
    remote: &Account,
    ids: RemoteIds,
    notices: &mut Vec<String>,
) -> Result<()> {
    let named = |report: Report| report.during("cannot use containerUser");
    root.account(&plan.container_user, &[]).map_err(named)?;
    root.account(&plan.remote_user, &plan.extra_groups)?;
    if remote.uid != ids.uid {
        notices.push(format!(
            "the remote user's uid has changed from {} to {}, so the workspace is no longer theirs; `lbox rebuild` mends that",
            ids.uid, remote.uid
        ));
    }
    Ok(())
}

pub(crate) fn in_home(target: &str, account: &Account) -> String {
    match target.strip_prefix("~/") {
        Some(rest) => format!("{}/{rest}", account.home.trim_end_matches('/')),
        None => target.into(),
    }
}
