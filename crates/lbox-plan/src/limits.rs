//! What a configuration holds back from its own box. The box can edit that file, so a rebuild must not
//! drop any of it unasked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lbox_base::text::one_line;

use crate::{Mount, MountSource, NetMode, Network, Plan, Project, Resources, Service, Sibling};

#[derive(Debug, Clone)]
pub struct Limits {
    network: Network,
    services: BTreeSet<Service>,
    /// A Compose sibling's go by its name.
    resources: BTreeMap<Option<String>, Resources>,
    /// A Compose sibling's have its name before their targets.
    mounts: Vec<Mount>,
    /// The Compose services that have no way out.
    closed: BTreeSet<String>,
    open: BTreeSet<String>,
    /// What the Compose files read of the host.
    files: Vec<PathBuf>,
    /// False if Compose gives the dev container none.
    has_way_out: bool,
    /// With no `--image` that says so.
    falls_to_host_image: bool,
}

impl Limits {
    pub(crate) fn of(project: &Project, plan: &Plan) -> Self {
        let mut mounts = plan.mounts.clone();
        let (mut closed, mut open) = (BTreeSet::new(), BTreeSet::new());
        if let Some(compose) = &plan.compose {
            for Sibling { member, mounts: own, .. } in &compose.siblings {
                let named =
                    |it: &Mount| Mount { target: format!("{}:{}", member.name, it.target), ..it.clone() };
                mounts.extend(own.iter().map(named));
            }
            for member in compose.siblings.iter().map(|it| &it.member).chain([&compose.own]) {
                let is_closed = compose.stations[member.station].is_closed;
                if is_closed { &mut closed } else { &mut open }.insert(member.name.clone());
            }
        }
        mounts.retain(|mount| match &mount.source {
            MountSource::Socket(service) => !is_asked_for(service),
            MountSource::Bind(path) => is_blank(mount) || !crate::devices::is_in_dev(path),
            _ => true,
        });
        let is_closed = plan.compose.as_ref().is_some_and(|compose| compose.stations[0].is_closed);
        let resources = plan.containers().enumerate().map(|(index, (service, kernel))| {
            (service.filter(|_| index > 0).map(Into::into), kernel.resources.within(&plan.caps))
        });
        Self {
            resources: resources.collect(),
            closed,
            open,
            files: project.compose_files.found(),
            has_way_out: !is_closed,
            network: plan.network.clone(),
            services: plan.services.clone(),
            mounts,
            falls_to_host_image: project.uses_host_image() && project.image.is_none(),
        }
    }

    /// Each way in which `new` is looser, safe to print.
    pub fn loosened_by(&self, new: &Self) -> Vec<String> {
        let mut found = Vec::new();
        if new.network.mode != NetMode::None {
            found.extend(self.looser_rules(&new.network));
            found.extend(self.ways_out(new));
        }
        for service in new.services.difference(&self.services).filter(|it| !is_asked_for(it)) {
            found.push(format!("the box gets lbox's {}, which was switched off", service.socket_name()));
        }
        for (service, old) in &self.resources {
            let whose = service.as_ref().map_or("the box".into(), |name| format!("the service {name}"));
            let raised = new.resources.get(service).into_iter().flat_map(|now| old.raised_by(now));
            found.extend(raised.map(|what| format!("{whose} may use more {what}")));
        }
        if new.falls_to_host_image && !self.falls_to_host_image {
            found.push("with no configuration, the box sees the host's own programs".into());
        }
        let is_guard = |mount: &&Mount| mount.read_only || is_blank(mount);
        found.extend(self.mounts.iter().filter(is_guard).filter_map(|guard| self.fate_of(guard, new)));
        found.extend(self.hidden().flat_map(|path| self.sightings(&path, new)));
        found.iter().map(|line| one_line(line)).collect()
    }

