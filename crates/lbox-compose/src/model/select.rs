//! Which services run, in which order, and by which names.

use std::collections::BTreeSet;

use devcontainer_schema::likely_name;
use lbox_base::{Report, Result};

use super::{Model, Service};

impl Service {
    /// Whether it runs without being asked for by name. The profile `*` stands for all.
    pub fn is_enabled(&self, profiles: &[String]) -> bool {
        self.profiles.is_empty() || profiles.iter().any(|name| name == "*" || self.profiles.contains(name))
    }
}

impl Model {
    pub fn service(&self, name: &str) -> Result<&Service> {
        self.services.get(name).ok_or_else(|| {
            let names: Vec<_> = self.services.keys().map(String::as_str).collect();
            let hint = match likely_name(name, &names) {
                Some(likely) => format!("did you mean `{likely}`?"),
                None if names.is_empty() => "add it under `services`".into(),
                None => format!("choose one of: {}", names.join(", ")),
            };
            Report::new(format!("the Compose files have no service `{name}`")).or_hint(hint)
        })
    }

    /// The `wanted` services, whatever their profiles, or all enabled ones if none is wanted.
    /// What a service depends on comes before it.
    pub fn select(&self, wanted: &[String], profiles: &[String]) -> Result<Vec<&Service>> {
        let mut roots = wanted.iter().map(|name| self.service(name)).collect::<Result<Vec<_>>>()?;
        // Asking for a service turns its profiles on, for what it depends on.
        let profiles: Vec<_> =
            profiles.iter().chain(roots.iter().flat_map(|root| &root.profiles)).cloned().collect();
        if wanted.is_empty() {
            roots.extend(self.services.values().filter(|service| service.is_enabled(&profiles)));
        }

        let mut order = Vec::new();
        let mut seen = BTreeSet::new();
        for root in roots {
            if !seen.insert(&root.name) {
                continue;
            }
            // Not recursive, since the file decides how long a chain is.
            let mut path = vec![(root, root.depends_on.iter())];
            while let Some((service, dependencies)) = path.last_mut() {
                let Some((name, dependency)) = dependencies.next() else {
                    order.push(*service);
                    path.pop();
                    continue;
                };
                if let Some(start) = path.iter().position(|(service, _)| service.name == *name) {
                    return Err(cycle(path[start..].iter().map(|(service, _)| &service.name).chain([name])));
                }
                let next = self.service(name)?;
                let runs = dependency.required || next.is_enabled(&profiles);
                if runs && seen.insert(name) {
                    path.push((next, next.depends_on.iter()));
                }
            }
        }
        Ok(order)
    }

    /// Every name that leads to `service` on `network`, its own first.
    pub fn names_on(&self, service: &Service, network: &str) -> Vec<String> {
        let Some(aliases) = service.networks.get(network) else { return Vec::new() };
        let neighbours = self.services.values().filter(|other| other.networks.contains_key(network));
        let links = neighbours.flat_map(|other| &other.links).filter(|(to, _)| *to == service.name);
        let own = [&service.name].into_iter().chain(&service.container_name).chain(&service.hostname);
        let mut seen = BTreeSet::new();
        let names = own.chain(aliases).chain(links.map(|(_, alias)| alias));
        names.filter(|name| seen.insert(*name)).cloned().collect()
    }
}

fn cycle<'a>(names: impl Iterator<Item = &'a String>) -> Report {
    let names: Vec<_> = names.map(String::as_str).collect();
    Report::new(format!("services wait for each other: {}", names.join(" -> ")))
        .or_hint("remove one of these from `depends_on`, `links`, `volumes_from` or `network_mode`")
}
