//! The JSON that Docker gives for containers, images and events.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{SystemTime, UNIX_EPOCH};

use lbox_image::{Image, Reference};
use lbox_plan::{HOST_IMAGE, Mount, MountSource, Plan, VolumeScope};
use serde_json::{Value, json};

use super::container::{Container, SHORT_ID, status, timestamp};
use super::system::architecture;

/// What `inspect` has found out about a box.
#[derive(Debug)]
pub struct Details {
    pub plan: Plan,
    pub is_running: bool,
    pub started: Option<SystemTime>,
    pub finished: Option<SystemTime>,
    /// The box's port, and where the host listens.
    pub ports: Vec<(u16, SocketAddr)>,
}

/// A line of `ps`.
pub fn summary(container: &Container, is_running: bool, whole_id: bool) -> Value {
    let Container { id, record, .. } = container;
    let labels: Vec<_> = container.labels().iter().map(|(name, value)| format!("{name}={value}")).collect();
    json!({
        "ID": if whole_id { id } else { &id[..SHORT_ID] },
        "Names": record.name,
        "Image": record.image,
        "CreatedAt": format!("{} +0000 UTC", record.created.trim_end_matches('Z').replace('T', " ")),
        "State": status(is_running),
        "Status": if is_running { "Up" } else { "Exited" },
        "Labels": labels.join(","),
    })
}

pub fn container(container: &Container, details: &Details, metadata: String) -> Value {
    let (record, Details { plan, is_running, .. }) = (&container.record, details);
    let mut labels = container.labels();
    labels.insert("devcontainer.metadata".into(), metadata);
    let mut ports = BTreeMap::<_, Vec<_>>::new();
    for (port, host) in &details.ports {
        let binding = json!({ "HostIp": host.ip(), "HostPort": host.port().to_string() });
        ports.entry(format!("{port}/tcp")).or_default().push(binding);
    }
    json!({
        "Id": container.id,
        "Name": format!("/{}", record.name),
        "Created": record.created,
        "Image": record.image_id.as_ref().map_or(HOST_IMAGE.into(), |id| format!("sha256:{id}")),
        "Platform": "linux",
        "State": {
            "Status": status(*is_running),
            "Running": is_running,
            "Paused": false,
            "Restarting": false,
            "Dead": false,
            "StartedAt": timestamp(details.started),
            "FinishedAt": timestamp(details.finished),
        },
        "Config": {
            "Hostname": plan.hostname,
            "Image": record.image,
            "User": plan.container_user,
            "WorkingDir": plan.workspace_folder,
            "Env": plan.container_env.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>(),
            "Cmd": plan.main_command.as_ref().map(|command| &command.argv),
            "Labels": labels,
        },
        "HostConfig": { "Privileged": plan.kernel.privileged },
        "Mounts": plan.mounts.iter().filter_map(|one| mount(container, one)).collect::<Vec<_>>(),
        "NetworkSettings": { "Ports": ports, "Networks": {} },
    })
}

fn mount(container: &Container, mount: &Mount) -> Option<Value> {
    let mut shape = match &mount.source {
        MountSource::Bind(source) => json!({ "Type": "bind", "Source": source.to_string_lossy() }),
        MountSource::Volume(volume) => {
            let is_shared = volume.scope == VolumeScope::Shared;
            let name = if is_shared { volume.name.clone() } else { container.volume_name(&volume.name) };
            json!({ "Type": "volume", "Name": name, "Source": "" })
        }
        MountSource::Tmpfs { .. } | MountSource::Text(_) => json!({ "Type": "tmpfs", "Source": "" }),
        MountSource::Socket(_) => return None,
    };
    shape["Destination"] = json!(mount.target);
    shape["RW"] = json!(!mount.read_only);
    Some(shape)
}

pub fn image(image: &Image) -> Value {
    let config = &image.config;
    // An editor would act on the others, which have been through no grant.
    let mut labels = config.labels.clone();
    labels.retain(|name, _| name.starts_with("org.opencontainers."));
    json!({
        "Id": format!("sha256:{}", image.id),
        "RepoTags": image.references.iter().map(Reference::short).collect::<Vec<_>>(),
        "Os": "linux",
        "Architecture": architecture(),
        "Size": image.size,
        "Config": {
            "User": config.user.as_deref().unwrap_or_default(),
            "WorkingDir": config.working_dir.as_deref().unwrap_or_default(),
            "Env": config.env,
            "Entrypoint": config.entrypoint,
            "Cmd": config.cmd,
            "Labels": labels,
        },
    })
}

pub fn host_image() -> Value {
    json!({
        "Id": HOST_IMAGE,
        "RepoTags": [HOST_IMAGE],
        "Os": "linux",
        "Architecture": architecture(),
        "Config": { "User": "", "Env": [], "Entrypoint": [], "Cmd": [], "Labels": {} },
    })
}

pub fn event(container: &Container, action: &str, time: SystemTime) -> Value {
    let Container { id, record, .. } = container;
    let mut attributes = container.labels();
    attributes.extend([("name".into(), record.name.clone()), ("image".into(), record.image.clone())]);
    let time = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    json!({
        "status": action,
        "id": id,
        "from": record.image,
        "Type": "container",
        "Action": action,
        "Actor": { "ID": id, "Attributes": attributes },
        "scope": "local",
        "time": time.as_secs(),
        "timeNano": u64::try_from(time.as_nanos()).unwrap_or(u64::MAX),
    })
}
