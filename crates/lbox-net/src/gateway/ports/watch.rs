//! Forwards whatever listens in the box, for as long as it does.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use lbox_base::Report;
use tokio::time::{sleep, timeout};

use super::{Open, Ports};
use crate::gateway::Gateway;
use crate::link::DNS_PORT;
use crate::link::listeners::{self, Listener};
use crate::{Announcement, Forwarded, Mode, Origin, PortAction, PortRules, PortTreatment};

/// The kernel has no event for a new listener.
const INTERVAL: Duration = Duration::from_millis(300);
const MAX_AUTOMATIC: usize = 128;
/// Those with higher numbers are not even listed.
const MAX_LISTENERS: usize = 1024;
const COMMAND_PATIENCE: Duration = Duration::from_secs(2);

pub struct Watcher {
    socket: OwnedFd,
    /// For each listener that has been seen, and the socket that it was then.
    treatments: BTreeMap<u16, (u32, PortTreatment)>,
    opened_once: BTreeSet<u16>,
}

/// Looks now and then in mode `open`, and otherwise only when the policy changes.
pub async fn keep_looking(gateway: Rc<Gateway>) {
    let mut policy = gateway.policy.subscribe();
    loop {
        let is_on = rules_in_force(&gateway).is_some();
        tokio::select! {
            () = sleep(INTERVAL), if is_on => {}
            _ = policy.changed() => gateway.watcher.lock().await.treatments.clear(),
        }
        look(&gateway).await;
    }
}

/// Brings the automatic forwards up to date.
pub async fn look(gateway: &Rc<Gateway>) {
    let mut watcher = gateway.watcher.lock().await;
    if let Err(error) = watcher.look(gateway).await {
        gateway.log.note(&format!(
            "cannot see what listens in the box: {error}; `lbox ports add PORT` forwards a port by hand"
        ));
    }
}

/// Ends at once the automatic forwards that a new policy does not allow.
pub fn apply_policy(gateway: &Gateway) {
    let is_on = rules_in_force(gateway).is_some();
    let must_go = |it: &Forwarded| !is_on || reserved(gateway, it.address.port()).is_some();
    gateway.ports.borrow_mut().cut(|it| it.origin == Origin::Auto && must_go(it));
}

fn rules_in_force(gateway: &Gateway) -> Option<PortRules> {
    let policy = gateway.policy.borrow();
    policy.ports.as_ref().filter(|_| policy.mode == Mode::Open).cloned()
}

/// Why a box may not take this port of the host's loopback by itself, even while it is free: whatever
/// is sent there is meant for someone else.
pub(super) fn reserved(gateway: &Gateway, port: u16) -> Option<&'static str> {
    if gateway.policy.borrow().names_host_port(port) {
        Some("belongs to a service that this box may use")
    } else if gateway.proxies.all().any(|proxy| proxy.port == port) {
        Some("belongs to the proxy")
    } else {
        // The first local displays, and those that SSH forwards.
        matches!(port, 6000 | 6001 | 6010..=6019).then_some("belongs to an X display")
    }
}

/// Whether a connection to `localhost` reaches a listener on this address.
pub(super) fn is_usual(address: IpAddr) -> bool {
    address.is_unspecified() || address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST
}

impl Watcher {
    pub fn new(socket: OwnedFd) -> Self {
        Self { socket, treatments: BTreeMap::new(), opened_once: BTreeSet::new() }
    }

    async fn look(&mut self, gateway: &Rc<Gateway>) -> io::Result<()> {
        let listening = by_port(listeners::list(&self.socket)?);
        self.treatments.retain(|port, (inode, _)| listening.get(port).is_some_and(|it| it.inode == *inode));
        let earlier = gateway.ports.borrow_mut().keep_only(listening.clone());
        let learnt = self.learn_treatments(gateway, &listening).await;

        // The policy may have changed meanwhile.
        let is_on = rules_in_force(gateway).is_some();
        let ports = &mut *gateway.ports.borrow_mut();
        for Open { forwarded, .. } in ports.open.iter().filter(|open| open.forwarded.service.is_none()) {
            let is_new = forwarded.origin != Origin::Auto && !earlier.contains_key(&forwarded.box_port);
            if let Some((_, treatment)) = self.treatments.get(&forwarded.box_port).filter(|_| is_new) {
                self.offer_page(gateway, forwarded, treatment.action);
            }
        }
        for port in listening.into_keys() {
            let treatment = self.treatments.get(&port).map(|(_, treatment)| treatment.clone());
            let reason = match treatment {
                _ if ports.is_forwarded(port) => continue,
                _ if ports.removed.contains(&port) => "you removed it".into(),
                _ if !is_on => "outside network mode open, only declared ports are forwarded".into(),
                None => continue,
                Some(treatment) if treatment.action == PortAction::Ignore => "onAutoForward is ignore".into(),
                Some(treatment) => match self.forward(gateway, ports, port, &treatment) {
                    Ok(()) => continue,
                    Err(reason) => reason,
                },
            };
            ports.passed_over.insert(port, reason);
        }
        learnt
    }

