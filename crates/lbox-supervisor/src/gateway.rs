//! The process that parses the box's traffic. It stays on the host's network, under a subordinate
//! id with no capability.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::process::Child;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;

use lbox_base::{Channel, Context, Report, Result};
use lbox_net::gateway::PROXY_VARIABLES;
use lbox_net::{
    Announcement, BoxAddress, BoxDialer, Client, CommandFinder, Mode, Peers, Policy, PortAction, PortMatch,
    PortRules, PortTreatment, Sockets,
};
use lbox_plan::{NetMode, Network, OnListen, PortKey, PortRule};
use lbox_runtime::container::Init;
use lbox_runtime::ids::{BOX_IDS, become_user, stored_id};
use lbox_runtime::init::{Address, Request};
use rustix::process::{DumpableBehavior, Gid, Uid, set_dumpable_behavior};

use crate::boxes::{BoxDir, Socket};

/// Announcements beyond these are dropped while the steward is busy.
const MAX_WAITING: usize = 32;

/// The policy that a Plan asks for.
pub fn policy(network: &Network) -> Result<Policy> {
    let host = |(name, address): (&String, &_)| Ok((name.parse()?, *address));
    Ok(Policy {
        mode: match network.mode {
            NetMode::Open => Mode::Open,
            NetMode::None => Mode::None,
        },
        allow: network.allow.iter().map(|rule| rule.parse()).collect::<Result<_, _>>()?,
        host_loopback: network.host_loopback,
        hosts: network.personal_hosts.iter().map(host).collect::<Result<_>>()?,
        ports: Some(PortRules(network.port_rules.iter().cloned().map(port_rule).collect())),
    })
}

fn port_rule(PortRule { key, label, is_https, required, on_listen }: PortRule) -> (PortMatch, PortTreatment) {
    let wanted = match key {
        PortKey::Numbers(ports) => PortMatch::Numbers(ports),
        PortKey::Command(pattern) => PortMatch::Command(pattern),
    };
    let action = match on_listen {
        OnListen::Ignore => PortAction::Ignore,
        OnListen::Silent => PortAction::Silent,
        OnListen::Notify => PortAction::Notify,
        OnListen::Open => PortAction::Open,
        OnListen::OpenOnce => PortAction::OpenOnce,
    };
    (wanted, PortTreatment { label, is_https, required, action })
}

/// Unlike [`crate::Running::gateway`], this does not count as a use of the box.
pub fn connect(dir: &BoxDir) -> Result<Client> {
    dir.connect(Socket::Gateway).map(Client::new).context("cannot reach the box's gateway")
}

/// A gateway process that waits for its sockets.
#[derive(Debug)]
pub struct Waiting {
    channel: Channel,
    process: Child,
}

impl Waiting {
    /// Call it before leaving the host's network namespace.
    pub fn spawn(log: OwnedFd) -> Result<Self> {
        let (channel, theirs) = Channel::pair().context("cannot make a socket pair")?;
        let mut command = crate::client::bare_internal("gateway", &PROXY_VARIABLES);
        command.stdin(OwnedFd::from(theirs)).stderr(log);
        Ok(Self { channel, process: command.spawn().context("cannot start the gateway")? })
    }

    pub(crate) fn serve(
        self,
        dir: &BoxDir,
        policy: &Policy,
        sockets: &Sockets,
        init: &Init,
        steward: Channel,
    ) -> Result<()> {
        let (control, dialer, owners) = (dir.listen(Socket::Gateway)?, init.session()?, init.session()?);
        let prepared = dialer.send(&Request::Dial).and_then(|()| owners.send(&Request::Owners));
        prepared.context("the box's init does not answer")?;
        self.hand_over(policy, sockets, &control, [&dialer, &owners, &steward])
    }

    /// Serves outgoing traffic only, with no way into the box. Gives the process.
    pub fn serve_outgoing(self, policy: &Policy, sockets: &Sockets, control: &UnixListener) -> Result<Child> {
        let (nobody, _) = Channel::pair().context("cannot make a socket pair")?;
        self.hand_over(&Policy { ports: None, ..policy.clone() }, sockets, control, [&nobody; 3])?;
        Ok(self.process)
    }

    fn hand_over(
        &self,
        policy: &Policy,
        sockets: &Sockets,
        control: &UnixListener,
        peers: [&Channel; 3],
    ) -> Result<()> {
        let fds = [&sockets.as_fds()[..], &[control.as_fd()], &peers.map(AsFd::as_fd)].concat();
        let answer = self.channel.send_with(policy, &fds).and_then(|()| self.channel.receive::<Result<()>>());
        answer.context("the gateway did not start")?
    }
}

/// The gateway's `main`. Standard input is a socket to the supervisor.
pub fn run() -> Result<()> {
    let _ = rustix::thread::set_name(c"lbox-gateway");
    let supervisor = Channel::from_stdin().context("the gateway has no supervisor")?;
    let confined = confine();
    let (policy, mut fds) = supervisor.receive_with().context("the gateway got no sockets")?;
    supervisor.send(&confined).context("the supervisor has gone")?;
    confined?;

    let [Some(steward), Some(owners), Some(dialer), Some(control)] = std::array::from_fn(|_| fds.pop())
    else {
        return Err(Report::new("the gateway got too few sockets"));
    };
    let peers = Peers {
        dial: dial_through(dialer.into()),
        commands: commands_through(owners.into()),
        announce: announce_to(steward.into())?,
    };
    let log = |line: &str| drop(writeln!(io::stderr(), "{line}"));
    match lbox_net::gateway::run(fds.try_into()?, control.into(), policy, peers, log)? {}
}

fn confine() -> Result<()> {
    let nobody = stored_id(BOX_IDS - 1);
    let steps = || {
        lbox_sys::replace_session_keyring()?;
        become_user(Uid::from_raw(nobody), Gid::from_raw(nobody), &[])?;
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        Ok::<_, io::Error>(rustix::thread::set_no_new_privs(true)?)
    };
    steps().context("cannot confine the gateway")
}

fn dial_through(init: Channel) -> BoxDialer {
    let init = Mutex::new(init);
    Arc::new(move |address| {
        let address = match address {
            BoxAddress::Port(port) => Address::Port(*port),
            BoxAddress::At(address) => Address::At(*address),
            BoxAddress::Socket(path) => Address::Socket(path.into()),
        };
        address.dial(&init.lock().unwrap_or_else(PoisonError::into_inner))
    })
}

fn commands_through(init: Channel) -> CommandFinder {
    let init = Mutex::new(init);
    Arc::new(move |inodes| {
        let init = init.try_lock().map_err(|_| io::Error::other("the box's init does not answer"))?;
        init.send(&inodes)?;
        init.receive()
    })
}

fn announce_to(steward: Channel) -> Result<Box<dyn Fn(Announcement) + Send>> {
    let (queue, waiting) = mpsc::sync_channel::<Announcement>(MAX_WAITING);
    let pass_on = move || waiting.iter().try_for_each(|announcement| steward.send(&announcement));
    thread::Builder::new().spawn(pass_on).context("cannot start a thread")?;
    Ok(Box::new(move |announcement| drop(queue.try_send(announcement))))
}
