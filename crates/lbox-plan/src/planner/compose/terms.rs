//! A service in the terms of `runArgs`, so that what it asks for takes the same way through the planner.

use devcontainer_schema::{PublishedPort, Transport};
use lbox_base::Result;
use lbox_compose::model::{NetworkMode, Port, Protocol, Service};

use super::stations::owner;
use super::{Stack, volumes};
use crate::devices::GPU;
use crate::error::Error;
use crate::planner::ledger::Ledger;
use crate::planner::options::{Options, is_native};
use crate::{ImageFacts, Kernel, Resources, values};

/// `images` is the dev container's image, which has the others.
pub(in crate::planner) fn options(
    service: &Service,
    stack: &Stack,
    images: &ImageFacts,
    ledger: &Ledger<'_>,
) -> Result<Options> {
    ledger.for_service(&service.name, || {
        if let Some(platform) = service.platform.as_ref().filter(|platform| !is_native(platform)) {
            ledger.notice(format!("platform {platform} is ignored: it runs on this computer's architecture"));
        }
        let is_on_host = owner(&stack.model, service).network_mode == NetworkMode::Host;
        let mut options = Options {
            service: Some(service.name.clone()),
            env: environment(service, stack, ledger)?,
            devices: service.devices.iter().cloned().chain(service.gpu.then(|| GPU.into())).collect(),
            ports: ports(&service.ports),
            extra_hosts: extra_hosts(&service.extra_hosts)?,
            network: is_on_host.then(|| "host".into()),
            hostname: service.hostname.clone(),
            user: service.user.clone(),
            groups: service.group_add.iter().filter(|group| *group != "keep-groups").cloned().collect(),
            workdir: service.working_dir.clone().filter(|folder| !folder.is_empty()),
            security: service.security_opt.clone(),
            kernel: kernel(service)?,
            ..Options::default()
        };
        volumes::add(&mut options, service, stack, images, ledger)?;
        Ok(options)
    })
}

/// As `NAME=value`, the strongest last. A name that has no value anywhere is left as it was.
fn environment(service: &Service, stack: &Stack, ledger: &Ledger<'_>) -> Result<Vec<String>> {
    let mut pairs = Vec::new();
    for file in &service.env_file {
        pairs.extend(stack.env_file(file, ledger)?);
    }
    for (name, value) in &service.environment {
        pairs.extend(value.clone().or_else(|| stack.variable(name, ledger)).map(|it| (name.clone(), it)));
    }
    pairs.into_iter().map(|(name, value)| Ok(format!("{}={value}", values::variable_name(&name)?))).collect()
}

pub(super) fn extra_hosts(
    entries: &[(String, String)],
) -> Result<Vec<(String, Option<std::net::IpAddr>)>, Error> {
    entries.iter().map(|(name, address)| values::extra_host(&format!("{name}={address}"))).collect()
}

/// Neighbours are joined, so that a range is one request.
fn ports(ports: &[Port]) -> Vec<PublishedPort> {
    let follows = |one: u16, next: u16| one.checked_add(1) == Some(next);
    let are_neighbours = |one: &Port, next: &Port| {
        (one.host_ip, one.protocol) == (next.host_ip, next.protocol)
            && follows(one.target, next.target)
            && match (one.published, next.published) {
                (Some(one), Some(next)) => follows(one, next),
                (one, next) => one == next,
            }
    };
    let range = |run: &[Port]| {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        PublishedPort {
            host_address: first.host_ip,
            host_ports: first.published.zip(last.published).map(|(first, last)| first..=last),
            container_ports: first.target..=last.target,
            transport: if first.protocol == Protocol::Tcp { Transport::Tcp } else { Transport::Udp },
        }
    };
    ports.chunk_by(are_neighbours).map(range).collect()
}

fn kernel(service: &Service) -> Result<Kernel> {
    let capabilities = |names: &[String]| -> Result<_, Error> {
        names.iter().map(|name| values::capability(name)).collect()
    };
    let ulimits = service.ulimits.iter().map(|(name, limit)| format!("{name}={}:{}", limit.soft, limit.hard));
    Ok(Kernel {
        cap_add: capabilities(&service.cap_add)?,
        cap_drop: capabilities(&service.cap_drop)?,
        privileged: service.privileged,
        read_only_root: service.read_only,
        shm_size: service.shm_size.filter(|size| *size > 0),
        ulimits: ulimits.map(|text| values::ulimit(&text)).collect::<Result<_, _>>()?,
        resources: Resources::from_flags(&service.limits).map_err(|report| report.during("its limits"))?,
        sysctls: service.sysctls.clone(),
        ..Kernel::default()
    })
}
