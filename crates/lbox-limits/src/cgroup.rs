//! The cgroups of one box or build.
//!
//! ```text
//! lbox-…/               delegated
//!   lbox/               the supervisor, the gateway and the git guard, with no limit
//!   box/                the user's caps
//!     dev/              the dev container's limits
//!       main/ engine/   its processes, and its Podman's
//!     service-NAME/     a service's limits
//!       main/
//! ```
//!
//! A container's cgroup namespace begins at its leaf. The remote user owns these files and may be able to
//! mount them, so every limit that counts lies above that. The leaf has a copy for programs that size
//! themselves by it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use cgroups_rs::fs::MaxValue;
use cgroups_rs::fs::cpu::CpuController;
use cgroups_rs::fs::cpuset::CpuSetController;
use cgroups_rs::fs::memory::MemController;
use cgroups_rs::fs::pid::PidController;
use lbox_base::{Context, Report, Result};
use lbox_plan::Resources;
use lbox_runtime::fs::fd_path;

pub(crate) const NEEDED: [&str; 2] = ["memory", "pids"];
pub(crate) const OPTIONAL: [&str; 2] = ["cpu", "cpuset"];
pub(crate) const WHOLE: &str = "box";
const OWN: &str = "lbox";
/// In microseconds.
const CPU_PERIOD: u64 = 100_000;
/// The threads that lbox's own processes must still be able to start.
const OWN_PROCESSES: u64 = 128;

/// A delegated cgroup that this process has entered.
#[derive(Debug)]
pub struct Cgroup {
    path: PathBuf,
    /// The launcher covers the path.
    folder: File,
    controllers: String,
    is_scope: bool,
}

impl Cgroup {
    pub(crate) fn enter(path: PathBuf, is_scope: bool) -> Result<Self> {
        let step = || format!("cannot use the cgroup {}", path.display());
        let controllers = fs::read_to_string(path.join("cgroup.controllers")).with_context(step)?;
        let folder = File::open(&path).with_context(step)?;
        let cgroup = Self { path: path.clone(), folder, controllers, is_scope };
        let move_in = || {
            NEEDED.into_iter().try_for_each(|controller| cgroup.require(controller))?;
            let own = path.join(OWN);
            fs::create_dir(&own).and_then(|()| fs::write(own.join("cgroup.procs"), "0")).with_context(step)
        };
        move_in().inspect_err(|_| drop(cgroup.leftover().map(crate::folder::remove)))?;
        Ok(cgroup)
    }

    /// On the host.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What would stay when the last process has gone, as there is no systemd to remove it.
    pub fn leftover(&self) -> Option<&Path> {
        (!self.is_scope).then_some(&self.path)
    }

    pub fn require(&self, controller: &str) -> Result<()> {
        if self.controllers.split_whitespace().any(|name| name == controller) {
            return Ok(());
        }
        let fix = if self.is_scope {
            "run `sudo systemctl edit user@.service`, add `Delegate=cpu cpuset memory pids` under `[Service]`, and reboot".into()
        } else {
            format!("add `+{controller}` to cgroup.subtree_control in each cgroup above yours")
        };
        Err(Report::new(format!("the {controller} controller is not delegated to you")).or_hint(fix))
    }

    pub(crate) fn at(&self, below: &str) -> PathBuf {
        fd_path(&self.folder).join(below)
    }

    /// What the limit on the whole cgroup leaves to a box, if there is one.
    pub(crate) fn room_for_processes(&self) -> Option<u64> {
        let MaxValue::Value(all) = pids(&self.at("")).get_pid_max().ok()? else { return None };
        let all = all.unsigned_abs();
        Some(all.saturating_sub(OWN_PROCESSES).max(all / 2))
    }

    /// Makes a cgroup unless it is there. `controllers` are those that its limits, or its children's, need.
    pub(crate) fn add(&self, below: &str, limits: &Resources, controllers: &[&str]) -> Result<()> {
        let folder = self.at(below);
        let make = || {
            hand_down(&self.at(below.rsplit_once('/').map_or("", |(parent, _)| parent)), controllers)?;
            fs::create_dir(&folder)
        };
        match make() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(()),
            made => made.with_context(|| format!("cannot create a cgroup in {}", self.path.display()))?,
        }
        if below == WHOLE {
            // Cgroups that a box made would cost memory that no limit counts.
            fs::write(folder.join("cgroup.max.depth"), "2").context("cannot limit the box's cgroups")?;
        }
        apply(&folder, limits)
    }
}

