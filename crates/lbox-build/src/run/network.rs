//! A step's network. Steps take turns on the build's, and one that finds it in use gets its own, so that
//! no two of them meet on a port.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::Child;
use std::thread;
use std::time::SystemTime;

use lbox_base::{Context, Report, Result};
use lbox_net::{Client, Link, Refusal, link};
use lbox_recipe::{Network, Run};
use lbox_runtime::fs::{Stage, fd_path};
use lbox_runtime::ids::{IdMaps, Namespaces};
use lbox_supervisor::gateway::Waiting;
use nix::sched::{CloneFlags, setns, unshare};

use super::RunSettings;

const CONTROL: &str = "control";

/// A running gateway, and the namespaces behind it.
#[derive(Debug)]
pub(super) struct Gateway {
    pub namespaces: Namespaces,
    /// Holds the control socket. It is open because a step's stage covers the build's.
    folder: File,
    process: Child,
    recorder: Option<Child>,
    /// The network at the gateway's end of the link.
    far_end: File,
    _link: Link,
}

impl Gateway {
    /// Call it on the host's network.
    pub fn start(settings: &RunSettings, stage: &Stage) -> Result<Self> {
        let quiet = File::options().write(true).open("/dev/null").context("cannot open /dev/null")?;
        let waiting = Waiting::spawn(quiet.into())?;
        let record = |path: &PathBuf| {
            let mut command = lbox_supervisor::internal("record");
            command.arg(path).stdin(waiting.record()?).spawn().context("cannot record the build's traffic")
        };
        let recorder = settings.record.as_ref().map(record).transpose()?;
        let namespaces = Namespaces::create(&IdMaps::plain(), settings.caps.processes)?;
        let (link, far_end) = connect(&namespaces)?;
        let path = stage.dir("gateway")?;
        let folder = File::open(&path).context("cannot open the gateway's folder")?;
        let control = UnixListener::bind(path.join(CONTROL)).context("cannot make the gateway's socket")?;
        let process = waiting.serve_outgoing(&settings.policy, &link.sockets, &control)?;
        Ok(Self { namespaces, folder, process, recorder, far_end, _link: link })
    }

    /// They only explain a failure, so a gateway that does not answer has none.
    pub fn refusals(&self, since: SystemTime) -> Vec<Refusal> {
        self.client().and_then(|client| client.refusals(since).ok()).unwrap_or_default()
    }

    fn flush_record(&self) {
        let _ = self.client().map(|client| client.flush_record());
    }

    fn client(&self) -> Option<Client> {
        UnixStream::connect(fd_path(&self.folder).join(CONTROL)).ok().map(Client::new)
    }

    fn take_turn(&self) -> Option<File> {
        File::open(fd_path(&self.folder)).ok().filter(|turn| turn.try_lock().is_ok())
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.flush_record();
        for process in [&mut self.process].into_iter().chain(&mut self.recorder) {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}

/// There is no way back to the host's network, where later gateways must start, so a thread goes instead.
fn connect(namespaces: &Namespaces) -> Result<(Link, File)> {
    let connect = || {
        new_network()?;
        let far_end = File::open("/proc/thread-self/ns/net").context("cannot open a network namespace")?;
        Ok((link::connect(namespaces.network.as_fd())?, far_end))
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, connect).context("cannot start a thread")?;
        thread.join().map_err(|_| Report::new("cannot set up the build's network"))?
    })
}

fn new_network() -> Result<()> {
    unshare(CloneFlags::CLONE_NEWNET).context("cannot make a network namespace")
}

pub(super) fn enter(network: impl AsFd) -> Result<()> {
    setns(network, CloneFlags::CLONE_NEWNET).context("cannot enter the build's network")
}

/// The network that one step runs in.
#[derive(Debug)]
pub(super) enum Lane<'a> {
    Shared { gateway: &'a Gateway, _turn: File },
    Own(Gateway),
    Offline(Namespaces),
}

impl<'a> Lane<'a> {
    pub fn choose(run: &Run, gateway: &'a Gateway, settings: &RunSettings, stage: &Stage) -> Result<Self> {
        if run.network == Network::None {
            return Namespaces::create(&IdMaps::plain(), settings.caps.processes).map(Self::Offline);
        }
        // A privileged step could leave the network changed for the next.
        match (!run.privileged).then(|| gateway.take_turn()).flatten() {
            Some(_turn) => Ok(Self::Shared { gateway, _turn }),
            None => Gateway::start(settings, stage).map(Self::Own),
        }
    }

    pub fn namespaces(&self) -> &Namespaces {
        match self {
            Self::Shared { gateway, .. } => &gateway.namespaces,
            Self::Own(gateway) => &gateway.namespaces,
            Self::Offline(namespaces) => namespaces,
        }
    }

    /// Takes this process off the host's network, of which the sockets that it makes for the box would tell.
    /// libcontainer sets no sysctl in the network that it is called from, so it cannot be the step's.
    pub fn leave_host(&self) -> Result<()> {
        if let Some(gateway) = self.gateway() {
            return enter(&gateway.far_end);
        }
        enter(&self.namespaces().network)?;
        link::loopback_only()?;
        new_network()
    }

    /// So that a build which is interrupted later keeps this step's traffic.
    pub fn flush_record(&self) {
        if let Some(gateway) = self.gateway() {
            gateway.flush_record();
        }
    }

    pub fn refusals(&self, since: SystemTime) -> Vec<Refusal> {
        self.gateway().map(|gateway| gateway.refusals(since)).unwrap_or_default()
    }

    fn gateway(&self) -> Option<&Gateway> {
        match self {
            Self::Shared { gateway, .. } => Some(gateway),
            Self::Own(gateway) => Some(gateway),
            Self::Offline(_) => None,
        }
    }
}
