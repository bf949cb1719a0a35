//! Where `devcontainer.json` and the service that it names meet.

use devcontainer_schema::{ForwardPort, Merged, ShutdownAction};

use super::Stack;
use crate::planner::ledger::Ledger;
use crate::planner::network::forward;
use crate::planner::options::Options;
use crate::planner::wishes::Wishes;
use crate::{Compose, Port, Source, box_path};

/// As with the reference CLI, what the file and the image's label say wins over the service's own.
pub(in crate::planner) fn yield_to(merged: &Merged<Source>, options: &mut Options) {
    if merged.container_user.as_ref().is_some_and(|user| !user.is_empty()) {
        options.user = None;
    }
    options.env.retain(|pair| !merged.container_env.contains_key(pair.split('=').next().unwrap_or(pair)));
    let place = |target: &str| box_path::target(target).ok();
    let taken: Vec<_> = merged.mounts.iter().filter_map(|mount| place(&mount.value.target)).collect();
    options.mounts.retain(|mount| place(&mount.target).is_none_or(|target| !taken.contains(&target)));
}

/// Offers each `db:5432` of `forwardPorts`. `own` are the ports of the dev container's network.
pub(in crate::planner) fn forward_ports(
    wishes: &Wishes<'_>,
    compose: &mut Compose,
    own: &mut Vec<Port>,
    ledger: &Ledger<'_>,
) {
    for wanted in wishes.merged.forward_ports.iter().map(|port| &port.value) {
        let ForwardPort { host: Some(host), port: number @ 1.. } = wanted else { continue };
        let ports = match station_of(host, compose) {
            Some(0) => &mut *own,
            Some(station) => &mut compose.stations[station].ports,
            None => {
                let why = "no service that runs has that name";
                ledger.notice(format!("forwardPorts: {host}:{number} is not forwarded: {why}"));
                continue;
            }
        };
        let port = forward(wanted, wishes);
        match ports.iter_mut().find(|known| (known.box_port, known.host_port) == (*number, *number)) {
            Some(known) => {
                known.label = port.label.or(known.label.take());
                known.required |= port.required;
            }
            None => ports.push(port),
        }
    }
}

fn station_of(host: &str, compose: &Compose) -> Option<usize> {
    let mut members = [&compose.own].into_iter().chain(compose.siblings.iter().map(|it| &it.member));
    let by_alias = || {
        let is_host = |name: &String| name.eq_ignore_ascii_case(host);
        compose.stations.iter().position(|station| station.networks.values().flatten().any(is_host))
    };
    members.find(|member| member.name == host).map(|member| member.station).or_else(by_alias)
}

pub(in crate::planner) fn name_the_unhonoured(wishes: &Wishes<'_>, stack: &Stack, ledger: &Ledger<'_>) {
    stack.notices().iter().for_each(|notice| ledger.notice(notice));
    if wishes.merged.shutdown_action == Some(ShutdownAction::StopContainer) && !stack.siblings.is_empty() {
        ledger.notice("shutdownAction: stopContainer acts as stopCompose: services end with their box");
    }
}
