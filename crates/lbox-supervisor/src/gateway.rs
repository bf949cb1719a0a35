//! The process that parses the box's traffic. It stays on the host's network, under a subordinate
//! id with no capability, and under Landlock.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::process::Child;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;

use lbox_base::{Channel, Context, Report, Result};
use lbox_net::gateway::{Neighbour, PROXY_VARIABLES, Stations};
use lbox_net::link::Station;
use lbox_net::{
    Announcement, BoxAddress, BoxDialer, Client, CommandFinder, Mode, Peers, Policy, PortAction, PortMatch,
    PortRules, PortTreatment, Sockets,
};
use lbox_plan::{NetMode, Network, OnListen, PortKey, PortRule};
use lbox_runtime::container::Init;
use lbox_runtime::ids::{BOX_IDS, become_user, stored_id};
use lbox_runtime::init::{Address, Request};
use rustix::process::{DumpableBehavior, Gid, Uid, set_dumpable_behavior};
use serde::{Deserialize, Serialize};

use crate::boxes::{BoxDir, Socket};
use crate::compose::network;

/// Announcements beyond these are dropped while the steward is busy.
const MAX_WAITING: usize = 32;
const NO_START: &str = "the gateway did not start";
const TOO_FEW: &str = "the gateway got too few sockets";

/// What a waiting gateway is sent, each with its sockets.
#[derive(Debug, Serialize, Deserialize)]
enum Handover {
    Neighbour(Station),
    Record,
    /// The last.
    Own(Station, Policy),
}

/// The policy that a Plan asks for.
pub fn policy(network: &Network) -> Result<Policy> {
    let host = |(name, address): (&String, &_)| Ok((name.parse()?, *address));
    let rules = |texts: &[String]| texts.iter().map(|rule| rule.parse()).collect::<Result<Vec<_>, _>>();
    Ok(Policy {
        mode: match network.mode {
            NetMode::Open => Mode::Open,
            NetMode::Ask => Mode::Ask,
            NetMode::Allowlist => Mode::Allowlist,
            NetMode::None => Mode::None,
        },
        allow: rules(&network.allow)?,
        allow_public: rules(&network.allow_public)?,
        deny: rules(&network.deny)?,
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

    /// Has the traffic recorded by whoever runs `lbox_audit::serve_gateway` on the socket that this gives.
    pub fn record(&self) -> Result<OwnedFd> {
        let (writer, theirs) = Channel::pair().context("cannot make a socket pair")?;
        self.channel.send_with(&Handover::Record, &[theirs.as_fd()]).context(NO_START)?;
        Ok(writer.into())
    }

    pub(crate) fn serve(
        self,
        dir: &BoxDir,
        policy: &Policy,
        network: &network::Network,
        init: &Init,
        siblings: &BTreeMap<String, Init>,
        steward: Channel,
    ) -> Result<()> {
        let (control, dialer, owners) =
            (dir.listen(Socket::Gateway)?, session(init, &Request::Dial)?, session(init, &Request::Owners)?);
        for other in &network.others {
            let dialer = session(other.init(siblings)?, &Request::Dial)?;
            let fds = [&other.link.sockets.as_fds()[..], &[dialer.as_fd()]].concat();
            self.channel.send_with(&Handover::Neighbour(other.station.clone()), &fds).context(NO_START)?;
        }
        let own = Handover::Own(network.own.station.clone(), policy.clone());
        self.hand_over(&own, &network.own.link.sockets, &control, [&dialer, &owners, &steward])
    }

    /// Serves outgoing traffic only, with no way into the box. Gives the process.
    pub fn serve_outgoing(self, policy: &Policy, sockets: &Sockets, control: &UnixListener) -> Result<Child> {
        let (nobody, _) = Channel::pair().context("cannot make a socket pair")?;
        let own = Handover::Own(Station::default(), Policy { ports: None, ..policy.clone() });
        self.hand_over(&own, sockets, control, [&nobody; 3])?;
        Ok(self.process)
    }

    fn hand_over(
        &self,
        own: &Handover,
        sockets: &Sockets,
        control: &UnixListener,
        peers: [&Channel; 3],
    ) -> Result<()> {
        let fds = [&sockets.as_fds()[..], &[control.as_fd()], &peers.map(AsFd::as_fd)].concat();
        let answer = self.channel.send_with(own, &fds).and_then(|()| self.channel.receive::<Result<()>>());
        answer.context(NO_START)?
    }
}

fn session(init: &Init, request: &Request) -> Result<Channel> {
    let session = init.session()?;
    session.send(request).context("the box's init does not answer")?;
    Ok(session)
}

/// The gateway's `main`. Standard input is a socket to the supervisor.
pub fn run() -> Result<()> {
    let _ = rustix::thread::set_name(c"lbox-gateway");
    let supervisor = Channel::from_stdin().context("the gateway has no supervisor")?;
    let confined = confine();
    let mut others = Vec::new();
    let mut record = None;
    let (own, policy, mut fds) = loop {
        match supervisor.receive_with().context("the gateway got no sockets")? {
            (Handover::Own(own, policy), fds) => break (own, policy, fds),
            (Handover::Record, mut fds) => record = fds.pop().map(Into::into),
            (Handover::Neighbour(station), mut fds) => {
                let dial = dial_through(fds.pop().ok_or_else(|| Report::new(TOO_FEW))?.into());
                others.push((Neighbour { station, dial }, fds.try_into()?));
            }
        }
    };
    supervisor.send(&confined).context("the supervisor has gone")?;
    confined?;

    let [Some(steward), Some(owners), Some(dialer), Some(control)] = std::array::from_fn(|_| fds.pop())
    else {
        return Err(Report::new(TOO_FEW));
    };
    let peers = Peers {
        dial: dial_through(dialer.into()),
        commands: commands_through(owners.into()),
        announce: announce_to(steward.into())?,
        // Only a build's gateway forwards no ports, and it has no steward.
        can_ask: policy.ports.is_some(),
        stations: Stations { own, others },
        record,
    };
    lbox_sys::shed_memory_soon();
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
    steps().context("cannot confine the gateway")?;
    // Landlock is only a second line, and `lbox doctor` tells if the kernel lacks it.
    crate::confinement::confine_gateway().map(drop)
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
