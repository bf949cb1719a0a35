//! Without a cgroup: what a box's processes use, from `/proc`.

use std::collections::BTreeMap;
use std::time::Duration;

use lbox_base::{Context, Result};
use procfs::process::{Process, Stat, all_processes};
use rustix::process::Pid;

use crate::Usage;

#[derive(Debug)]
pub(crate) struct Processes {
    supervisor: i32,
    by_parent: BTreeMap<i32, Vec<Stat>>,
}

impl Processes {
    pub fn of(supervisor: Pid) -> Result<Self> {
        let mut by_parent = BTreeMap::<_, Vec<_>>::new();
        let all = all_processes().context("cannot list the box's processes")?;
        for stat in all.filter_map(|process| process.ok()?.stat().ok()) {
            by_parent.entry(stat.ppid).or_default().push(stat);
        }
        Ok(Self { supervisor: supervisor.as_raw_pid(), by_parent })
    }

    /// An init inherits the orphans of its container, so these are all of them.
    pub fn usage_below(&self, inits: &[i32]) -> Usage {
        let children = |pid| self.by_parent.get(&pid).into_iter().flatten();
        let is_init = |stat: &&Stat| pid_for_parent(stat.pid).is_some_and(|pid| inits.contains(&pid));
        let mut left: Vec<_> = children(self.supervisor).filter(is_init).collect();
        let below = std::iter::from_fn(|| left.pop().inspect(|stat| left.extend(children(stat.pid))));
        // Pids that were used again during the listing could make a circle.
        below.take(self.by_parent.values().map(Vec::len).sum()).map(usage).sum()
    }
}

/// What an init is called in the namespace above its own.
fn pid_for_parent(pid: i32) -> Option<i32> {
    Process::new(pid).ok()?.status().ok()?.nspid?.into_iter().nth_back(1)
}

fn usage(stat: &Stat) -> Usage {
    let ticks = stat.utime + stat.stime + (stat.cutime + stat.cstime).unsigned_abs();
    Usage {
        memory: share_of_memory(stat.pid).unwrap_or(stat.rss * procfs::page_size()),
        cpu: Duration::from_millis(ticks * 1000 / procfs::ticks_per_second()),
        processes: stat.num_threads.unsigned_abs(),
        oom_kills: None,
    }
}

/// A page that several processes have counts once in all.
fn share_of_memory(pid: i32) -> Option<u64> {
    let rollup = Process::new(pid).ok()?.smaps_rollup().ok()?;
    rollup.memory_map_rollup.iter().next()?.extension.map.get("Pss").copied()
}
