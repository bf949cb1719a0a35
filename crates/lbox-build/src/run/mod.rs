//! `RUN`: each step is a box behind the gateway, and its upper directory becomes the layer.

mod cache;
mod command;
mod host;
mod mounts;
mod network;
mod rootfs;
mod ssh;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fmt, fs, process};

pub(crate) use cache::empty_caches;
pub use cache::{all_caches, caches_of, remove_caches};
use lbox_base::{Context, Dirs, Report, Result};
use lbox_limits::{Cgroup, DEV_CONTAINER, Incidents, Limiter};
use lbox_net::{Policy, Refusal};
use lbox_plan::Resources;
use lbox_recipe::{Run, Tree};
use lbox_runtime::container::{Capabilities, Container, Seccomp, prepare_launcher};
use lbox_runtime::fs::{Mount, Root, Stage};
use lbox_runtime::init::{Exit, Limit, Setup};
use lbox_supervisor::System;
use mounts::{Mounts, Sources};
use network::{Gateway, Lane};
use nix::sched::{CloneFlags, unshare};
use serde::{Deserialize, Serialize};

use crate::copy::{IMAGE_ROOT, Input};

const HOSTNAME: &str = "lbox-build";

/// What the user gave a build, beyond its recipe.
#[derive(Clone, Default)]
pub struct RunSettings {
    pub policy: Policy,
    /// The audit record that gets the steps' traffic.
    pub record: Option<PathBuf>,
    /// A name without an address stands for the host.
    pub extra_hosts: Vec<(String, Option<IpAddr>)>,
    pub secrets: BTreeMap<String, Vec<u8>>,
    /// The socket behind every `--mount=type=ssh`.
    pub ssh_agent: Option<PathBuf>,
    pub shm_size: Option<u64>,
    pub ulimits: Vec<Limit>,
    /// For all steps together.
    pub caps: Resources,
}

impl fmt::Debug for RunSettings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = out.debug_struct("RunSettings");
        shown.field("policy", &self.policy).field("secrets", &self.secrets.keys()).finish_non_exhaustive()
    }
}

/// How a step's command ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ended {
    pub exit: Exit,
    /// What the gateway refused it, if it failed.
    pub refusals: Vec<Refusal>,
    pub limits_reached: Vec<Report>,
    /// The digest of what each bind mount really took from a context, by its index in [`Run::mounts`].
    pub digests: BTreeMap<usize, String>,
}

/// What the steps of one build share.
#[derive(Debug)]
pub struct Sandbox {
    settings: RunSettings,
    caches: PathBuf,
    /// For the files that [`Self::enter_network`] mounts.
    etc: PathBuf,
    gateway: Gateway,
    limiter: Limiter,
}

impl Sandbox {
    /// Call it in U0, in a process namespace with its own `/proc`. The caller stays on the host's network.
    pub fn open(
        dirs: &Dirs,
        project: &str,
        settings: &RunSettings,
        limiter: Limiter,
        stage: &Stage,
    ) -> Result<Self> {
        Limit::open_files().apply()?;
        // What is left for the steps' user namespaces to hold.
        let caps = Resources { processes: limiter.namespace_cap(), ..Resources::default() };
        let settings = RunSettings { caps, ..settings.clone() };
        let gateway = Gateway::start(&settings, stage)?;
        Ok(Self { settings, limiter, caches: caches_of(dirs, project), etc: stage.dir("resolver")?, gateway })
    }

    /// Runs a step on `layers`, and leaves its changes in `changes`. `work` is an empty folder beside it.
    ///
    /// Call it in a worker that does nothing else, since it changes the process for good. The mounts go
    /// when the worker does.
    pub fn run<'a>(
        &self,
        run: &Run,
        layers: &[PathBuf],
        (changes, work): (&Path, &Path),
        trees: &dyn Fn(&Tree) -> Result<Input<'a>>,
        output: OwnedFd,
    ) -> Result<Ended> {
        let stage = own_stage()?;
        let sources = Sources { settings: &self.settings, caches: &self.caches, trees, stage: &stage, work };
        let mounts = Mounts::prepare(&run.mounts, &sources)?;
        let (root, read_only) = rootfs::assemble(layers, (changes, work), &self.system(), &mounts, &stage)?;
        self.launch(run, (root, read_only), &mounts, &stage, output)
    }

    fn launch(
        &self,
        run: &Run,
        (root, read_only): (Root, Vec<PathBuf>),
        mounts: &Mounts,
        stage: &Stage,
        output: OwnedFd,
    ) -> Result<Ended> {
        let process = command::process(run, mounts, &root)?;

        let lane = Lane::choose(run, &self.gateway, &self.settings, stage)?;
        let started = SystemTime::now();
        lane.leave_host()?;
        let mut incidents = Incidents::default();
        self.limiter.news(&mut incidents);
        prepare_launcher(stage, false, self.limiter.cgroup().map(Cgroup::path))?;
        let container = Container {
            root: &root,
            namespaces: lane.namespaces(),
            hostname: HOSTNAME,
            sysctls: &BTreeMap::new(),
            seccomp: if run.privileged { Seccomp::Wide } else { Seccomp::Default },
            no_new_privileges: false,
            cgroup: self.limiter.place(DEV_CONTAINER)?,
            setup: Setup {
                host_groups: false,
                capabilities: Capabilities::new(&BTreeSet::new(), &BTreeSet::new(), run.privileged)?,
                limits: self.settings.ulimits.clone(),
                extra_groups: Vec::new(),
                read_only,
                login_variables: false,
            },
            output: output.try_clone().context("cannot copy a descriptor")?,
        };
        let init = container.start(stage)?;
        // Threads may start only now.
        mounts.agents.iter().try_for_each(ssh::Relay::start)?;
        let exit = command::run(init, process, output)?;
        lane.flush_record();
        let refusals = if exit == Exit::Code(0) { Vec::new() } else { lane.refusals(started) };
        Ok(Ended {
            exit,
            refusals,
            limits_reached: self.limiter.news(&mut incidents),
            digests: mounts.digests.clone(),
        })
    }

    /// Moves a worker behind the gateway, and shows it a step's `/etc/hosts` and `/etc/resolv.conf`.
    pub fn enter_network(&self) -> Result<()> {
        unshare(CloneFlags::CLONE_NEWNS).context("cannot make a mount namespace")?;
        for (name, content) in self.system().network_files() {
            let (file, target) =
                (self.etc.join(format!("{name}.{}", process::id())), Path::new("/etc").join(name));
            fs::write(&file, content).with_context(|| format!("cannot write a step's {name}"))?;
            if let Ok(target) = target.canonicalize() {
                Mount::bind(&file)?.attach_at(&target)?;
            }
        }
        network::enter(&self.gateway.namespaces.network)
    }

    /// What the gateway has refused since then to those who called [`Self::enter_network`].
    pub fn refusals(&self, since: SystemTime) -> Vec<Refusal> {
        self.gateway.refusals(since)
    }

    fn system(&self) -> System<'_> {
        let RunSettings { extra_hosts, shm_size, .. } = &self.settings;
        System {
            hostname: HOSTNAME,
            address: lbox_net::link::BOX_ADDRESS,
            extra_hosts,
            shm_size: *shm_size,
            owner: IMAGE_ROOT,
        }
    }
}

/// A stage that no other step sees, and that goes with this process.
pub(crate) fn own_stage() -> Result<Stage> {
    unshare(CloneFlags::CLONE_NEWNS).context("cannot make a mount namespace")?;
    Stage::create()
}
