//! One entry of `services`.

use std::collections::BTreeMap;

use lbox_base::Result;

use super::Reading;
use super::command::restart;
use super::fields::Fields;
use super::mounts::tmpfs;
use super::network::DEFAULT_NETWORK;
use super::values::{
    boolean, duration, entries, expected, filled, integer, is_map, items, pairs, path, size, string, strings,
    text, variables,
};
use crate::Node;
use crate::model::{Condition, Dependency, EnvFile, NetworkMode, Service, Ulimit};

const UNHONOURED: &str = "annotations attach blkio_config cgroup cgroup_parent cpu_count cpu_percent \
    cpu_rt_period cpu_rt_runtime credential_spec develop \
    device_cgroup_rules dns dns_opt dns_search domainname external_links ipc isolation label_file labels \
    logging mac_address mem_reservation mem_swappiness models oom_kill_disable \
    oom_score_adj pid post_start pre_start pre_stop provider runtime scale storage_opt \
    use_api_socket userns_mode uts";
const STARTED: Dependency = Dependency { condition: Condition::Started, required: true };

impl Reading<'_> {
    pub(super) fn service(&mut self, name: &str, node: &Node) -> Result<Service> {
        let mut fields = Fields::new(node)?;
        let volumes = fields.each("volumes", |node| self.mount(node))?;
        let volumes_from = fields.each("volumes_from", |node| self.volumes_from(node))?;
        let mut service = Service {
            name: name.into(),
            image: fields.or_default("image", filled)?,
            build: fields.maybe("build", |node| self.build(node))?,
            platform: fields.or_default("platform", filled)?,
            pull_policy: fields.or_default("pull_policy", filled)?,
            profiles: fields.or_default("profiles", strings)?,
            command: fields.maybe("command", |node| self.command(node))?,
            entrypoint: fields.maybe("entrypoint", |node| self.command(node))?,
            user: fields.or_default("user", filled)?,
            group_add: fields.or_default("group_add", strings)?,
            working_dir: fields.or_default("working_dir", filled)?,
            environment: fields.or_default("environment", variables)?,
            env_file: fields.each("env_file", |node| self.env_file(node))?,
            init: fields.maybe("init", boolean)?,
            tty: fields.or_default("tty", boolean)?,
            stdin_open: fields.or_default("stdin_open", boolean)?,
            mounts: volumes.into_iter().flatten().chain(fields.each("tmpfs", tmpfs)?).collect(),
            volumes_from: volumes_from.into_iter().flatten().collect(),
            secrets: fields.each("secrets", |node| self.file_use("secrets", "/run/secrets/", node))?,
            configs: fields.each("configs", |node| self.file_use("configs", "/", node))?,
            hostname: fields.or_default("hostname", filled)?,
            container_name: fields.or_default("container_name", filled)?,
            network_mode: fields.or_default("network_mode", |node| self.network_mode(node))?,
            networks: fields.or_default("networks", |node| self.attachments(node))?,
            links: fields.each("links", |node| self.link(node))?,
            ports: fields.each("ports", |node| self.ports(node))?.concat(),
            extra_hosts: fields.or_default("extra_hosts", |node| self.extra_hosts(node))?,
            depends_on: fields.or_default("depends_on", |node| self.dependencies(node))?,
            healthcheck: fields.maybe("healthcheck", |node| self.health_check(node))?,
            restart: fields.or_default("restart", restart)?,
            stop_signal: fields.or_default("stop_signal", filled)?,
            stop_grace_period: fields.maybe("stop_grace_period", duration)?,
            privileged: fields.or_default("privileged", boolean)?,
            read_only: fields.or_default("read_only", boolean)?,
            cap_add: fields.or_default("cap_add", strings)?,
            cap_drop: fields.or_default("cap_drop", strings)?,
            security_opt: fields.or_default("security_opt", strings)?,
            devices: fields.each("devices", |node| self.device(node))?,
            gpu: self.gpu(&mut fields, node)?,
            shm_size: fields.maybe("shm_size", size)?,
            ulimits: fields.or_default("ulimits", |node| self.ulimits(node))?,
            limits: self.limits(&mut fields)?,
            sysctls: fields.or_default("sysctls", pairs)?,
            unhonoured: Vec::new(),
        };
        // Services reach all of each other's ports anyway, and loading has dealt with `extends`.
        fields.pass_over(&["expose", "extends"]);
        fields.finish(self, "", UNHONOURED);
        if !matches!(service.pull_policy.as_deref(), None | Some("missing" | "if_not_present" | "build")) {
            self.does_not_honour("pull_policy");
        }
        service.unhonoured = self.take_unhonoured();

        if service.image.is_none() && service.build.is_none() {
            let why = if node.get("provider").is_some() { ", as lbox runs no `provider`" } else { "" };
            return Err(node.key_place.error(format!("service `{name}` needs an `image` or a `build`{why}")));
        }
        if service.network_mode != NetworkMode::Networks && !service.networks.is_empty() {
            return Err(node.key_place.error("keep only one of `network_mode` and `networks`"));
        }
        add_what_is_implied(&mut service);
        Ok(service)
    }

    fn dependencies(&mut self, node: &Node) -> Result<BTreeMap<String, Dependency>> {
        if !is_map(node) {
            return items(node)?
                .iter()
                .map(|item| Ok((self.reference("services", item)?, STARTED)))
                .collect();
        }
        let mut dependencies = BTreeMap::new();
        for (name, node) in entries(node)? {
            let mut fields = Fields::new(node)?;
            let dependency = Dependency {
                condition: fields.maybe("condition", condition)?.unwrap_or(Condition::Started),
                required: fields.maybe("required", boolean)?.unwrap_or(true),
            };
            // It is about restarting one service by hand, and lbox restarts all of them together.
            fields.pass_over(&["restart"]);
            fields.finish(self, "depends_on.", "");
            dependencies.insert(self.declared("services", node, name)?, dependency);
        }
        Ok(dependencies)
    }

    fn env_file(&mut self, node: &Node) -> Result<EnvFile> {
        if !is_map(node) {
            return Ok(EnvFile { path: path(node)?, required: true, is_raw: false });
        }
        let is_raw = |node| (text(node)? == "raw").then_some(true).ok_or_else(|| expected(node, "`raw`"));
        let mut fields = Fields::new(node)?;
        let file = EnvFile {
            path: fields.need("path", path)?,
            required: fields.maybe("required", boolean)?.unwrap_or(true),
            is_raw: fields.or_default("format", is_raw)?,
        };
        fields.finish(self, "env_file.", "");
        Ok(file)
    }

    fn device(&mut self, node: &Node) -> Result<String> {
        if !is_map(node) {
            return string(node);
        }
        let mut fields = Fields::new(node)?;
        let source = fields.need("source", text)?;
        let target = fields.maybe("target", text)?.unwrap_or(source);
        let permissions = fields.maybe("permissions", text)?.unwrap_or("rwm");
        fields.finish(self, "devices.", "");
        Ok(format!("{source}:{target}:{permissions}"))
    }

    fn ulimits(&mut self, node: &Node) -> Result<BTreeMap<String, Ulimit>> {
        let mut limits = BTreeMap::new();
        for (name, node) in entries(node)? {
            let limit = if is_map(node) {
                let mut fields = Fields::new(node)?;
                let limit =
                    Ulimit { soft: fields.need("soft", integer)?, hard: fields.need("hard", integer)? };
                fields.finish(self, "ulimits.", "");
                limit
            } else {
                Ulimit { soft: integer(node)?, hard: integer(node)? }
            };
            limits.insert(name.into(), limit);
        }
        Ok(limits)
    }
}

fn condition(node: &Node) -> Result<Condition> {
    match text(node)? {
        "service_started" => Ok(Condition::Started),
        "service_healthy" => Ok(Condition::Healthy),
        "service_completed_successfully" => Ok(Condition::Completed),
        _ => Err(expected(node, "`service_started`, `service_healthy` or `service_completed_successfully`")),
    }
}

fn add_what_is_implied(service: &mut Service) {
    let mut needed: Vec<_> = service.links.iter().map(|(name, _)| name).collect();
    needed.extend(service.volumes_from.iter().map(|from| &from.service));
    match &service.network_mode {
        NetworkMode::Service(name) => needed.push(name),
        NetworkMode::Networks if service.networks.is_empty() => {
            service.networks.insert(DEFAULT_NETWORK.into(), Vec::new());
        }
        _ => {}
    }
    for name in needed {
        service.depends_on.entry(name.clone()).or_insert(STARTED);
    }
}
