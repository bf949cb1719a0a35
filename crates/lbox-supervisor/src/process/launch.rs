//! The steps from a Plan to a running box, in U0.

use std::io::PipeWriter;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use lbox_base::{Channel, Context, Dirs, Result};
use lbox_net::{Forward, LOW_PORT_ADVICE, PortRules};
use lbox_plan::{MainCommand, Plan, Port, Service};
use lbox_runtime::container::{Capabilities, Container, Init, Seccomp, prepare_launcher};
use lbox_runtime::fs::Stage;
use lbox_runtime::ids::Namespaces;
use lbox_runtime::init::{Limit, Process, Setup};
use nix::sched::{CloneFlags, unshare};

use super::log::Log;
use super::serve::Supervisor;
use crate::boxes::{BoxDir, Socket};
use crate::engine::Engine;
use crate::rootfs::{Binds, Rootfs};
use crate::{Description, Errand, Launch, RunState, gateway};

/// Gives the supervisor, and notices for the user.
pub(super) fn launch(
    mut launch: Launch,
    binds: Binds,
    steward: Channel,
) -> Result<(Supervisor, Vec<String>)> {
    let Launch { plan, record, .. } = &launch;
    let policy = gateway::policy(&plan.network)?;
    let signals = super::serve::catch_signals()?;
    let stage = Stage::create()?;
    stage.mount_proc()?;
    Limit::open_files().apply()?;

    let dir = BoxDir::of(&launch.dirs, &record.project.folder);
    let lock = dir.lock_run()?;
    Dirs::create_private(&dir.path())?;
    let mut log = Log::open(&dir)?;
    let gateway = gateway::Waiting::spawn(log.source("net")?.into())?;
    unshare(CloneFlags::CLONE_NEWNET).context("cannot make a network namespace")?;

    let mut notices = Vec::new();
    let mut rootfs = Rootfs::assemble(&mut launch, &dir, &stage, binds, &mut notices)?;
    let Launch { plan, record, .. } = &launch;
    let send =
        |errand, fd: OwnedFd| steward.send_with(&errand, &[fd.as_fd()]).context("the box's steward has gone");
    send(Errand::Log, log.source("lbox")?.into())?;
    for (service, errand) in [
        (Service::Agent, Errand::ServeAgent),
        (Service::Clients, Errand::ServeClients),
        (Service::Browser, Errand::ServeBrowser),
    ] {
        rootfs.listeners.remove(&service).map_or(Ok(()), |listener| send(errand, listener.into()))?;
    }
    let engine = rootfs.listeners.remove(&Service::Engine).map(Engine::new);
    let namespaces = Namespaces::create(&rootfs.ids.box_maps())?;
    let link = lbox_net::link::connect(namespaces.network.as_fd())?;
    prepare_launcher(&stage)?;
    let init = container(plan, &rootfs, &namespaces, log.source("box")?, &mut notices)?.start(&stage)?;
    let (announcer, audience) = Channel::pair().context("cannot make a socket pair")?;
    send(Errand::ServeAnnouncements, audience.into())?;
    gateway.serve(&dir, &policy, &link.sockets, &init, announcer)?;
    notices.extend(policy.ports.iter().flat_map(PortRules::unusable_patterns).map(|pattern| {
        format!("portsAttributes: {pattern} is ignored: it is no port, range or supported regular expression")
    }));
    forward_ports(&dir, &plan.network.ports, &mut notices)?;
    if let Some(main) = &plan.main_command {
        start_main_command(&init, plan, main)?;
    }

    if dir.record()?.as_ref() != Some(record) {
        dir.save(record)?;
    }
    log.say("started");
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
            dir,
            description,
            init,
            stage,
            rootfs,
            log,
            signals,
            control,
            steward,
            namespaces,
            engine,
            _held: (lock, link),
        },
        notices,
    ))
}

fn container<'a>(
    plan: &'a Plan,
    rootfs: &'a Rootfs,
    namespaces: &'a Namespaces,
    output: PipeWriter,
    notices: &mut Vec<String>,
) -> Result<Container<'a>> {
    let kernel = &plan.kernel;
    let mut limits = Vec::new();
    for asked in &kernel.ulimits {
        let limit = Limit { name: asked.name.clone(), soft: asked.soft, hard: asked.hard };
        let ceiling = limit.ceiling()?;
        if limit.hard > ceiling {
            notices.push(format!(
                "ulimit {} is capped at {ceiling}, your own hard limit on the host",
                limit.name
            ));
        }
        limits.push(limit);
    }
    Ok(Container {
        root: &rootfs.root,
        namespaces,
        hostname: &plan.hostname,
        sysctls: &kernel.sysctls,
        seccomp: if kernel.privileged || kernel.wide_seccomp { Seccomp::Wide } else { Seccomp::Default },
        no_new_privileges: kernel.no_new_privileges,
        setup: Setup {
            capabilities: Capabilities::new(&kernel.cap_add, &kernel.cap_drop, kernel.privileged)?,
            limits,
            extra_groups: plan.extra_groups.clone(),
            read_only: rootfs.read_only.clone(),
            login_variables: true,
        },
        output: output.into(),
    })
}

fn forward_ports(dir: &BoxDir, ports: &[Port], notices: &mut Vec<String>) -> Result<()> {
    let mut needed_root = false;
    for Port { box_port, host_address, host_port, required, label } in ports.iter().cloned() {
        let forwarded =
            gateway::connect(dir)?.forward(Forward { box_port, host_address, host_port, required, label })?;
        needed_root |= forwarded.needed_root();
        notices.extend(
            forwarded.moved.map(|why| format!("port {box_port} is at {} instead: {why}", forwarded.address)),
        );
    }
    notices.extend(needed_root.then(|| LOW_PORT_ADVICE.into()));
    Ok(())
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
