//! What the box can reach, and what can reach it.

use std::net::{IpAddr, Ipv4Addr};

use devcontainer_schema::{ForwardPort, OnAutoForward, PortSelector, PublishedPort, Transport};

use super::egress::egress;
use super::ledger::Ledger;
use super::port_rules::port_rules;
use super::wishes::Wishes;
use crate::error::Error;
use crate::{Grant, Network, Port, values};

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
/// Each one is a listening socket on the host.
const MAX_PORTS: usize = 512;
/// Docker's and Podman's names for the ordinary, private network.
const USUAL_NETWORKS: [&str; 5] = ["bridge", "default", "pasta", "private", "slirp4netns"];

pub(super) fn network(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> lbox_base::Result<Network> {
    if wishes.config.metadata.customizations.vscode.has_dev_port {
        ledger.notice("devPort is ignored: editors need no port to reach a box");
    }
    let mut network = Network {
        personal_hosts: ledger.host.settings.network.hosts.clone(),
        extra_hosts: wishes.options.extra_hosts.clone(),
        ports: ports(wishes, ledger)?,
        port_rules: port_rules(wishes, ledger)?,
        ..egress(wishes, ledger)?
    };
    match wishes.options.network.as_deref() {
        None | Some("none") => {}
        Some("host") => {
            network.host_loopback = ledger.granted(Grant::HostLoopback, wishes.source_of_options());
            let key = if wishes.options.service.is_some() {
                "network_mode: host"
            } else {
                "runArgs: --network=host"
            };
            ledger.notice(format!(
                "{key}: the host's services are at host.docker.internal, not at the box's localhost"
            ));
        }
        Some(name) if USUAL_NETWORKS.contains(&name) => {}
        Some(name) => {
            ledger.notice(format!("runArgs: --network={name} is ignored: a box has its own network"))
        }
    }
    Ok(network)
}

fn ports(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Result<Vec<Port>, Error> {
    let published = [wishes.config.app_ports.as_slice(), &wishes.options.ports].concat();
    let forwarded = forwarded(wishes);
    check_count(forwarded.len() + published.iter().map(|ports| ports.container_ports.len()).sum::<usize>())?;
    let mut ports = Vec::new();
    add_published(&mut ports, &published, wishes, ledger)?;
    for forward in forwarded {
        let number = forward.port;
        if let Some(host) = &forward.host {
            if wishes.stack.is_none() {
                let why = "it is not a port of the box itself";
                ledger.notice(format!("forwardPorts: {host}:{number} is not forwarded: {why}"));
            }
        } else if !ports.iter().any(|port| (port.box_port, port.host_port) == (number, number)) && number != 0
        {
            ports.push(on_loopback(number, wishes));
        }
    }
    Ok(ports)
}

pub(super) fn check_count(ports: usize) -> Result<(), Error> {
    if ports > MAX_PORTS { Err(Error::TooMany { what: "ports", limit: MAX_PORTS }) } else { Ok(()) }
}

pub(super) fn add_published(
    ports: &mut Vec<Port>,
    published: &[PublishedPort],
    wishes: &Wishes<'_>,
    ledger: &Ledger<'_>,
) -> Result<(), Error> {
    check_count(published.iter().map(|ports| ports.container_ports.len()).sum())?;
    for port in published.iter().flat_map(|published| publish(published, wishes, ledger)) {
        if !ports.contains(&port) {
            ports.push(port);
        }
    }
    Ok(())
}

/// `onAutoForward` has no say over a port that `forwardPorts` names, only over those lbox adds.
fn forwarded<'a>(wishes: &'a Wishes<'_>) -> Vec<&'a ForwardPort> {
    let mut ports: Vec<_> = wishes.merged.forward_ports.iter().map(|port| &port.value).collect();
    if wishes.options.network.as_deref() == Some("host") {
        // Such a project expects its ports on the host without listing them.
        ports.extend(wishes.merged.ports_attributes.iter().filter_map(
            |(selector, attributes)| match selector {
                PortSelector::Port(port) if attributes.on_auto_forward != OnAutoForward::Ignore => Some(port),
                _ => None,
            },
        ));
    }
    ports
}

fn on_loopback(port: u16, wishes: &Wishes<'_>) -> Port {
    forward(&ForwardPort { host: None, port }, wishes)
}

pub(super) fn forward(wanted: &ForwardPort, wishes: &Wishes<'_>) -> Port {
    let (attributes, port) = (wishes.merged.attributes_of(wanted), wanted.port);
    Port {
        box_port: port,
        host_address: LOOPBACK,
        host_port: port,
        required: attributes.is_some_and(|attributes| attributes.require_local_port),
        label: attributes.and_then(|attributes| attributes.label.as_deref()).map(lbox_base::text::one_line),
    }
}

fn publish(published: &PublishedPort, wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Vec<Port> {
    let PublishedPort { host_address, host_ports, container_ports, transport } = published;
    let first = *container_ports.start();
    if *transport != Transport::Tcp {
        ledger.notice(format!("port {first} is not published: only TCP is supported"));
        return Vec::new();
    }
    let first_on_host = host_ports.as_ref().map_or(first, |ports| *ports.start());
    let grant =
        |address| Grant::Port { address, host_port: first_on_host, box_ports: container_ports.clone() };
    // With no address Docker takes them all, which few projects mean.
    let address = host_address.filter(|address| {
        address.is_loopback() || ledger.granted(grant(*address), wishes.source_of_options())
    });
    let is_fixed = host_ports.as_ref().is_some_and(|ports| ports.len() == container_ports.len());
    let port = |(box_port, host_port)| {
        let usual = on_loopback(box_port, wishes);
        Port {
            host_address: address.unwrap_or(LOOPBACK),
            host_port,
            required: is_fixed || usual.required,
            ..usual
        }
    };
    container_ports.clone().zip(first_on_host..=u16::MAX).map(port).collect()
}

/// `--hostname`, or the folder's name, reduced to what the kernel and `/etc/hosts` take.
pub(super) fn hostname(wishes: &Wishes<'_>) -> String {
    let folder =
        wishes.project.folder_name().to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    plain_hostname(wishes.options.hostname.as_ref().unwrap_or(&folder))
}

pub(super) fn plain_hostname(name: &str) -> String {
    let name = name.replace(|c| !values::is_name_char(c), "-");
    let name = name[..name.len().min(63)].trim_matches(['-', '.']);
    if name.is_empty() { "box" } else { name }.into()
}
