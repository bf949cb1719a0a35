//! Ports of the box, published on the host.

mod carry;
mod place;
pub mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;

use lbox_base::{Hinted, Result};
use tokio::sync::Notify;

use super::Gateway;
use super::listen::{Mark, Serving};
use crate::link::listeners::Listener;
use crate::{Forward, Forwarded, LOW_PORT_ADVICE, Origin, PortList, PortTreatment, Unforwarded, port_name};

const MAX_FORWARDS: usize = 1024;

#[derive(Default)]
pub struct Ports {
    open: Vec<Open>,
    /// What listened in the box at the last look.
    listening: BTreeMap<u16, Listener>,
    /// The listeners that were not forwarded, and why.
    passed_over: BTreeMap<u16, String>,
    /// By the user, so they are not forwarded by themselves again.
    removed: BTreeSet<u16>,
}

/// Dropping it frees the host's port, and lets open connections go on.
struct Open {
    wanted: SocketAddr,
    forwarded: Forwarded,
    cut: Arc<Notify>,
    _serving: Serving,
}

#[derive(Debug, thiserror::Error)]
pub enum ForwardError {
    #[error("cannot forward port {port} to {wanted}")]
    Bind { port: String, wanted: SocketAddr, source: io::Error },
    #[error("cannot forward more than {MAX_FORWARDS} ports")]
    TooMany,
}

impl Hinted for ForwardError {
    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::TooMany => "list fewer in forwardPorts, or free some with `lbox ports remove`".into(),
            Self::Bind { source, .. } => match source.kind() {
                ErrorKind::AddrInUse => {
                    "stop what listens there (`ss -ltnp` shows it), or choose another port".into()
                }
                ErrorKind::PermissionDenied => format!("choose a host port above 1023; {LOW_PORT_ADVICE}"),
                _ => "choose an address that this host has".into(),
            },
        })
    }
}

impl Ports {
    pub fn forwards(&self) -> Vec<Forwarded> {
        self.open.iter().map(|open| open.forwarded.clone()).collect()
    }

    pub fn list(&self) -> PortList {
        let closed = self.passed_over.iter().filter(|(port, _)| !self.is_forwarded(**port));
        let closed = closed.map(|(port, reason)| Unforwarded { box_port: *port, reason: reason.clone() });
        PortList { forwards: self.forwards(), closed: closed.collect() }
    }

    /// Tells whether the port was forwarded.
    pub fn remove(&mut self, service: Option<&str>, box_port: u16) -> bool {
        if service.is_none() {
            self.removed.insert(box_port);
            self.passed_over.remove(&box_port);
        }
        let before = self.open.len();
        self.cut(|it| (it.service.as_deref(), it.box_port) == (service, box_port));
        self.open.len() < before
    }

    fn is_forwarded(&self, box_port: u16) -> bool {
        self.open.iter().any(|open| open.forwarded.own_port() == Some(box_port))
    }

    /// Ends these forwards together with their connections.
    fn cut(&mut self, is_chosen: impl Fn(&Forwarded) -> bool) {
        for open in self.open.extract_if(.., |open| is_chosen(&open.forwarded)) {
            open.cut.notify_waiters();
        }
    }
}

/// Forwards a port that the configuration or the user names. It stays, whether or not anything listens.
pub fn forward(gateway: &Rc<Gateway>, forward: Forward, origin: Origin) -> Result<Forwarded> {
    let Forward { service, box_port, host_address, host_port, required, label } = forward;
    let service = gateway.port_owner(service)?;
    let wanted = SocketAddr::new(host_address, host_port);
    let ports = &mut *gateway.ports.borrow_mut();
    let is_automatic =
        |it: &Forwarded| service.is_none() && (it.box_port, it.origin) == (box_port, Origin::Auto);
    let earlier = ports.open.iter_mut().find(|Open { wanted: asked, forwarded, .. }| {
        (*asked, &forwarded.service, forwarded.box_port) == (wanted, &service, box_port)
            && !(required && forwarded.moved.is_some())
            && !is_automatic(forwarded)
    });
    if let Some(Open { forwarded, .. }) = earlier {
        forwarded.label = label.or(forwarded.label.take());
        return Ok(forwarded.clone());
    }
    // It may hold the very port that is wanted. If this one fails, the next look brings it back.
    ports.open.retain(|open| !is_automatic(&open.forwarded));

    let rules = gateway.policy.borrow().ports.clone().unwrap_or_default();
    let usual = rules.treatments(&[(box_port, None)]).pop().filter(|_| service.is_none()).unwrap_or_default();
    let required = required || origin == Origin::Added && usual.required;
    let treatment = PortTreatment { label: label.or(usual.label), required, ..usual };
    let forwarded = open(gateway, ports, (service, box_port, wanted), &treatment, origin)?;
    ports.removed.retain(|port| Some(*port) != forwarded.own_port());
    Ok(forwarded)
}

fn open(
    gateway: &Rc<Gateway>,
    ports: &mut Ports,
    (service, box_port, wanted): (Option<String>, u16, SocketAddr),
    treatment: &PortTreatment,
    origin: Origin,
) -> Result<Forwarded, ForwardError> {
    if ports.open.len() == MAX_FORWARDS {
        return Err(ForwardError::TooMany);
    }
    let is_automatic = origin == Origin::Auto;
    let mark = if is_automatic { Mark::Automatic } else { Mark::Forward };
    let reserved = |port| {
        // A port that moves must not push the box's next one along.
        let is_next = port != wanted.port() && ports.listening.contains_key(&port);
        is_next.then_some("is in use").or_else(|| watch::reserved(gateway, port).filter(|_| is_automatic))
    };
    let (port, moved) = place::bind(wanted, treatment.required, mark, reserved).map_err(|source| {
        ForwardError::Bind { port: port_name(service.as_deref(), box_port), wanted, source }
    })?;
    let (label, is_https) = (treatment.label.clone(), treatment.is_https);
    let forwarded = Forwarded {
        service: service.clone(),
        box_port,
        address: port.address,
        label,
        moved,
        origin,
        is_https,
    };

    let cut = Arc::new(Notify::new());
    let (gateway, is_cut) = (gateway.clone(), cut.clone());
    let _serving = port.serve(move |client| {
        let (gateway, is_cut) = (gateway.clone(), is_cut.clone().notified_owned());
        let service = service.clone();
        async move {
            tokio::select! {
                outcome = carry::carry(&gateway, client, service.as_deref(), box_port) => outcome,
                () = is_cut => Ok(()),
            }
        }
    });
    ports.open.push(Open { wanted, forwarded: forwarded.clone(), cut, _serving });
    Ok(forwarded)
}
