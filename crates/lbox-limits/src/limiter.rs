//! Which of the wanted limits can hold here, and what has run into them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Seek;
use std::os::fd::{AsFd, BorrowedFd};

use lbox_base::{Context, Report, Result};
use lbox_plan::Resources;

use crate::cgroup::{NEEDED, WHOLE, counter, counter_in};
use crate::{Cgroup, Gauge, Meter};

/// Its place among a limiter's tenants.
pub const DEV_CONTAINER: usize = 0;

/// A container, and the limits of its own. The dev container's hold its Podman too.
#[derive(Debug, Clone, Default)]
pub struct Tenant {
    /// Its name as a Compose service.
    pub service: Option<String>,
    pub limits: Resources,
}

/// Holds only the limits that are enforced.
#[derive(Debug)]
pub struct Limiter {
    cgroup: Option<Cgroup>,
    controllers: Vec<&'static str>,
    caps: Resources,
    tenants: Vec<Tenant>,
    alarm: Option<File>,
}

/// How often each tenant had run into each limit, when someone last looked.
#[derive(Debug, Default)]
pub struct Incidents(BTreeMap<(usize, &'static str), u64>);

impl Limiter {
    /// `caps` are for all tenants together. Each limit that cannot hold gets a notice.
    pub fn new(
        cgroup: Result<Cgroup>,
        mut caps: Resources,
        mut tenants: Vec<Tenant>,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        // Without a cgroup, processes can still be counted, but only for a whole user namespace.
        if let (Err(_), [only]) = (&cgroup, &mut tenants[..]) {
            caps.processes = only.limits.within(&caps).processes;
            only.limits.processes = None;
        }
        let process_cap = caps.processes;
        let mut controllers = Vec::from(NEEDED);
        let (mut lost, mut reason) = (Vec::new(), None);
        for limits in tenants.iter_mut().map(|tenant| &mut tenant.limits).chain([&mut caps]) {
            let mut holds = |what, controller| {
                let found = cgroup.as_ref().map_err(Clone::clone).and_then(|it| it.require(controller));
                let (list, word) =
                    if found.is_ok() { (&mut controllers, controller) } else { (&mut lost, what) };
                list.extend(Some(word).filter(|word| !list.contains(word)));
                found.map_err(|report| reason = Some(report)).is_ok()
            };
            limits.memory.take_if(|_| !holds("memory", "memory"));
            limits.millicpus.take_if(|_| !holds("CPU", "cpu"));
            limits.cpu_shares.take_if(|_| !holds("CPU", "cpu"));
            limits.cpuset.take_if(|_| !holds("the choice of CPUs", "cpuset"));
            limits
                .processes
                .take_if(|count| Some(*count) != process_cap && !holds("a service's processes", "pids"));
        }
        if let Some(reason) = reason {
            let lost = lost.join(" and ");
            notices.push(format!("limits on {lost} are not enforced: {reason}; `lbox doctor` has the fix"));
        }

        let mut limiter = Self { cgroup: cgroup.ok(), controllers, caps, tenants, alarm: None };
        if let Some(cgroup) = &limiter.cgroup {
            let room = Resources { processes: cgroup.room_for_processes(), ..Resources::default() };
            limiter.caps = limiter.caps.within(&room);
            cgroup.add(WHOLE, &limiter.caps, &limiter.controllers)?;
            let events = File::open(cgroup.at(WHOLE).join("memory.events"));
            limiter.alarm = Some(events.context("cannot watch the box's memory")?);
            for (index, tenant) in limiter.tenants.iter().enumerate() {
                cgroup.add(&limiter.group(index), &tenant.limits, &limiter.controllers)?;
            }
        }
        Ok(limiter)
    }

    pub fn cgroup(&self) -> Option<&Cgroup> {
        self.cgroup.as_ref()
    }

    /// The cap that the user namespace must keep, since no cgroup does.
    pub fn namespace_cap(&self) -> Option<u64> {
        self.caps.processes.filter(|_| self.cgroup.is_none())
    }

    /// Where a tenant's container is to start, below the cgroup.
    pub fn place(&self, tenant: usize) -> Result<Option<String>> {
        self.leaf(tenant, "main")
    }

    pub fn place_of_engine(&self) -> Result<Option<String>> {
        self.leaf(DEV_CONTAINER, "engine")
    }

    /// Has priority data, for `poll`, from when memory runs short until [`Self::oom_kills`] is called.
    pub fn alarm(&self) -> Option<BorrowedFd<'_>> {
        self.alarm.as_ref().map(AsFd::as_fd)
    }

    pub fn drop_alarm(&mut self) {
        self.alarm = None;
    }

    /// Of all tenants together.
    pub fn oom_kills(&self) -> u64 {
        // A copy of the descriptor shares its position, and what it has been told.
        let events =
            self.alarm.as_ref().and_then(|mut alarm| alarm.rewind().and_then(|()| alarm.try_clone()).ok());
        events.and_then(|events| counter_in(events, "oom_kill")).unwrap_or(0)
    }

    /// What has run into a limit since `known`, which it brings up to date.
    pub fn news(&self, known: &mut Incidents) -> Vec<Report> {
        let Some(cgroup) = &self.cgroup else { return Vec::new() };
        let mut news = Vec::new();
        for (index, tenant) in self.tenants.iter().enumerate() {
            let group = cgroup.at(&self.group(index));
            let mut since =
                |what, now: u64| now.saturating_sub(known.0.insert((index, what), now).unwrap_or(0));
            let (place, limits) = (tenant.described(index), tenant.limits.within(&self.caps));
            let hint = |is_own: bool, own: &str, key: &str| match is_own {
                true => format!("raise {own} in the project's configuration, and run `lbox rebuild`"),
                false => format!("raise `{key}` under [limits] in your settings, and start the box again"),
            };

            let killed = since("memory", counter(&group.join("memory.events"), "oom_kill").unwrap_or(0));
            if killed > 0 {
                let count = if killed == 1 { "a process".into() } else { format!("{killed} processes") };
                let message = format!("the kernel killed {count} {place} for lack of memory");
                news.push(match limits.memory {
                    Some(bytes) => Report::new(format!("{message}; the limit is {} MiB", bytes >> 20))
                        .or_hint(hint(limits.memory != self.caps.memory, "the memory limit", "memory")),
                    None => Report::new(message),
                });
            }
            // Older kernels count a refusal where the process is, and newer ones where the limit is.
            let places = ["main", "engine", "."].into_iter().chain((index == DEV_CONTAINER).then_some(".."));
            let refused = places.filter_map(|place| counter(&group.join(place).join("pids.events"), "max"));
            if let (1.., Some(count)) = (since("processes", refused.sum()), limits.processes) {
                let report =
                    Report::new(format!("the limit of {count} processes and threads was reached {place}"));
                news.push(report.or_hint(hint(
                    limits.processes != self.caps.processes,
                    "the process limit",
                    "processes",
                )));
            }
        }
        news
    }

    /// `inits` gives the pids of a tenant's inits, as this process sees them.
    pub fn meter(&self, inits: impl Fn(usize) -> Vec<i32>) -> Meter {
        let gauge = |(index, tenant): (usize, &Tenant)| Gauge {
            service: tenant.service.clone(),
            limits: tenant.limits.within(&self.caps),
            cgroup: self.cgroup.as_ref().map(|cgroup| cgroup.path().join(self.group(index))),
            inits: inits(index),
        };
        Meter { caps: self.caps.clone(), gauges: self.tenants.iter().enumerate().map(gauge).collect() }
    }

    fn group(&self, tenant: usize) -> String {
        match &self.tenants[tenant].service {
            Some(name) if tenant != DEV_CONTAINER => format!("{WHOLE}/service-{name}"),
            _ => format!("{WHOLE}/dev"),
        }
    }

    /// Made at each start, since libcontainer removes the cgroup of a container that fails to.
    fn leaf(&self, tenant: usize, name: &str) -> Result<Option<String>> {
        let Some(cgroup) = &self.cgroup else { return Ok(None) };
        let leaf = format!("{}/{name}", self.group(tenant));
        let shown = Resources { cpu_shares: None, ..self.tenants[tenant].limits.within(&self.caps) };
        cgroup.add(&leaf, &shown, &self.controllers).map(|()| Some(leaf))
    }
}

impl Tenant {
    fn described(&self, index: usize) -> String {
        match &self.service {
            Some(name) if index != DEV_CONTAINER => format!("in the service {name}"),
            _ => "in the box".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_cgroup(limits: &[Resources]) -> (Option<u64>, Vec<String>) {
        let caps = Resources { processes: Some(500), ..Resources::default() };
        let tenants = limits.iter().map(|limits| Tenant { service: None, limits: limits.clone() }).collect();
        let mut notices = Vec::new();
        let limiter = Limiter::new(Err(Report::new("no cgroup")), caps, tenants, &mut notices).unwrap();
        assert!(limiter.meter(|_| Vec::new()).gauges.iter().all(|gauge| gauge.limits.memory.is_none()));
        (limiter.namespace_cap(), notices)
    }

    #[test]
    fn without_a_cgroup_only_what_cannot_hold_is_named() {
        let processes = |count| Resources { processes: Some(count), ..Resources::default() };
        assert_eq!(without_cgroup(&[Resources::default()]), (Some(500), vec![]));
        assert_eq!(without_cgroup(&[processes(50)]), (Some(50), vec![]));
        assert_eq!(without_cgroup(&[processes(5000)]), (Some(500), vec![]));

        let (cap, notices) =
            without_cgroup(&[Resources { memory: Some(1 << 30), ..processes(50) }, processes(60)]);
        assert_eq!(cap, Some(500));
        assert!(
            notices[0].starts_with("limits on memory and a service's processes are not enforced: no cgroup")
        );
    }
}
