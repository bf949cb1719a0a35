//! A box's root filesystem with everything that is mounted on it.

mod binds;
mod files;
pub(crate) mod furnishings;
pub mod host_image;
mod kept;
mod pin;
mod reown;
mod sockets;
pub(crate) mod system;
mod tools;
pub(crate) mod volumes;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

pub(crate) use binds::Binds;
use files::Files;
pub use files::can_map_ids;
use lbox_base::{Report, Result};
use lbox_plan::{MountSource, Plan, Service};
use lbox_runtime::fs::{Kind, Mount, Root, Stage};
use lbox_runtime::ids::{Account, RemoteIds};
use sockets::Sockets;
pub use system::{EDITOR_DATA, EDITOR_SOCKET, System};
use tools::Tools;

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
    _volume_locks: Vec<File>,
}

impl Rootfs {
    pub fn assemble(
        launch: &mut Launch,
        dir: &BoxDir,
        stage: &Stage,
        mut binds: Binds,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let Files { root, ids, account } = Files::mount(launch, dir, stage, notices)?;
        let plan = &launch.plan;
        check_users(plan, &root, &account, ids, notices)?;

        let sockets = Sockets::create(stage)?;
        let listen = |service: &Service| Ok((*service, sockets.listen(*service)?));
        let listeners = plan.services.iter().chain([&Service::Browser]).map(listen).collect::<Result<_>>()?;

        // Volumes are seeded from the image, so they are made before any mount hides a part of it.
        let (mut mounts, mut volume_locks) = (Vec::new(), Vec::new());
        for wanted in &plan.mounts {
            let target = in_home(&wanted.target, &account);
            let mount = match &wanted.source {
                MountSource::Bind(_) => binds.next()?,
                MountSource::Socket(service) => sockets.one(*service)?,
                MountSource::Tmpfs { size, mode, exec } => {
                    Mount::tmpfs(ids.in_outer(0, 0), mode.unwrap_or(0o1777), *size, *exec)?
                }
                MountSource::Volume(volume) => {
                    let (mount, lock) = volumes::open(launch, dir, volume, ids, (&root, &target))?;
                    volume_locks.push(lock);
                    mount
                }
            };
            mounts.push((target, mount, wanted.read_only));
        }
        mounts.sort_by_key(|(target, ..)| target.matches('/').count());

        let tools = Tools::create(stage)?;
        let system = System::of(plan, ids);
        system.mount(&root, stage)?;
        system.mount_own_dir(&root, || {
            system::fill_own_dir(&root, launch, dir)?;
            root.mount_over("/.lbox/tools", &tools.for_box()?)?;
            sockets.mount_all(&root)?;
            furnishings::place(&root, &launch.furnishings, notices)
        })?;
        let mut read_only = match launch.root {
            RootSource::Host { .. } => host_image::mount(&root)?,
            RootSource::Image { .. } => Vec::new(),
        };
        let mut pins = pin::Pins::default();
        for (target, mount, is_read_only) in mounts {
            if is_read_only {
                pins.pin_parents(&root, &target)?;
                read_only.push(root.mount(&target, &mount.read_only()?)?);
            } else {
                root.mount(&target, &mount)?;
                pins.note_writable(&target);
            }
        }

        // Docker makes these too. Where that fails, the first command to need them says so.
        for folder in plan.main_command.iter().map(|main| &main.working_dir).chain([&plan.workspace_folder]) {
            let _ = root.ensure(folder.as_ref(), Kind::Directory);
        }
        if plan.kernel.read_only_root {
            root.make_read_only()?;
            read_only.push("/".into());
        }
        notices.append(&mut binds.notices);
        Ok(Self { root, ids, account, read_only, tools, listeners, _volume_locks: volume_locks })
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
