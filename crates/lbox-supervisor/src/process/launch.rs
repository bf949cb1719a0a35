//! The steps from a Plan to a running box, in U0.

use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use lbox_audit::Event;
use lbox_base::in_use::Lease;
use lbox_base::{Channel, Context, Dirs, Result};
use lbox_limits::{Cgroup, DEV_CONTAINER};
use lbox_net::{PortRules, link};
use lbox_plan::{Desktop, MainCommand, Plan, Service};
use lbox_runtime::container::{Init, prepare_launcher};
use lbox_runtime::fs::{Anchors, Stage};
use lbox_runtime::ids::Namespaces;
use lbox_runtime::init::{Limit, Process};
use nix::sched::{CloneFlags, unshare};

use super::log::Log;
use super::serve::Supervisor;
use crate::boxes::{BoxDir, Socket};
use crate::compose::network::{Network, forward_ports};
use crate::compose::{Conductor, make_stations, start_siblings};
use crate::container::Parts;
use crate::engine::Engine;
use crate::limits::Limits;
use crate::rootfs::{Binds, Rootfs};
use crate::{Description, Errand, Launch, RunState, gateway};

/// Gives the supervisor, and notices for the user.
pub(super) fn launch(
    mut launch: Launch,
    binds: Binds,
    cgroup: Result<Cgroup>,
    steward: Channel,
) -> Result<(Supervisor, Vec<String>)> {
    let Launch { plan, record, .. } = &launch;
    let policy = gateway::policy(&plan.network)?;
    let signals = super::serve::catch_signals()?;
    let stage = Stage::create()?;
    let anchors = Anchors::create(&stage)?;
    stage.mount_proc()?;
    Limit::open_files().apply()?;

    let dir = BoxDir::of_project(&launch.dirs, &record.project);
    let lock = dir.lock_run()?;
    // The command that asked for this start may be killed, and its own lease with it.
    let _lease = Lease::take(&launch.dirs)?;
    Dirs::create_private(&dir.path())?;
    let mut log = Log::open(&dir)?;
    let is_offline = record.project.is_offline_run();
    let gateway = if is_offline { None } else { Some(gateway::Waiting::spawn(log.source("net")?.into())?) };
    unshare(CloneFlags::CLONE_NEWNET).context("cannot make a network namespace")?;

    let mut notices = Vec::new();
    let mut rootfs = Rootfs::assemble(&mut launch, &dir, &stage, binds, &mut notices)?;
    anchors.hold(rootfs.siblings.iter().map(|sibling| &sibling.root).chain([&rootfs.root]))?;
    notices.extend(rootfs.trust(&launch.plan, &launch.certificates)?);
    let secrets = launch.secrets.take();
    let Launch { plan, record, .. } = &launch;
    let send =
        |errand, fd: OwnedFd| steward.send_with(&errand, &[fd.as_fd()]).context("the box's steward has gone");
    send(Errand::Log, log.source("lbox")?.into())?;
    for (service, errand) in [
        (Service::Agent, Errand::ServeAgent),
        (Service::Clients, Errand::ServeClients),
        (Service::Browser, Errand::ServeBrowser),
        (Service::Status, Errand::ServeStatus),
    ]
    .into_iter()
    .chain(Desktop::ALL.map(|(_, it)| (Service::Desktop(it), Errand::ServeDesktop(it))))
    {
        rootfs.listeners.remove(&service).map_or(Ok(()), |listener| send(errand, listener.into()))?;
    }
    let engine = rootfs.listeners.remove(&Service::Engine).map(Engine::new);
    let limits = Limits::new(cgroup, plan, &mut notices)?;
    let limiter = &limits.limiter;
    let mut stations = make_stations(plan, &rootfs, limiter)?;
    let network = if is_offline {
        link::loopback_only_in(stations[0].network.as_fd()).map(|()| None)?
    } else {
        Some(Network::connect(plan.compose.as_ref(), &stations)?)
    };
    prepare_launcher(&stage, plan.needs_host_groups(), limiter.cgroup().map(Cgroup::path))?;
    let parts = dev_container(plan, &rootfs, &stations[0], limiter.place(DEV_CONTAINER)?);
    let init = parts.start(&stage, log.source("box")?, &mut notices)?;
    let (siblings, logs) = start_siblings((plan, &dir, &stage, limiter), &rootfs, &stations, &mut notices)?;
    if let Some((gateway, network)) = gateway.zip(network.as_ref()) {
        let (announcer, audience) = Channel::pair().context("cannot make a socket pair")?;
        send(Errand::ServeAnnouncements, audience.into())?;
        send(Errand::Record, gateway.record()?)?;
        gateway.serve(&dir, &policy, network, &init, &siblings, announcer)?;
    }
    notices.extend(policy.ports.iter().flat_map(PortRules::unusable_patterns).map(|pattern| {
        format!("portsAttributes: {pattern} is ignored: it is no port, range or supported regular expression")
    }));
    secrets.map_or(Ok(()), |secrets| gateway::connect(&dir)?.set_secrets(secrets))?;
    forward_ports(&dir, plan, &mut notices)?;
    let saved = dir.record()?;
    let is_first_start = saved.as_ref().is_none_or(|saved| saved.generation != record.generation);
    let conductor = Conductor::new(plan, &init, siblings, logs, is_first_start)?;
    if let (None, Some(main)) = (&conductor, &plan.main_command) {
        start_main_command(&init, plan, main)?;
    }

    // A run needs a record only so that new rules and secrets find its gateway.
    if saved.as_ref() != Some(record) && !is_offline {
        dir.save(record)?;
    }
    log.say("started");
    lbox_audit::append(&dir.audit(), &Event::Started)
        .unwrap_or_else(|report| notices.push(report.to_string()));
    let folder = Description::identify(&record.project.folder);
    let description = Description {
        account: rootfs.account.clone(),
        plan: launch.plan,
        state: RunState::default(),
        folder,
    };
    let control = dir.listen(Socket::Control)?;
    Ok((
        Supervisor {
            dirs: launch.dirs,
            name: launch.record.name,
            dir,
            description,
            init,
            stage,
            rootfs,
            log,
            signals,
            control,
            steward,
            namespaces: stations.swap_remove(0),
            engine,
            conductor,
            limits,
            caller: None,
            _held: (lock, network),
        },
        notices,
    ))
}

fn dev_container<'a>(
    plan: &'a Plan,
    rootfs: &'a Rootfs,
    namespaces: &'a Namespaces,
    cgroup: Option<String>,
) -> Parts<'a> {
    Parts {
        root: &rootfs.root,
        read_only: &rootfs.read_only,
        namespaces,
        hostname: &plan.hostname,
        kernel: &plan.kernel,
        extra_groups: &plan.extra_groups,
        login_variables: true,
        cgroup,
    }
}

fn start_main_command(init: &Init, plan: &Plan, main: &MainCommand) -> Result<()> {
    let process = Process {
        argv: main.argv.iter().map(Into::into).collect(),
        env: plan.container_env.clone(),
        user: plan.container_user.clone(),
        directory: PathBuf::from(&main.working_dir),
    };
    init.start_service("image's command", process, None).map(drop).map_err(|report| {
        report
            .during("cannot start the image's command")
            .or_hint("set \"overrideCommand\": true to run the box without it")
    })
}