/// `cgroups-rs` can do this too, but it would also write to every cgroup above.
pub(crate) fn hand_down(folder: &Path, controllers: &[&str]) -> io::Result<()> {
    let words: Vec<_> = controllers.iter().map(|name| format!("+{name}")).collect();
    fs::write(folder.join("cgroup.subtree_control"), words.join(" "))
}

fn apply(folder: &Path, limits: &Resources) -> Result<()> {
    // A negative number is no limit.
    let signed = |number: u64| i64::try_from(number).unwrap_or(-1);
    if let Some(bytes) = limits.memory {
        memory(folder).set_limit(signed(bytes)).context("cannot set the memory limit")?;
        // A kernel that does not count swap has no such file.
        if folder.join("memory.swap.max").exists() {
            let swap = signed(limits.swap.unwrap_or(bytes));
            memory(folder).set_memswap_limit(swap).context("cannot set the swap limit")?;
        }
    }
    if let Some(millicpus) = limits.millicpus {
        let quota = signed(millicpus * (CPU_PERIOD / 1000));
        let set = cpu(folder).set_cfs_quota_and_period(Some(quota), Some(CPU_PERIOD));
        set.context("cannot set the CPU limit")?;
    }
    if let Some(shares) = limits.cpu_shares {
        // The defaults are 1024 shares and a weight of 100.
        let weight = (shares.saturating_mul(100) / 1024).clamp(1, 10_000);
        cpu(folder).set_shares(weight).context("cannot set the CPU shares")?;
    }
    if let Some(list) = &limits.cpuset {
        let set = CpuSetController::new(folder.into(), PathBuf::new(), true).set_cpus(list);
        set.with_context(|| format!("cannot keep the box to the CPUs {list}"))
            .map_err(|report| report.or_hint("name only CPUs that this computer has"))?;
    }
    if let Some(count) = limits.processes {
        pids(folder).set_pid_max(MaxValue::Value(signed(count))).context("cannot set the process limit")?;
    }
    Ok(())
}

pub(crate) fn memory(folder: &Path) -> MemController {
    MemController::new(folder.into(), PathBuf::new(), true)
}

pub(crate) fn pids(folder: &Path) -> PidController {
    PidController::new(folder.into(), PathBuf::new(), true)
}

fn cpu(folder: &Path) -> CpuController {
    CpuController::new(folder.into(), PathBuf::new(), true)
}

/// A number from a file of `KEY NUMBER` lines.
pub(crate) fn counter(file: &Path, key: &str) -> Option<u64> {
    counter_in(File::open(file).ok()?, key)
}

pub(crate) fn counter_in(file: File, key: &str) -> Option<u64> {
    let numbers = cgroups_rs::fs::flat_keyed_to_hashmap(file).ok()?;
    u64::try_from(*numbers.get(key)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_written_in_the_kernels_units() {
        let written = |limits: Resources| {
            let folder = tempfile::tempdir().unwrap();
            for file in ["cpu.max", "memory.swap.max"] {
                fs::write(folder.path().join(file), "max 100000").unwrap();
            }
            apply(folder.path(), &limits).unwrap();
            ["memory.max", "memory.swap.max", "cpu.max", "cpu.weight", "pids.max"]
                .map(|file| fs::read_to_string(folder.path().join(file)).unwrap_or_default())
        };
        let (memory, millicpus, cpu_shares, processes) = (Some(1 << 26), Some(1500), Some(512), Some(99));
        let limits = Resources { memory, millicpus, cpu_shares, processes, ..Resources::default() };
        assert_eq!(written(limits.clone()), ["67108864", "67108864", "150000 100000", "50", "99"]);
        assert_eq!(written(Resources { swap: Some(0), ..limits.clone() })[1], "0");
        assert_eq!(written(Resources { swap: Some(u64::MAX), ..limits })[1], "max");
    }
}
