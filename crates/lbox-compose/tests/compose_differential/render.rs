//! A model in the shape of `docker compose config --format json`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use lbox_compose::model::*;
use lbox_compose::{Reader, parse_env};
use serde_json::{Value, json};

use crate::project::Project;

/// `default_name` is for a project whose files give it none.
pub fn model(project: &Project, model: &Model, default_name: &str) -> Value {
    let project_name = model.name.as_deref().unwrap_or(default_name);
    let named = |key: &str, name: &Option<String>, external: bool| match name {
        Some(name) => name.clone(),
        None if external => key.into(),
        None => format!("{project_name}_{key}"),
    };
    json!({
        "name": project_name,
        "services": each(&model.services, |_, it| service(project, it)),
        "networks": each(&model.networks, |key, it| json!({
            "name": named(key, &it.name, it.external), "external": it.external, "internal": it.internal,
        })),
        "volumes": each(&model.volumes, |key, it| json!({
            "name": named(key, &it.name, it.external), "external": it.external, "driver_opts": {"device": it.bind},
        })),
        "secrets": each(&model.secrets, file_source),
        "configs": each(&model.configs, file_source),
    })
}

fn each<T>(all: &BTreeMap<String, T>, render: impl Fn(&str, &T) -> Value) -> Value {
    all.iter().map(|(key, it)| (key, render(key, it))).collect()
}

fn list<T>(all: &[T], render: impl Fn(&T) -> Value) -> Value {
    all.iter().map(render).collect()
}

fn service(project: &Project, it: &Service) -> Value {
    let mut service = json!({
        "image": it.image, "platform": it.platform, "pull_policy": it.pull_policy, "profiles": it.profiles,
        "command": it.command, "entrypoint": it.entrypoint, "user": it.user, "group_add": it.group_add,
        "working_dir": it.working_dir, "init": it.init, "tty": it.tty, "stdin_open": it.stdin_open,
        "hostname": it.hostname, "container_name": it.container_name, "stop_signal": it.stop_signal,
        "privileged": it.privileged, "read_only": it.read_only, "cap_add": it.cap_add, "cap_drop": it.cap_drop,
        "security_opt": it.security_opt, "sysctls": it.sysctls,
    });
    service["build"] = it.build.as_ref().map(|it| build(project, it)).into();
    service["environment"] = json!(environment(project, it));
    service["volumes"] = list(&it.mounts, mount);
    service["volumes_from"] = list(&it.volumes_from, |it| {
        json!(format!("{}{}", it.service, if it.read_only { ":ro" } else { "" }))
    });
    service["secrets"] = list(&it.secrets, file_use);
    service["configs"] = list(&it.configs, file_use);
    service["network_mode"] = match &it.network_mode {
        NetworkMode::Networks => Value::Null,
        NetworkMode::Service(name) => json!(format!("service:{name}")),
        mode => json!(word(mode)),
    };
    service["networks"] = each(&it.networks, |_, aliases| json!({"aliases": aliases, "attached": true}));
    service["links"] =
        list(&it.links, |(to, alias)| json!(if to == alias { to.clone() } else { format!("{to}:{alias}") }));
    service["ports"] = list(&it.ports, port);
    service["extra_hosts"] = hosts(&it.extra_hosts);
    service["depends_on"] = each(&it.depends_on, dependency);
    service["healthcheck"] = it.healthcheck.as_ref().map(health_check).into();
    service["restart"] = match it.restart {
        Restart::No => Value::Null,
        Restart::Always => json!("always"),
        Restart::UnlessStopped => json!("unless-stopped"),
        Restart::OnFailure { limit: None } => json!("on-failure"),
        Restart::OnFailure { limit: Some(limit) } => json!(format!("on-failure:{limit}")),
    };
    service["stop_grace_period"] = duration(it.stop_grace_period);
    service["shm_size"] = json!(it.shm_size.map(|size| size.to_string()));
    service["limits"] = json!(it.limits);
    service["ulimits"] = each(&it.ulimits, |_, it| json!({"soft": it.soft, "hard": it.hard}));
    service["devices"] = list(&it.devices, |it| {
        let parts: Vec<_> = it.split(':').collect();
        let (target, permissions) = (parts.get(1).unwrap_or(&parts[0]), parts.get(2).unwrap_or(&"rwm"));
        json!({"source": parts[0], "target": target, "permissions": permissions})
    });
    service
}

