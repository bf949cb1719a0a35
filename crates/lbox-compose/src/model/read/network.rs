//! A service's ports, networks and names.

use std::collections::BTreeMap;

use devcontainer_schema::{PublishedPort, Transport};
use lbox_base::Result;

use super::Reading;
use super::fields::Fields;
use super::values::{entries, expected, is_map, items, strings, text};
use crate::Node;
use crate::model::{NetworkMode, Port, Protocol};

pub(super) const DEFAULT_NETWORK: &str = "default";
/// In the whole project. A few short lines can ask for any number.
const MAX_PORTS: usize = 1 << 17;
const MAX_HOSTS: usize = 1 << 16;

impl Reading<'_> {
    pub(super) fn ports(&mut self, node: &Node) -> Result<Vec<Port>> {
        let short = if is_map(node) { self.long_port(node)? } else { text(node)?.into() };
        let range: PublishedPort = short.parse().map_err(|_| {
            expected(node, "a port up to 65535, as in `80`, `8080:80` or `127.0.0.1:8080-8081:80-81/udp`")
        })?;
        self.port_count += range.container_ports.len();
        if self.port_count > MAX_PORTS {
            return Err(node.error(format!("the project has more than {MAX_PORTS} ports; narrow its ranges")));
        }
        let protocol = match range.transport {
            Transport::Tcp => Protocol::Tcp,
            Transport::Udp => Protocol::Udp,
            Transport::Sctp => Protocol::Sctp,
        };
        let mut published = range.host_ports.into_iter().flatten();
        let port =
            |target| Port { target, published: published.next(), host_ip: range.host_address, protocol };
        Ok(range.container_ports.map(port).collect())
    }

    /// The long form, written as the short one.
    fn long_port(&mut self, node: &Node) -> Result<String> {
        let mut fields = Fields::new(node)?;
        let short = format!(
            "{}:{}:{}/{}",
            fields.or_default("host_ip", text)?,
            fields.or_default("published", text)?,
            fields.need("target", text)?,
            fields.maybe("protocol", text)?.unwrap_or("tcp"),
        );
        fields.pass_over(&["app_protocol", "mode", "name"]);
        fields.finish(self, "ports.", "");
        Ok(short)
    }

    pub(super) fn network_mode(&mut self, node: &Node) -> Result<NetworkMode> {
        Ok(match text(node)? {
            "" => NetworkMode::Networks,
            "bridge" | "default" => NetworkMode::Bridge,
            "none" => NetworkMode::None,
            "host" => NetworkMode::Host,
            other => match other.strip_prefix("service:") {
                Some(name) => NetworkMode::Service(self.declared("services", node, name)?),
                // A container or network outside the project.
                None => {
                    self.does_not_honour("network_mode");
                    NetworkMode::Bridge
                }
            },
        })
    }

    /// The aliases on each network.
    pub(super) fn attachments(&mut self, node: &Node) -> Result<BTreeMap<String, Vec<String>>> {
        if !is_map(node) {
            let plain = |item| Ok((self.network(item, text(item)?)?, Vec::new()));
            return items(node)?.iter().map(plain).collect();
        }
        let mut networks = BTreeMap::new();
        for (name, node) in entries(node)? {
            let mut fields = Fields::new(node)?;
            networks.insert(self.network(node, name)?, fields.or_default("aliases", strings)?);
            let unhonoured = "driver_opts gw_priority interface_name ipv4_address ipv6_address \
                link_local_ips mac_address priority";
            fields.finish(self, "networks.", unhonoured);
        }
        Ok(networks)
    }

    fn network(&self, node: &Node, name: &str) -> Result<String> {
        if name == DEFAULT_NETWORK { Ok(name.into()) } else { self.declared("networks", node, name) }
    }

    /// `SERVICE[:ALIAS]`.
    pub(super) fn link(&self, node: &Node) -> Result<(String, String)> {
        let text = text(node)?;
        let (service, alias) = text.split_once(':').unwrap_or((text, text));
        Ok((self.declared("services", node, service)?, alias.into()))
    }

    pub(super) fn extra_hosts(&mut self, node: &Node) -> Result<Vec<(String, String)>> {
        let mut hosts = Vec::new();
        let mut add = |name: &str, addresses: &str| {
            node.check_host_name(name)?;
            self.host_count += addresses.split(',').count();
            if self.host_count > MAX_HOSTS {
                return Err(
                    node.error(format!("the project has more than {MAX_HOSTS} extra hosts; remove some"))
                );
            }
            hosts.extend(
                addresses.split(',').map(|address| (name.into(), address.trim_matches(['[', ']']).into())),
            );
            Ok(())
        };
        if is_map(node) {
            for (name, addresses) in entries(node)? {
                add(name, &strings(addresses)?.join(","))?;
            }
        } else {
            for item in items(node)? {
                let entry = text(item)?.split_once(['=', ':']);
                let (name, addresses) =
                    entry.ok_or_else(|| expected(item, "`NAME=ADDRESS` or `NAME:ADDRESS`"))?;
                add(name, addresses)?;
            }
        }
        Ok(hosts)
    }
}
