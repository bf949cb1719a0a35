//! What the commands of a build get from the host.

use std::collections::BTreeMap;

use super::MAX_FILE_SIZE;
use super::options::{BuildOptions, SecretSource};
use super::paths::Place;
use crate::error::Error;
use crate::host_path::Resolved;
use crate::planner::ledger::Ledger;
use crate::{Grant, NetMode, Network, Project, Secret, Source, State};

/// One that is not granted is left out, and the step that requires it says so.
pub(super) fn read_secrets(
    options: &BuildOptions,
    mut files: BTreeMap<String, Place>,
    project: &Project,
    ledger: &Ledger<'_>,
) -> Result<BTreeMap<String, Secret>, Error> {
    let mut secrets = BTreeMap::new();
    for (id, source) in &options.secrets {
        let value = match (source, files.remove(id)) {
            (SecretSource::Variable(name), _) => ledger.build_variable(name).map(String::into_bytes),
            (SecretSource::Known(text), _) => text.clone().map(String::into_bytes),
            (_, Some(file)) if ledger.withholds(&file.path.real, project) => None,
            (_, Some(file)) if file.state == State::Approved => {
                Some(Resolved::linkless(&file.required()?.real).read(MAX_FILE_SIZE)?)
            }
            _ => None,
        };
        match value {
            Some(value) => _ = secrets.insert(id.clone(), Secret(value)),
            None => ledger.notice(format!("the build has no secret {id}: it is not set, or not granted")),
        }
    }
    Ok(secrets)
}

/// The box's network binds the build. Its options can close it further, but open only what is granted.
pub(super) fn narrowed(of_box: Network, options: &BuildOptions, ledger: &Ledger<'_>) -> Network {
    let extra_hosts = options.extra_hosts.clone();
    let mut network = Network { ports: Vec::new(), port_rules: Vec::new(), extra_hosts, ..of_box };
    match options.network.as_deref() {
        None | Some("default") => {}
        // The rules stay for lbox's own downloads. No step gets past the mode.
        Some("none") => {
            let Network { allow, allow_public, deny, .. } = network;
            network = Network { mode: NetMode::None, allow, allow_public, deny, ..Network::default() };
        }
        Some("host") => network.host_loopback |= ledger.granted(Grant::BuildHostLoopback, Source::File),
        Some(name) => {
            ledger.notice(format!("build.options: --network={name} is ignored: a build has its own network"));
        }
    }
    network
}