fn build(project: &Project, it: &Build) -> Value {
    let default = it.dockerfile_inline.is_none().then_some("Dockerfile");
    let mut args = resolved(project, &it.args);
    args.retain(|_, value| value.is_some());
    json!({
        "context": it.context, "dockerfile": it.dockerfile.as_deref().or(default),
        "dockerfile_inline": it.dockerfile_inline, "args": args, "target": it.target,
        "additional_contexts": it.additional_contexts, "labels": it.labels, "cache_from": it.cache_from,
        "extra_hosts": hosts(&it.extra_hosts), "network": it.network, "no_cache": it.no_cache, "pull": it.pull,
        "secrets": list(&it.secrets, file_use),
    })
}

fn read_env(project: &Project, path: &Path, lookup: &dyn Fn(&str) -> Option<String>) -> Variables {
    let text = project.file(path).unwrap().unwrap_or_default();
    parse_env(path, &text, lookup).unwrap().into_iter().collect()
}

fn variable(project: &Project, name: &str) -> Option<String> {
    let dotenv = project.files[0].with_file_name(".env");
    project
        .variable(name)
        .or_else(|| read_env(project, &dotenv, &|name| project.variable(name)).remove(name)?)
}

fn resolved(project: &Project, variables: &Variables) -> Variables {
    let value = |name, value: &Option<String>| value.clone().or_else(|| variable(project, name));
    variables.iter().map(|(name, own)| (name.clone(), value(name, own))).collect()
}

fn environment(project: &Project, service: &Service) -> Variables {
    let mut all = Variables::new();
    for file in &service.env_file {
        let lookup = |name: &str| variable(project, name).or_else(|| all.get(name).cloned()?);
        all.extend(resolved(project, &read_env(project, &file.path, &lookup)));
    }
    all.extend(resolved(project, &service.environment));
    all
}

fn mount(it: &Mount) -> Value {
    let mut mount = match &it.source {
        MountSource::Bind { path, create } => {
            json!({"type": "bind", "source": path, "bind": {"create_host_path": create}})
        }
        MountSource::Volume { name, no_copy, subpath } => {
            json!({"type": "volume", "source": name, "volume": {"nocopy": no_copy, "subpath": subpath}})
        }
        MountSource::Tmpfs { options } => json!({"type": "tmpfs", "options": options.join(",")}),
    };
    mount["target"] = json!(it.target);
    mount["read_only"] = json!(it.read_only);
    mount
}

fn file_use(it: &FileUse) -> Value {
    let text = |id: Option<u32>| id.map(|id| id.to_string());
    let mode = it.mode.map(|mode| format!("0{mode:o}"));
    json!({"source": it.source, "target": it.target, "uid": text(it.uid), "gid": text(it.gid), "mode": mode})
}

fn file_source(_: &str, it: &FileSource) -> Value {
    match it {
        FileSource::File(path) => json!({"file": path}),
        FileSource::Environment(name) => json!({"environment": name}),
        FileSource::Content(text) => json!({"content": text}),
        FileSource::External => json!({"external": true}),
    }
}

fn port(it: &Port) -> Value {
    let published = it.published.map(|port| port.to_string());
    json!({"target": it.target, "published": published, "host_ip": it.host_ip, "protocol": word(it.protocol)})
}

fn hosts(all: &[(String, String)]) -> Value {
    let mut lines: Vec<_> = all.iter().map(|(name, address)| format!("{name}={address}")).collect();
    lines.sort();
    json!(lines)
}

fn dependency(_: &str, it: &Dependency) -> Value {
    let condition = match it.condition {
        Condition::Started => "service_started",
        Condition::Healthy => "service_healthy",
        Condition::Completed => "service_completed_successfully",
    };
    json!({"condition": condition, "required": it.required})
}

fn health_check(it: &HealthCheck) -> Value {
    json!({
        "test": it.test, "interval": duration(it.interval), "timeout": duration(it.timeout), "retries": it.retries,
        "start_period": duration(it.start_period), "start_interval": duration(it.start_interval),
    })
}

/// As Go writes it, down to a millisecond.
fn duration(duration: Option<Duration>) -> Value {
    let Some(duration) = duration else { return Value::Null };
    let minutes = duration.as_secs() / 60;
    let seconds = (duration - Duration::from_secs(minutes * 60)).as_secs_f64();
    json!(match minutes {
        0 if seconds > 0.0 && seconds < 1.0 => format!("{}ms", duration.as_millis()),
        0 => format!("{seconds}s"),
        1..60 => format!("{minutes}m{seconds}s"),
        _ => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
    })
}

fn word(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}
