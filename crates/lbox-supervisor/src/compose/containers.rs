//! The containers of a project's other services.
//!
//! They share the dev container's user namespace, so a volume or the workspace has the same owners in all.

use std::collections::BTreeMap;

use lbox_base::{Report, Result};
use lbox_limits::{DEV_CONTAINER, Limiter};
use lbox_plan::{Plan, Sibling};
use lbox_runtime::container::Init;
use lbox_runtime::fs::Stage;
use lbox_runtime::ids::Namespaces;

use super::ServiceLogs;
use crate::boxes::BoxDir;
use crate::container::Parts;
use crate::rootfs::Rootfs;

/// The namespaces of each station, the dev container's first. A box without Compose has only those.
pub(crate) fn make_stations(plan: &Plan, rootfs: &Rootfs, limiter: &Limiter) -> Result<Vec<Namespaces>> {
    let mut stations = vec![Namespaces::create(&rootfs.ids.box_maps(), limiter.namespace_cap())?];
    for _ in plan.compose.iter().flat_map(|compose| compose.stations.iter().skip(1)) {
        stations.push(stations[0].with_new_network()?);
    }
    Ok(stations)
}

/// Starts the init of each, which lives as long as the box. The conductor starts their commands.
pub(crate) fn start_siblings(
    (plan, dir, stage, limiter): (&Plan, &BoxDir, &Stage, &Limiter),
    rootfs: &Rootfs,
    stations: &[Namespaces],
    notices: &mut Vec<String>,
) -> Result<(BTreeMap<String, Init>, ServiceLogs)> {
    let (mut inits, mut logs) = (BTreeMap::new(), ServiceLogs::default());
    let siblings = plan.compose.iter().flat_map(|compose| &compose.siblings);
    for (tenant, (sibling, files)) in (DEV_CONTAINER + 1..).zip(siblings.zip(&rootfs.siblings)) {
        let Sibling { member, hostname, kernel, extra_groups, .. } = sibling;
        let parts = Parts {
            root: &files.root,
            read_only: &files.read_only,
            namespaces: stations
                .get(member.station)
                .ok_or_else(|| Report::new("a service has no network"))?,
            hostname,
            kernel,
            extra_groups,
            login_variables: false,
            cgroup: limiter.place(tenant)?,
        };
        let init = parts.start(stage, logs.open(dir, &member.name)?, notices);
        let step = format!("cannot start the service {}", member.name);
        inits.insert(member.name.clone(), init.map_err(|report| report.during(step))?);
    }
    Ok((inits, logs))
}
