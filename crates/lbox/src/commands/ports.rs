//! `lbox ports`.

use std::net::Ipv4Addr;

use clap::{Args, Subcommand};
use lbox_base::{Report, Result};
use lbox_net::{Forward, Forwarded, LOW_PORT_ADVICE, PortList, Unforwarded, port_name};
use lbox_supervisor::Running;
use serde_json::{Value, json};

use crate::context::Context;
use crate::output;

/// List, add and remove the ports that are forwarded from the box
#[derive(Debug, Args)]
pub struct Ports {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print the ports as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Show each port, and why one that listens is not forwarded (the default)
    #[command(alias = "ls")]
    List,
    /// Forward a port to the host's loopback until the box stops
    Add {
        /// A port of the box, or of a Compose service. With HOST_PORT, it gets exactly that port of the host
        #[arg(value_name = "[HOST_PORT:][SERVICE:]PORT", value_parser = mapping)]
        port: (Option<u16>, Target),
        /// A name to show beside it
        #[arg(long)]
        label: Option<String>,
    },
    /// Stop forwarding a port, until you add it or the box starts again
    #[command(alias = "rm")]
    Remove {
        /// A port of the box, or of a Compose service
        #[arg(value_name = "[SERVICE:]PORT", value_parser = target)]
        port: Target,
    },
}

/// A service, unless the dev container is meant, and its port.
type Target = (Option<String>, u16);

impl Ports {
    pub fn run(&self, context: &Context) -> Result<()> {
        let (dir, record) = context.nearest_box()?;
        let stopped =
            || Report::new(format!("box {} is stopped", record.name)).or_hint("`lbox up` starts it");
        let gateway = Running::find(&dir)?.ok_or_else(stopped)?.gateway()?;
        match &self.action {
            None | Some(Action::List) if !self.json => return show(&gateway.ports()?),
            None | Some(Action::List) => {}
            Some(Action::Add { port: (host_port, (service, box_port)), label }) => {
                let forwarded = gateway.add_port(Forward {
                    service: service.clone(),
                    box_port: *box_port,
                    host_address: Ipv4Addr::LOCALHOST.into(),
                    host_port: host_port.unwrap_or(*box_port),
                    required: host_port.is_some(),
                    label: label.clone(),
                })?;
                output::step(format!("Forwarded: {forwarded}"));
                explain_low_ports(&[forwarded]);
            }
            Some(Action::Remove { port: (service, number) }) => {
                let port = port_name(service.as_deref(), *number);
                output::step(match gateway.remove_port(service.clone(), *number)? {
                    true => format!("Port {port} of the box is no longer forwarded"),
                    false => format!("Port {port} of the box was not forwarded, and now will not be"),
                });
            }
        }
        if self.json { output::json(&as_json(&gateway.ports()?)) } else { Ok(()) }
    }
}

fn show(PortList { forwards, closed }: &PortList) -> Result<()> {
    if forwards.is_empty() && closed.is_empty() {
        output::step("Nothing listens in the box, and no port is forwarded");
        return Ok(());
    }
    let open = forwards.iter().map(|it| {
        let (label, note) = (it.label.clone().unwrap_or_default(), it.moved.clone().unwrap_or_default());
        (it.box_port, [it.name(), it.url(), it.origin.to_string(), label, note])
    });
    let closed = closed.iter().map(|Unforwarded { box_port, reason }| {
        (*box_port, [box_port.to_string(), "not forwarded".into(), "-".into(), String::new(), reason.clone()])
    });
    let mut rows: Vec<_> = open.chain(closed).collect();
    rows.sort_by_key(|(port, _)| *port);
    output::table(["PORT", "ON THE HOST", "ORIGIN", "LABEL", "NOTE"], rows.into_iter().map(|(_, row)| row))?;
    explain_low_ports(forwards);
    Ok(())
}

fn explain_low_ports(forwards: &[Forwarded]) {
    if forwards.iter().any(Forwarded::needed_root) {
        output::notice(LOW_PORT_ADVICE);
    }
}

fn as_json(PortList { forwards, closed }: &PortList) -> Vec<Value> {
    let open = forwards.iter().map(|it| {
        json!({
            "port": it.box_port, "service": it.service, "address": it.address, "url": it.url(),
            "origin": it.origin, "label": it.label, "note": it.moved,
        })
    });
    let closed = closed.iter().map(|it| {
        json!({
            "port": it.box_port, "service": null, "address": null, "url": null,
            "origin": null, "label": null, "note": it.reason,
        })
    });
    let mut all: Vec<_> = open.chain(closed).collect();
    all.sort_by_key(|it| it["port"].as_u64());
    all
}

fn mapping(text: &str) -> Result<(Option<u16>, Target), String> {
    match text.split_once(':') {
        Some((host, rest)) if !is_service(host) => Ok((Some(number(host)?), target(rest)?)),
        _ => Ok((None, target(text)?)),
    }
}

fn target(text: &str) -> Result<Target, String> {
    match text.split_once(':') {
        Some((service, port)) if is_service(service) => Ok((Some(service.into()), number(port)?)),
        _ => Ok((None, number(text)?)),
    }
}

fn is_service(text: &str) -> bool {
    text.contains(|letter: char| letter.is_ascii_alphabetic())
}

fn number(text: &str) -> Result<u16, String> {
    text.parse().ok().filter(|port| *port != 0).ok_or_else(|| "a port is a number from 1 to 65535".into())
}
