//! What each flag of `runArgs` means.

use std::collections::BTreeMap;
use std::net::IpAddr;

use devcontainer_schema::{Mount, PublishedPort, parse_size};
use lbox_base::{Report, Result};

use super::ledger::Ledger;
use crate::error::Error;
use crate::run_args::{self, Flag};
use crate::{Kernel, Resources, TextFile, devices, values};

/// Flags about how Docker shows and keeps a container. A box behaves well without them.
const NEEDLESS: &str =
    "attach detach expose init interactive label name no-healthcheck quiet replace rm sig-proxy tty";
const NAMESPACES: &str = "cgroupns ipc pid userns uts";

#[derive(Default)]
pub(super) struct Options {
    /// The Compose service that these come from, if not from `runArgs`.
    pub service: Option<String>,
    /// `NAME=value`, or `NAME` for the host's.
    pub env: Vec<String>,
    pub env_files: Vec<String>,
    pub mounts: Vec<Mount>,
    /// The sources of `-v`, which Docker creates if they are missing.
    pub volume_sources: Vec<String>,
    /// The names that lbox gave to the anonymous volumes of Compose siblings.
    pub sibling_volumes: Vec<String>,
    /// Secrets and configs that are no file on the host, by target.
    pub texts: BTreeMap<String, TextFile>,
    pub devices: Vec<String>,
    pub ports: Vec<PublishedPort>,
    pub extra_hosts: Vec<(String, Option<IpAddr>)>,
    pub network: Option<String>,
    pub hostname: Option<String>,
    pub user: Option<String>,
    pub groups: Vec<String>,
    pub workdir: Option<String>,
    pub entrypoint: Option<String>,
    pub security: Vec<String>,
    pub kernel: Kernel,
}

impl Options {
    pub fn read(args: &[String], folder: &str, ledger: &Ledger<'_>) -> Result<Self> {
        let parsed = run_args::parse(args, &run_args::RUN)?;
        let mut options = Self::default();
        let mut limits = BTreeMap::new();
        for Flag { name, value } in parsed.flags {
            if Resources::FLAGS.contains(&name.as_str()) && !value.is_empty() {
                limits.insert(name, value);
                continue;
            }
            let taken = options.take(&name, &value, folder);
            if !taken.map_err(|error| Report::from(error).during(format!("runArgs --{name}")))? {
                pass_over(&name, &value, ledger);
            }
        }
        options.kernel.resources =
            Resources::from_flags(&limits).map_err(|report| report.during("runArgs"))?;
        for word in parsed.strays {
            ledger.notice(format!("runArgs: `{word}` is ignored: it belongs to no flag"));
        }
        Ok(options)
    }

    /// False if the flag has no effect on the box.
    fn take(&mut self, name: &str, value: &str, folder: &str) -> Result<bool, Error> {
        let kernel = &mut self.kernel;
        let capabilities = || value.split(',').map(values::capability).collect::<Result<Vec<_>, _>>();
        match name {
            "entrypoint" => self.entrypoint = Some(value.into()),
            _ if value.is_empty() => return Ok(false),
            "env" => self.env.push(value.into()),
            "env-file" => self.env_files.push(value.into()),
            "mount" => self.mounts.push(value.parse()?),
            "volume" => {
                let mount = values::volume(value, folder)?;
                self.volume_sources.extend(mount.source.clone());
                self.mounts.push(mount);
            }
            "tmpfs" => self.mounts.push(values::tmpfs(value)?),
            "publish" => self.ports.push(value.parse()?),
            "add-host" => self.extra_hosts.push(values::extra_host(value)?),
            "network" => self.network = Some(value.into()),
            "hostname" => self.hostname = Some(value.into()),
            "user" => self.user = Some(value.into()),
            "group-add" if value != "keep-groups" => self.groups.push(value.into()),
            "workdir" => self.workdir = Some(value.into()),
            "security-opt" => self.security.push(value.into()),
            "cap-add" => kernel.cap_add.extend(capabilities()?),
            "cap-drop" => kernel.cap_drop.extend(capabilities()?),
            "privileged" => kernel.privileged = values::boolean(value)?,
            "read-only" => kernel.read_only_root = values::boolean(value)?,
            "shm-size" => kernel.shm_size = Some(parse_size(value)?),
            "ulimit" if value != "host" => {
                let limit = values::ulimit(value)?;
                kernel.ulimits.retain(|earlier| earlier.name != limit.name);
                kernel.ulimits.push(limit);
            }
            "sysctl" => {
                let (key, setting) =
                    value.split_once('=').ok_or_else(|| Error::invalid("sysctl", value, "KEY=VALUE"))?;
                kernel.sysctls.insert(key.into(), setting.into());
            }
            "device" => self.devices.push(devices::Wanted::parse(value).map(|_| value.into())?),
            "gpus" => self.devices.push(devices::GPU.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// Says why a flag has no effect, unless the box is as the flag would have it anyway.
fn pass_over(name: &str, value: &str, ledger: &Ledger<'_>) {
    let among = |list: &str| list.split(' ').any(|flag| flag == name);
    let why = match (name, value) {
        _ if among(NEEDLESS) => return,
        ("platform", _) if is_native(value) => return,
        ("restart", "no") | ("pull", "missing") => return,
        ("userns", _) if value.starts_with("keep-id") => return,
        (_, "private" | "shareable") if among(NAMESPACES) => return,
        _ if among(NAMESPACES) => "a box never joins another namespace",
        ("platform", _) => "a box runs on this computer's own architecture",
        ("group-add", "keep-groups") => "a box gets your groups only if a device needs them",
        ("use-api-socket", _) => "the host's container engine is never given to a box",
        (_, "") => "it has no value, or lbox does not support it",
        _ => "lbox does not support it",
    };
    let dashes = if name.chars().count() == 1 { "-" } else { "--" };
    let shown = if among(NAMESPACES) { format!("={value}") } else { String::new() };
    ledger.notice(format!("runArgs: {dashes}{name}{shown} is ignored: {why}"));
}

pub(super) fn is_native(platform: &str) -> bool {
    let architecture = match platform.trim_start_matches("linux/").split('/').next() {
        Some("amd64") => Some("x86_64"),
        Some("arm64") => Some("aarch64"),
        other => other,
    };
    architecture == Some(std::env::consts::ARCH)
}
