//! What a running box uses. The command that asks does the reading, which a box can slow down.

use std::iter::Sum;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lbox_base::{Context, Result};
use lbox_plan::Resources;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use crate::cgroup::{counter, memory, pids};
use crate::processes::Processes;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Meter {
    /// As far as they are enforced.
    pub caps: Resources,
    /// The dev container's comes first.
    pub gauges: Vec<Gauge>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gauge {
    pub service: Option<String>,
    /// The lower of its own and the caps, as far as they are enforced.
    pub limits: Resources,
    pub cgroup: Option<PathBuf>,
    /// In the supervisor's process namespace.
    pub(crate) inits: Vec<i32>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    /// In bytes, without the cache that the kernel would drop first.
    pub memory: u64,
    pub cpu: Duration,
    /// With their threads.
    pub processes: u64,
    /// Only a cgroup counts them.
    pub oom_kills: Option<u64>,
}

impl Meter {
    /// One for each gauge.
    pub fn read(&self, supervisor: Pid) -> Result<Vec<Usage>> {
        let cgroups: Option<Vec<_>> = self.gauges.iter().map(|gauge| gauge.cgroup.as_deref()).collect();
        if let Some(cgroups) = cgroups {
            return cgroups.into_iter().map(of_cgroup).collect();
        }
        let processes = Processes::of(supervisor)?;
        Ok(self.gauges.iter().map(|gauge| processes.usage_below(&gauge.inits)).collect())
    }
}

fn of_cgroup(folder: &Path) -> Result<Usage> {
    let held = memory(folder).memory_stat();
    Ok(Usage {
        memory: held.usage_in_bytes.saturating_sub(held.stat.inactive_file),
        cpu: Duration::from_micros(counter(&folder.join("cpu.stat"), "usage_usec").unwrap_or(0)),
        processes: pids(folder).get_pid_current().context("cannot read the box's cgroup")?,
        oom_kills: counter(&folder.join("memory.events"), "oom_kill"),
    })
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            memory: sum.memory + one.memory,
            cpu: sum.cpu + one.cpu,
            processes: sum.processes + one.processes,
            oom_kills: one.oom_kills.map(|count| count + sum.oom_kills.unwrap_or(0)),
        })
    }
}
