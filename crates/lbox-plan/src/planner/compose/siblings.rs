//! The services beside the dev container, and how they all fit together.

use lbox_base::{Report, Result};
use lbox_compose::model::Service;

use super::guards::Guards;
use super::member::member;
use super::stations::{Stations, owner};
use super::{Stack, options};
use crate::planner::ledger::{Ledger, Phase};
use crate::planner::options::Options;
use crate::planner::wishes::Wishes;
use crate::planner::{environment, kernel, mounts, network};
use crate::{Compose, Grant, ImageFacts, MainCommand, Member, Plan, Sibling, Source, box_path};

/// `plan` is the dev container's. Its network gains what the siblings add to it.
pub(in crate::planner) fn compose(
    wishes: &Wishes<'_>,
    stack: &Stack,
    plan: &mut Plan,
    ledger: &Ledger<'_>,
) -> Result<Compose> {
    let (guards, network) = (Guards::find(&plan.mounts, wishes, ledger)?, &mut plan.network);
    let running: Vec<_> = stack.services().collect();
    let mut stations = Stations::new(&stack.model, &stack.own, &running);
    let own = ledger.for_service(&stack.own.name, || Ok(member(&stack.own, wishes.image, 0, &running)?))?;
    let (mut siblings, no_image) = (Vec::new(), ImageFacts::default());
    for service in &stack.siblings {
        let options = options(service, stack, wishes.image, ledger)?;
        let (image, station) = (wishes.image.services.get(&service.name), stations.of(service));
        siblings.push(ledger.for_service(&service.name, || {
            let ports = if station == 0 { &mut network.ports } else { &mut stations.all[station].ports };
            network::add_published(ports, &options.ports, wishes, ledger)?;
            if options.network.is_some() {
                network.host_loopback |= ledger.granted(Grant::HostLoopback, Source::Compose);
                ledger.notice("network_mode host: the host is at host.docker.internal, not at localhost");
            }
            let member = member(service, image.unwrap_or(&no_image), station, &running)?;
            let mut sibling = sibling(member, service, image.unwrap_or(&no_image), &options, wishes, ledger)?;
            guards.lay_over(&mut sibling.mounts, ledger);
            if sibling.command.argv.is_empty() && image.is_some() && ledger.phase == Phase::Start {
                return Err(
                    Report::new("it has no command, and neither has its image").or_hint("add `command`")
                );
            }
            // Docker has one hosts file for each network namespace.
            let shared = super::terms::extra_hosts(&owner(&stack.model, service).extra_hosts)?;
            let shared = shared.into_iter().filter(|entry| !options.extra_hosts.contains(entry));
            Ok(Sibling {
                extra_hosts: options.extra_hosts.iter().cloned().chain(shared).collect(),
                ..sibling
            })
        })?);
    }
    network::check_count(network.ports.len() + stations.all.iter().map(|it| it.ports.len()).sum::<usize>())?;
    Ok(Compose { own, siblings, stations: stations.all })
}

fn sibling(
    member: Member,
    service: &Service,
    image: &ImageFacts,
    options: &Options,
    wishes: &Wishes<'_>,
    ledger: &Ledger<'_>,
) -> Result<Sibling> {
    let user = options.user.iter().chain([&image.user]).find(|user| !user.is_empty());
    let working_dir = box_path::folder(options.workdir.as_ref().unwrap_or(&image.working_dir), "/")?;
    let mounts = mounts::of_sibling(wishes, options, ledger)?;
    let kernel = crate::Kernel { host_groups: mounts.host_groups, ..options.kernel.clone() };
    Ok(Sibling {
        member,
        hostname: network::plain_hostname(options.hostname.as_ref().unwrap_or(&service.name)),
        user: user.map_or("root", String::as_str).into(),
        extra_groups: options.groups.clone(),
        env: environment::of_sibling(image, options)?,
        command: MainCommand { argv: command(service, image), working_dir },
        mounts: mounts.granted,
        kernel: kernel::secured(kernel, &options.security, ledger)?,
        extra_hosts: Vec::new(),
    })
}

/// A service's own entrypoint does away with the image's command too.
pub(in crate::planner) fn command(service: &Service, image: &ImageFacts) -> Vec<String> {
    let (entrypoint, usual) = match &service.entrypoint {
        // `[""]` is how an entrypoint is cleared.
        Some(entrypoint) if entrypoint == &[""] => (&[][..], &[][..]),
        Some(entrypoint) => (entrypoint.as_slice(), &[][..]),
        None => (image.entrypoint.as_slice(), image.cmd.as_slice()),
    };
    [entrypoint, service.command.as_deref().unwrap_or(usual)].concat()
}
