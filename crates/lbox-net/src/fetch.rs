//! Holds what lbox itself downloads for a project to the addresses that its box may reach.

use std::net::IpAddr;

use lbox_base::{Context, Report, Result};

use crate::gateway::interfaces;
use crate::policy::{Class, Grant};
use crate::{Name, Policy, Rule, Transport, Why};

impl Policy {
    /// Fails unless each of `addresses` is public or allowed, and none is denied. The mode has no say.
    ///
    /// `host` is a name or an address. With no address, only a proxy can tell where it leads.
    pub fn check_fetch(&self, host: &str, port: u16, addresses: &[IpAddr]) -> Result<()> {
        let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        let name: Option<Name> = if is_address { None } else { Some(host.parse()?) };
        for address in addresses.iter().copied().map(Some).chain([None]) {
            let denies = |rule: &&Rule| rule.closes(name.as_slice(), address, port, Transport::Tcp);
            if let Some(rule) = self.deny.iter().find(denies) {
                return Err(Report::new(format!("{host}:{port} is closed: {}", Why::Denied(rule.clone())))
                    .or_hint(format!("to lift it, run `lbox net deny --remove '{rule}'`")));
            }
        }
        let is_granted = |address| self.grant(name.as_slice(), address, port) > Grant::None;
        let refuse = |reason: &str, rule: Rule| {
            Err(Report::new(format!("{host}:{port} is closed: {reason}"))
                .or_hint(format!("to open it, run `lbox net allow {rule}`")))
        };
        if let Some(name) = name.as_ref().filter(|name| addresses.is_empty() && name.is_local())
            && !is_granted(None)
        {
            return refuse("it is a name on a local network", Rule::for_name(name, port));
        }
        let own = interfaces::read().context("cannot read the host's own addresses")?;
        for &address in addresses {
            let class = Class::of(address, &own);
            if class != Class::Public && !is_granted(Some(address)) {
                let reason = format!("{address} is {}", class.describe());
                return refuse(&reason, Rule::opening(name.as_ref(), address, port));
            }
        }
        Ok(())
    }
}
