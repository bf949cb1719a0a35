//! Which services share a network namespace, and by which names each is found.

use std::collections::BTreeMap;

use lbox_compose::Model;
use lbox_compose::model::{NetworkMode, Service};

use crate::Station;

/// The stations, without their ports.
pub(super) struct Stations {
    pub all: Vec<Station>,
    by_service: BTreeMap<String, usize>,
}

impl Stations {
    /// The dev container gets the first.
    pub fn new(model: &Model, own: &Service, running: &[&Service]) -> Self {
        let mut stations = Self { all: Vec::new(), by_service: BTreeMap::new() };
        // Those on the host's network expect to meet at localhost, so they share the one without a name.
        let mut by_owner = BTreeMap::new();
        for service in [own].iter().chain(running) {
            let owner = owner(model, service);
            let key = (owner.network_mode != NetworkMode::Host).then_some(&owner.name);
            let index = *by_owner.entry(key).or_insert_with(|| {
                stations.all.push(station(model, owner));
                stations.all.len() - 1
            });
            stations.by_service.insert(service.name.clone(), index);
        }
        stations.name_the_guests();
        stations
    }

    pub fn of(&self, service: &Service) -> usize {
        self.by_service[&service.name]
    }

    /// A service in another's namespace is found there by its own name too.
    fn name_the_guests(&mut self) {
        for (name, index) in &self.by_service {
            for names in self.all[*index].networks.values_mut().filter(|names| !names.contains(name)) {
                names.push(name.clone());
            }
        }
    }
}

/// The end of a chain of `network_mode: service:…`. A loop was refused when the services were selected.
pub(super) fn owner<'a>(model: &'a Model, service: &'a Service) -> &'a Service {
    let next = |service: &&'a Service| match &service.network_mode {
        NetworkMode::Service(name) => model.services.get(name),
        _ => None,
    };
    std::iter::successors(Some(service), next).take(model.services.len()).last().unwrap_or(service)
}

fn station(model: &Model, owner: &Service) -> Station {
    let is_internal = |name| model.networks.get(name).is_some_and(|network| network.internal);
    Station {
        networks: owner.networks.keys().map(|name| (name.clone(), model.names_on(owner, name))).collect(),
        is_closed: match owner.network_mode {
            NetworkMode::Bridge | NetworkMode::Host => false,
            _ => owner.networks.keys().all(is_internal),
        },
        ports: Vec::new(),
    }
}