    async fn learn_treatments(
        &mut self,
        gateway: &Gateway,
        listening: &BTreeMap<u16, Listener>,
    ) -> io::Result<()> {
        let new = listening.iter().filter(|(port, _)| !self.treatments.contains_key(port));
        let (ports, inodes): (Vec<_>, Vec<_>) = new.map(|(port, it)| (*port, it.inode)).unzip();
        let Some(rules) = rules_in_force(gateway).filter(|_| !ports.is_empty()) else { return Ok(()) };
        let mut commands = Vec::new();
        if rules.has_patterns() {
            let (find, inodes) = (gateway.commands.clone(), inodes.clone());
            commands =
                timeout(COMMAND_PATIENCE, tokio::task::spawn_blocking(move || find(&inodes))).await???;
        }
        let commands = commands.into_iter().chain(std::iter::repeat(None));
        let treatments = rules.treatments(&ports.iter().copied().zip(commands).collect::<Vec<_>>());
        self.treatments.extend(ports.into_iter().zip(inodes.into_iter().zip(treatments)));
        Ok(())
    }

    /// One that fails is tried again at each look, and told of once.
    fn forward(
        &mut self,
        gateway: &Rc<Gateway>,
        ports: &mut Ports,
        port: u16,
        treatment: &PortTreatment,
    ) -> Result<(), String> {
        let automatic = ports.open.iter().filter(|open| open.forwarded.origin == Origin::Auto);
        if automatic.count() >= MAX_AUTOMATIC {
            let reason = format!("at most {MAX_AUTOMATIC} ports are forwarded automatically");
            gateway.log.note(&reason);
            return Err(reason);
        }
        let wanted = (Ipv4Addr::LOCALHOST, port).into();
        let forwarded =
            super::open(gateway, ports, (None, port, wanted), treatment, Origin::Auto).map_err(|error| {
                let fixed = if treatment.required { ", and requireLocalPort is set" } else { "" };
                let reason = format!("{}{fixed}", Report::from(error));
                if ports.passed_over.get(&port) != Some(&reason) {
                    tell(gateway, reason.clone());
                }
                reason
            })?;
        ports.passed_over.remove(&port);

        if treatment.action != PortAction::Silent || forwarded.moved.is_some() {
            tell(gateway, forwarded.to_string());
        }
        self.offer_page(gateway, &forwarded, treatment.action);
        Ok(())
    }

    fn offer_page(&mut self, gateway: &Gateway, forwarded: &Forwarded, action: PortAction) {
        let box_port = forwarded.box_port;
        if action == PortAction::Open || action == PortAction::OpenOnce && self.opened_once.insert(box_port) {
            (gateway.announce)(Announcement::Open { box_port, url: forwarded.url() });
        }
    }
}

impl Ports {
    /// Gives what listened before.
    fn keep_only(&mut self, listening: BTreeMap<u16, Listener>) -> BTreeMap<u16, Listener> {
        let stays = |it: &Forwarded| it.origin != Origin::Auto || listening.contains_key(&it.box_port);
        self.open.retain(|open| stays(&open.forwarded));
        self.passed_over.retain(|port, _| listening.contains_key(port));
        std::mem::replace(&mut self.listening, listening)
    }
}

fn tell(gateway: &Gateway, line: String) {
    if gateway.port_log.admit(&line) {
        (gateway.announce)(Announcement::Note(line));
    }
}

/// One listener for each port: one that `localhost` reaches, if there is any.
fn by_port(mut all: Vec<Listener>) -> BTreeMap<u16, Listener> {
    // Podman has a name server on the bridge of each of its networks.
    all.retain(|it| it.address.port() != DNS_PORT || is_usual(it.address.ip()));
    all.sort_by_key(|it| (it.address.port(), !is_usual(it.address.ip()), it.inode));
    all.dedup_by_key(|it| it.address.port());
    all.into_iter().take(MAX_LISTENERS).map(|it| (it.address.port(), it)).collect()
}
