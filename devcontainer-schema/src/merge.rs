//! The specification's rules for merging image metadata with a file.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;
use std::path::PathBuf;

use serde_json::Value;

use crate::{
    ForwardPort, Gpu, Hook, HostRequirements, Lbox, LifecycleCommand, Metadata, Mount, PortAttributes,
    PortSelector, ShutdownAction, Template, UserEnvProbe, VsCode,
};

/// A value, and who asked for it.
#[derive(Debug, Clone, PartialEq)]
pub struct Sourced<S, T> {
    pub source: S,
    pub value: T,
}

/// Several [`Metadata`] in one. What nobody set stays `None`: defaults are the caller's.
#[derive(Debug, Clone, PartialEq)]
pub struct Merged<S> {
    pub entrypoints: Vec<Sourced<S, String>>,
    pub init: bool,
    pub privileged: bool,
    pub cap_add: Vec<String>,
    pub security_opt: Vec<String>,
    /// The last one for each target.
    pub mounts: Vec<Sourced<S, Mount>>,
    pub lifecycle: BTreeMap<Hook, Vec<Sourced<S, LifecycleCommand>>>,
    pub wait_for: Option<Hook>,
    pub container_user: Option<String>,
    pub remote_user: Option<String>,
    pub update_remote_user_uid: Option<bool>,
    pub user_env_probe: Option<UserEnvProbe>,
    pub container_env: BTreeMap<String, String>,
    pub remote_env: BTreeMap<String, Option<Template>>,
    pub override_command: Option<bool>,
    pub shutdown_action: Option<ShutdownAction>,
    /// Each port once, with the last source that asked.
    pub forward_ports: Vec<Sourced<S, ForwardPort>>,
    pub ports_attributes: Vec<(PortSelector, PortAttributes)>,
    pub other_ports_attributes: Option<PortAttributes>,
    pub host_requirements: HostRequirements,
    /// Each tool's parts, for the tool to merge.
    pub customizations: BTreeMap<String, Vec<Sourced<S, Value>>>,
    pub vscode: VsCode,
    /// Not merged, because what a source may loosen depends on who it is.
    pub lbox: Vec<Sourced<S, Lbox>>,
}

/// Merges entries from the weakest to the strongest: the image's label first, the file last.
pub fn merge<S: Clone>(entries: impl IntoIterator<Item = (S, Metadata)>) -> Merged<S> {
    let mut merged = Merged::empty();
    for (source, entry) in entries {
        merged.add(&source, entry);
    }
    keep_first(&mut merged.cap_add, String::clone);
    keep_first(&mut merged.security_opt, String::clone);
    // Paths compare by component, so `/data/` and `/data` are one target.
    keep_last(&mut merged.mounts, |mount| PathBuf::from(&mount.value.target));
    keep_last(&mut merged.forward_ports, |port| port.value.clone());
    keep_last(&mut merged.ports_attributes, |(selector, _)| selector.clone());
    settle_extensions(&mut merged.vscode.extensions);
    merged
}

impl<S> Merged<S> {
    /// The attributes of a port: its own, else a range's, else `otherPortsAttributes`.
    pub fn attributes_of(&self, port: &ForwardPort) -> Option<&PortAttributes> {
        let last = |matches: &dyn Fn(&PortSelector) -> bool| {
            self.ports_attributes.iter().rfind(|(selector, _)| matches(selector)).map(|(_, found)| found)
        };
        last(&|selector| matches!(selector, PortSelector::Port(own) if own == port))
            .or_else(|| {
                last(&|selector| matches!(selector, PortSelector::Range(all) if all.contains(&port.port)))
            })
            .or(self.other_ports_attributes.as_ref())
    }
}

