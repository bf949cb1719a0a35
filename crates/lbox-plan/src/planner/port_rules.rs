//! `portsAttributes`, in the order in which its keys are tried.

use devcontainer_schema::{ForwardPort, PortAttributes, PortProtocol, PortSelector};

use super::ledger::Ledger;
use super::wishes::Wishes;
use crate::error::Error;
use crate::{OnListen, PortKey, PortRule};

/// Each new listener is held against them all.
const MAX_RULES: usize = 512;

/// Single ports, then ranges, then patterns, then the rest. Within each kind the last wins.
pub(super) fn port_rules(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Result<Vec<PortRule>, Error> {
    let listed = &wishes.merged.ports_attributes;
    if listed.len() > MAX_RULES {
        return Err(Error::TooMany { what: "keys in portsAttributes", limit: MAX_RULES });
    }
    let ranked = listed.iter().rev().filter_map(|(selector, attributes)| {
        let (rank, key) = match selector {
            PortSelector::Port(ForwardPort { host: Some(_), .. }) => return None,
            PortSelector::Port(ForwardPort { port, .. }) => (0, PortKey::Numbers(*port..=*port)),
            PortSelector::Range(ports) => (1, PortKey::Numbers(ports.clone())),
            PortSelector::Pattern(pattern) => (2, PortKey::Command(pattern.clone())),
        };
        Some((rank, key, attributes))
    });
    let other = wishes.merged.other_ports_attributes.iter().map(|it| (3, PortKey::Numbers(1..=u16::MAX), it));
    let mut all: Vec<_> = ranked.chain(other).collect();
    all.sort_by_key(|(rank, ..)| *rank);

    let elevates = |(_, key, attributes): &(_, PortKey, &PortAttributes)| {
        attributes.elevate_if_needed && !matches!(key, PortKey::Numbers(ports) if *ports.start() >= 1024)
    };
    if all.iter().any(elevates) {
        ledger.notice(
            "elevateIfNeeded: lbox never asks for root, so a port below 1024 keeps its number only if the \
             host's net.ipv4.ip_unprivileged_port_start allows that",
        );
    }
    Ok(all.into_iter().map(|(_, key, attributes)| rule(key, attributes)).collect())
}

fn rule(key: PortKey, attributes: &PortAttributes) -> PortRule {
    use devcontainer_schema::OnAutoForward as Wish;
    PortRule {
        key,
        label: attributes.label.as_deref().map(lbox_base::text::one_line),
        is_https: attributes.protocol == Some(PortProtocol::Https),
        required: attributes.require_local_port,
        on_listen: match attributes.on_auto_forward {
            Wish::Ignore => OnListen::Ignore,
            Wish::Silent => OnListen::Silent,
            Wish::Notify => OnListen::Notify,
            // There may be no editor to hold a preview.
            Wish::OpenBrowser | Wish::OpenPreview => OnListen::Open,
            Wish::OpenBrowserOnce => OnListen::OpenOnce,
        },
    }
}
