//! A box's link to its gateway, and with Compose those of every station and the networks between them.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::os::fd::AsFd;

use lbox_base::{Report, Result};
use lbox_net::link::{self, BOX_ADDRESS, Station, Switch, Wish};
use lbox_net::{Forward, LOW_PORT_ADVICE, Link};
use lbox_plan::{Compose, Plan, Port};
use lbox_runtime::container::Init;
use lbox_runtime::ids::Namespaces;

use crate::boxes::BoxDir;
use crate::gateway;

/// It must live as long as the box.
#[derive(Debug)]
pub struct Network {
    /// The dev container's.
    pub own: Wired,
    pub others: Vec<Wired>,
    _switch: Option<Switch>,
}

#[derive(Debug)]
pub struct Wired {
    pub station: Station,
    pub link: Link,
}

impl Network {
    /// Takes the namespaces of each station. Call it from a new network namespace.
    pub fn connect(compose: Option<&Compose>, namespaces: &[Namespaces]) -> Result<Self> {
        let Some(compose) = compose else {
            let link = link::connect(namespaces[0].network.as_fd())?;
            let own = Wired { station: Station::default(), link };
            return Ok(Self { own, others: Vec::new(), _switch: None });
        };
        let mut switch = Switch::new()?;
        let mut all = stations(compose)?.into_iter().zip(namespaces).map(|(station, namespaces)| {
            Ok(Wired { link: switch.connect(&station, namespaces.network.as_fd())?, station })
        });
        let own = all.next().unwrap_or_else(|| Err(Report::new("the dev container has no network")))?;
        Ok(Self { own, others: all.collect::<Result<_>>()?, _switch: Some(switch) })
    }
}

impl Wired {
    /// An init that can dial in this station.
    pub fn init<'a>(&self, siblings: &'a BTreeMap<String, Init>) -> Result<&'a Init> {
        let init = self.station.services.iter().find_map(|service| siblings.get(service));
        init.ok_or_else(|| Report::new("a network namespace of the project has no service"))
    }
}

/// What the host name stands for at a station. [`Network::connect`] refuses a project that has too many.
pub fn own_address(plan: &Plan, station: usize) -> Ipv4Addr {
    let stations = plan.compose.as_ref().and_then(|compose| stations(compose).ok()).unwrap_or_default();
    stations.get(station).map_or(BOX_ADDRESS, Station::own_address)
}

/// The addresses and names of each of [`Compose::stations`].
fn stations(compose: &Compose) -> Result<Vec<Station>> {
    let wishes = compose.stations.iter().enumerate().map(|(index, station)| Wish {
        services: services_at(compose, index).collect(),
        networks: &station.networks,
        is_closed: station.is_closed,
    });
    link::lay_out(&wishes.collect::<Vec<_>>())
}

fn services_at(compose: &Compose, station: usize) -> impl Iterator<Item = String> {
    let members = [&compose.own].into_iter().chain(compose.siblings.iter().map(|sibling| &sibling.member));
    members.filter(move |member| member.station == station).map(|member| member.name.clone())
}

/// Forwards the ports that the Plan declares, the dev container's first.
pub fn forward_ports(dir: &BoxDir, plan: &Plan, notices: &mut Vec<String>) -> Result<()> {
    let mut ports: Vec<_> = plan.network.ports.iter().map(|port| (None, port)).collect();
    if let Some(compose) = &plan.compose {
        for (index, station) in compose.stations.iter().enumerate() {
            ports.extend(station.ports.iter().map(|port| (services_at(compose, index).next(), port)));
        }
    }
    let mut needed_root = false;
    for (service, port) in ports {
        let Port { box_port, host_address, host_port, required, label } = port.clone();
        let forward = Forward { service, box_port, host_address, host_port, required, label };
        let forwarded = gateway::connect(dir)?.forward(forward)?;
        needed_root |= forwarded.needed_root();
        if let Some(why) = &forwarded.moved {
            notices.push(format!("port {} is at {} instead: {why}", forwarded.name(), forwarded.address));
        }
    }
    notices.extend(needed_root.then(|| LOW_PORT_ADVICE.into()));
    Ok(())
}