    /// Rules in `allow` are left out: each is a grant, and asked for as one.
    fn looser_rules(&self, new: &Network) -> Vec<String> {
        let old = &self.network;
        let mut found = Vec::new();
        if old.mode == NetMode::None {
            found.push("the network is no longer closed".into());
        } else if new.mode < old.mode {
            found.push(format!("the network mode goes from {} to {}", old.mode.name(), new.mode.name()));
        }
        let dropped = old.deny.iter().filter(|rule| !new.deny.contains(rule));
        found.extend(dropped.map(|rule| format!("{rule} is no longer denied")));
        if old.mode != NetMode::Open && new.mode != NetMode::Open {
            let is_new = |rule: &&String| !old.allow_public.contains(rule) && !old.allow.contains(rule);
            found.extend(
                new.allow_public.iter().filter(is_new).map(|rule| format!("{rule} becomes reachable")),
            );
        }
        found
    }

    /// A closed dev container gets out as well through a new service that it can talk to.
    fn ways_out(&self, new: &Self) -> Vec<String> {
        let gained =
            new.open.difference(&self.open).filter(|name| !self.has_way_out || self.closed.contains(*name));
        let mut found: Vec<_> =
            gained.map(|name| format!("the service {name} gets a way to the internet")).collect();
        if found.is_empty() && new.has_way_out && !self.has_way_out {
            found.push("the box gets a way to the internet".into());
        }
        found
    }

    /// The host's files that a mount of `/dev/null` covers.
    fn hidden(&self) -> impl Iterator<Item = PathBuf> {
        self.mounts.iter().filter(|mount| is_blank(mount)).filter_map(|blank| {
            let below = |mount: &Mount| {
                Some(mount.bound()?.join(Path::new(&blank.target).strip_prefix(&mount.target).ok()?))
            };
            self.mounts.iter().rev().filter(|mount| !is_blank(mount)).find_map(below)
        })
    }

    /// The new ways to a hidden file.
    fn sightings(&self, hidden: &Path, new: &Self) -> Vec<String> {
        let shown = hidden.display();
        let is_covered =
            |place: &PathBuf| new.mounts.iter().any(|it| is_blank(it) && Path::new(&it.target) == place);
        let place =
            |mount: &Mount| Some(Path::new(&mount.target).join(hidden.strip_prefix(mount.bound()?).ok()?));
        let places = new.mounts.iter().filter(|mount| !self.mounts.contains(mount)).filter_map(place);
        let mut found: Vec<_> = places
            .filter(|place| !is_covered(place))
            .map(|place| format!("the hidden file {shown} appears at {}", place.display()))
            .collect();
        let reads = |limits: &Self| limits.files.iter().any(|file| file == hidden);
        if reads(new) && !reads(self) {
            found.push(format!("the Compose files read the hidden file {shown}"));
        }
        found
    }

    fn runs(&self, service: &str) -> bool {
        self.open.contains(service) || self.closed.contains(service)
    }

    /// What undoes a mount that protects or hides something, if anything does.
    fn fate_of(&self, guard: &Mount, new: &Self) -> Option<String> {
        let target = &guard.target;
        match new.mounts.iter().find(|mount| mount.target == *target) {
            // A service that is gone needs no guard. If it was renamed, its mounts count as new.
            None if target.split_once(":/").is_some_and(|(name, _)| self.runs(name) && !new.runs(name)) => {}
            None => return Some(format!("the protective mount at {target} is removed")),
            Some(now) if !now.read_only && now != guard => {
                return Some(format!("the mount at {target} becomes writable"));
            }
            Some(_) => {}
        }
        let source = guard.bound().filter(|_| guard.read_only)?;
        let overlaps = |other: &Path| other.starts_with(source) || source.starts_with(other);
        let mut added = new.mounts.iter().filter(|mount| !mount.read_only && !self.mounts.contains(mount));
        let other = added.find(|mount| mount.bound().is_some_and(overlaps))?;
        Some(format!("what is read-only at {target} becomes writable at {}", other.target))
    }
}

/// Like a device, it is a grant, and asked for as one.
fn is_asked_for(service: &Service) -> bool {
    matches!(service, Service::Desktop(_))
}

fn is_blank(mount: &Mount) -> bool {
    mount.bound() == Some(Path::new("/dev/null"))
}
