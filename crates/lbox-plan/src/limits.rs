//! What a configuration holds back from its own box. The box can edit that file, so a rebuild must not
//! drop any of it unasked.

use std::collections::BTreeSet;
use std::path::Path;

use lbox_base::text::one_line;

use crate::{Mount, MountSource, NetMode, Plan, Project, Service};

#[derive(Debug, Clone)]
pub struct Limits {
    network: NetMode,
    services: BTreeSet<Service>,
    mounts: Vec<Mount>,
    /// With no `--image` that says so.
    falls_to_host_image: bool,
}

impl Limits {
    pub(crate) fn of(project: &Project, plan: &Plan) -> Self {
        Self {
            network: plan.network.mode,
            services: plan.services.clone(),
            mounts: plan.mounts.clone(),
            falls_to_host_image: project.uses_host_image() && project.image.is_none(),
        }
    }

    /// Each way in which `new` is looser, safe to print.
    pub fn loosened_by(&self, new: &Self) -> Vec<String> {
        let mut found = Vec::new();
        if self.network != new.network && new.network != NetMode::None {
            found.push("the network is no longer closed".into());
        }
        for service in new.services.difference(&self.services) {
            found.push(format!("the box gets lbox's {}, which was switched off", service.socket_name()));
        }
        if new.falls_to_host_image && !self.falls_to_host_image {
            found.push("with no configuration, the box sees the host's own programs".into());
        }
        let is_guard = |mount: &&Mount| mount.read_only || bound(mount) == Some(Path::new("/dev/null"));
        found.extend(self.mounts.iter().filter(is_guard).filter_map(|guard| self.fate_of(guard, new)));
        found.iter().map(|line| one_line(line)).collect()
    }

    /// What undoes a mount that protects or hides something, if anything does.
    fn fate_of(&self, guard: &Mount, new: &Self) -> Option<String> {
        let target = &guard.target;
        match new.mounts.iter().find(|mount| mount.target == *target) {
            None => return Some(format!("the protective mount at {target} is removed")),
            Some(now) if !now.read_only && now != guard => {
                return Some(format!("the mount at {target} becomes writable"));
            }
            Some(_) => {}
        }
        let source = bound(guard).filter(|_| guard.read_only)?;
        let overlaps = |other: &Path| other.starts_with(source) || source.starts_with(other);
        let mut added = new.mounts.iter().filter(|mount| !mount.read_only && !self.mounts.contains(mount));
        let other = added.find(|mount| bound(mount).is_some_and(overlaps))?;
        Some(format!("what is read-only at {target} becomes writable at {}", other.target))
    }
}

fn bound(mount: &Mount) -> Option<&Path> {
    match &mount.source {
        MountSource::Bind(path) => Some(path),
        _ => None,
    }
}
