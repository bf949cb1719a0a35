//! Entering U0, the user namespace in which lbox owns its images and makes its mounts.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use lbox_base::{Context, Report, Result};
use nix::sched::{CloneFlags, unshare};
use rustix::mount::{MountPropagationFlags, mount_change};
use rustix::process::{Gid, Pid, Signal, Uid, getegid, geteuid, getpid, set_parent_process_death_signal};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::map::{BOX_IDS, Extent, HOST_USER, IdMaps, stored_id};
use super::subordinate::Kind;
use crate::Worker;
use crate::host::{HostUser, remedy};

/// Host root's id in U0 when root runs lbox. No box has it; it lets U0 reach root's own folders.
pub const HOST_ROOT: u32 = stored_id(BOX_IDS);

/// How to make U0 for the user of this process.
///
/// For root, a subordinate id stands in as the host user, so that no id of a box is host root.
#[derive(Debug)]
pub struct Outer {
    maps: IdMaps,
    for_root: bool,
}

impl Outer {
    /// `data` is lbox's data folder, whose files must be stored under the same ids.
    pub fn for_current_user(data: &Path) -> Result<Self> {
        let for_root = geteuid().is_root();
        let maps = if for_root {
            let map = |start| vec![[HOST_USER, start, BOX_IDS + 1], [HOST_ROOT, 0, 1]];
            IdMaps { uids: map(Kind::Uid.root_range_start()?), gids: map(Kind::Gid.root_range_start()?) }
        } else {
            let user = HostUser::current()?;
            let map =
                |id, kind: Kind| Ok::<_, Report>([vec![[HOST_USER, id, 1]], kind.extents(&user)?].concat());
            IdMaps { uids: map(user.uid, Kind::Uid)?, gids: map(getegid().as_raw(), Kind::Gid)? }
        };
        super::claim::check(data, &maps)?;
        Ok(Self { maps, for_root })
    }

    /// For root: the maps of a mount on which root's files belong to its stand-in.
    pub fn root_mount_maps(&self) -> Option<IdMaps> {
        let map = |extents: &[Extent]| {
            let [_, stand_in, _] = extents[0];
            vec![[0, stand_in, 1], [stand_in + 1, stand_in + 1, BOX_IDS]]
        };
        self.for_root.then(|| IdMaps { uids: map(&self.maps.uids), gids: map(&self.maps.gids) })
    }

    /// Moves this process, which must have one thread, into U0 and a mount namespace of its own.
    pub fn enter(&self) -> Result<()> {
        // Only a process outside the new namespace can write its maps.
        let pid = getpid();
        let mapper = Worker::spawn(|parent| {
            parent.receive::<()>().context("the namespace was not made")?;
            if self.for_root { self.maps.write(pid) } else { self.write_with_helpers(pid) }
        })?;
        let forbidden = |report: Report| report.or_hint(remedy::user_namespaces());
        unshare(CloneFlags::CLONE_NEWUSER).context("cannot make a user namespace").map_err(forbidden)?;
        mapper.channel.send(&()).context("cannot ask for id maps")?;
        mapper.result::<()>()?;

        // Under AppArmor's restriction, these first uses of a capability are what fails.
        let powerless = "the new user namespace gives no capabilities";
        unshare(CloneFlags::CLONE_NEWNS).context(powerless).map_err(forbidden)?;
        // What the host unmounts must go here too, or a box would keep every disk busy.
        mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)
            .context(powerless)
            .map_err(forbidden)?;
        if self.for_root {
            super::become_user(Uid::ROOT, Gid::ROOT, &[]).context("cannot leave host root")?;
        }
        Ok(())
    }

    /// Does `work` in U0, in a child that dies with this process.
    pub fn run<T: Serialize + DeserializeOwned>(data: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
        Self::run_after(data, || (), |()| work())
    }

    /// Like [`Self::run`], after the child has done `first` on the host.
    pub fn run_after<F, T: Serialize + DeserializeOwned>(
        data: &Path,
        first: impl FnOnce() -> F,
        work: impl FnOnce(F) -> Result<T>,
    ) -> Result<T> {
        let outer = Self::for_current_user(data)?;
        let parent = getpid();
        let worker = Worker::spawn(|_| {
            let done = first();
            outer.enter()?;
            set_parent_process_death_signal(Some(Signal::KILL))
                .context("cannot tie a process to its parent")?;
            if rustix::process::getppid() != Some(parent) {
                return Err(Report::new("the command has ended"));
            }
            work(done)
        })?;
        worker.result()
    }

    fn write_with_helpers(&self, pid: Pid) -> Result<()> {
        let start = |program: &'static str, extents: &[Extent]| {
            let mut command = Command::new(program);
            command.arg(pid.as_raw_pid().to_string()).args(extents.as_flattened().iter().map(u32::to_string));
            match command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn() {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    Err(Report::new(format!("{program} is not installed")).or_hint(remedy::UIDMAP.install()))
                }
                started => Ok((program, started.with_context(|| format!("cannot run {program}"))?)),
            }
        };
        for (program, child) in [start("newuidmap", &self.maps.uids)?, start("newgidmap", &self.maps.gids)?] {
            let output = child.wait_with_output().with_context(|| format!("cannot wait for {program}"))?;
            if !output.status.success() {
                let said = String::from_utf8_lossy(&output.stderr);
                return Err(Report::new(format!("{program} failed: {}", said.trim())).or_hint(format!(
                    "{program} must be setuid root or have file capabilities, and your current group must \
                     be your account's primary one (leave any `newgrp` shell)"
                )));
            }
        }
        Ok(())
    }
}