impl<S: Clone> Merged<S> {
    fn empty() -> Self {
        Self {
            entrypoints: Vec::new(),
            init: false,
            privileged: false,
            cap_add: Vec::new(),
            security_opt: Vec::new(),
            mounts: Vec::new(),
            lifecycle: BTreeMap::new(),
            wait_for: None,
            container_user: None,
            remote_user: None,
            update_remote_user_uid: None,
            user_env_probe: None,
            container_env: BTreeMap::new(),
            remote_env: BTreeMap::new(),
            override_command: None,
            shutdown_action: None,
            forward_ports: Vec::new(),
            ports_attributes: Vec::new(),
            other_ports_attributes: None,
            host_requirements: HostRequirements::default(),
            customizations: BTreeMap::new(),
            vscode: VsCode::default(),
            lbox: Vec::new(),
        }
    }

    fn add(&mut self, source: &S, entry: Metadata) {
        self.init |= entry.init;
        self.privileged |= entry.privileged;
        self.host_requirements = larger(self.host_requirements, entry.host_requirements);

        self.wait_for = entry.wait_for.or(self.wait_for);
        self.container_user = entry.container_user.or(self.container_user.take());
        self.remote_user = entry.remote_user.or(self.remote_user.take());
        self.update_remote_user_uid = entry.update_remote_user_uid.or(self.update_remote_user_uid);
        self.user_env_probe = entry.user_env_probe.or(self.user_env_probe);
        self.override_command = entry.override_command.or(self.override_command);
        self.shutdown_action = entry.shutdown_action.or(self.shutdown_action);
        self.other_ports_attributes = entry.other_ports_attributes.or(self.other_ports_attributes.take());

        self.cap_add.extend(entry.cap_add);
        self.security_opt.extend(entry.security_opt);
        self.container_env.extend(entry.container_env);
        self.remote_env.extend(entry.remote_env);
        self.ports_attributes.extend(entry.ports_attributes);
        self.vscode.extensions.extend(entry.customizations.vscode.extensions);
        self.vscode.settings.extend(entry.customizations.vscode.settings);

        collect(&mut self.entrypoints, source, entry.entrypoint);
        collect(&mut self.mounts, source, entry.mounts);
        collect(&mut self.forward_ports, source, entry.forward_ports);
        collect(&mut self.lbox, source, entry.customizations.lbox);
        for (hook, command) in entry.lifecycle {
            collect(self.lifecycle.entry(hook).or_default(), source, [command]);
        }
        for (tool, part) in entry.customizations.raw {
            collect(self.customizations.entry(tool).or_default(), source, [part]);
        }
    }
}

fn collect<S: Clone, T>(list: &mut Vec<Sourced<S, T>>, source: &S, values: impl IntoIterator<Item = T>) {
    list.extend(values.into_iter().map(|value| Sourced { source: source.clone(), value }));
}

fn keep_first<T, K: Eq + Hash>(list: &mut Vec<T>, key: impl Fn(&T) -> K) {
    let mut seen = HashSet::new();
    list.retain(|item| seen.insert(key(item)));
}

fn keep_last<T, K: Eq + Hash>(list: &mut Vec<T>, key: impl Fn(&T) -> K) {
    list.reverse();
    keep_first(list, key);
    list.reverse();
}

/// Leaves the last word on each extension, whatever its case and version, unless that word is `-id`.
fn settle_extensions(extensions: &mut Vec<String>) {
    keep_last(extensions, |id| id.trim_start_matches('-').split('@').next().map(str::to_lowercase));
    extensions.retain(|id| !id.starts_with('-'));
}

fn larger(a: HostRequirements, b: HostRequirements) -> HostRequirements {
    let gpu = match (a.gpu, b.gpu) {
        (Some(Gpu::Required { cores, memory }), Some(Gpu::Required { cores: c, memory: m })) => {
            Some(Gpu::Required { cores: cores.max(c), memory: memory.max(m) })
        }
        (Some(Gpu::Required { .. }), _) | (_, None) => a.gpu,
        _ => b.gpu,
    };
    HostRequirements {
        cpus: a.cpus.max(b.cpus),
        memory: a.memory.max(b.memory),
        storage: a.storage.max(b.storage),
        gpu,
    }
}
