//! A service's limits on memory, CPU and processes, which Compose has two spellings for.

use std::collections::BTreeMap;

use lbox_base::Result;

use super::Reading;
use super::fields::Fields;
use super::values::{expected, integer, size, string, text};
use crate::Node;

/// A key, the flag of `docker run` that it stands for, and what checks its value.
type Key = (&'static str, &'static str, fn(&Node) -> Result<String>);

const OF_SERVICE: &[Key] = &[
    ("mem_limit", "memory", bytes),
    ("memswap_limit", "memory-swap", bytes),
    ("cpus", "cpus", fraction),
    ("cpu_period", "cpu-period", whole),
    ("cpu_quota", "cpu-quota", whole),
    ("cpu_shares", "cpu-shares", whole),
    ("cpuset", "cpuset-cpus", string),
    ("pids_limit", "pids-limit", whole),
];
const OF_DEPLOY: &[Key] =
    &[("memory", "memory", bytes), ("cpus", "cpus", fraction), ("pids", "pids-limit", whole)];
const UNHONOURED_IN_DEPLOY: &str =
    "endpoint_mode labels mode placement replicas restart_policy rollback_config update_config";

impl Reading<'_> {
    /// As in Compose, `deploy` wins.
    pub(super) fn limits(&mut self, service: &mut Fields<'_>) -> Result<BTreeMap<String, String>> {
        let mut flags = take(service, OF_SERVICE)?;
        let Some(mut deploy) = service.maybe("deploy", Fields::new)? else { return Ok(flags) };
        if let Some(mut resources) = deploy.maybe("resources", Fields::new)? {
            if let Some(mut limits) = resources.maybe("limits", Fields::new)? {
                flags.extend(take(&mut limits, OF_DEPLOY)?);
                limits.finish(self, "deploy.resources.limits.", "");
            }
            // These are read with `gpus`.
            resources.pass_over(&["reservations"]);
            resources.finish(self, "deploy.resources.", "");
        }
        deploy.finish(self, "deploy.", UNHONOURED_IN_DEPLOY);
        Ok(flags)
    }
}

fn take(fields: &mut Fields<'_>, keys: &[Key]) -> Result<BTreeMap<String, String>> {
    let mut flags = BTreeMap::new();
    for (key, flag, read) in keys {
        // An unset variable leaves empty text.
        if let Some(node) = fields.node(key).filter(|node| node.scalar() != Some("")) {
            flags.insert((*flag).into(), read(node)?);
        }
    }
    Ok(flags)
}

fn bytes(node: &Node) -> Result<String> {
    if text(node)? == "-1" { string(node) } else { Ok(size(node)?.to_string()) }
}

fn whole(node: &Node) -> Result<String> {
    Ok(integer::<i64>(node)?.to_string())
}

fn fraction(node: &Node) -> Result<String> {
    let number = text(node)?.parse::<f64>().map_err(|_| expected(node, "a number, such as `1.5`"))?;
    Ok(number.to_string())
}
