//! The control socket: what host processes say to the broker, and how they find or start it.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use lbox_base::{Channel, Context, Report, Result};
use rustix::rand::{GetRandomFlags, getrandom};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ask::{Answer, Decision, Fact, Question, plain};
use crate::{Places, WebAddress, places};

/// Of everything after the [`Greeting`], whose own form never changes.
pub(crate) const PROTOCOL: u32 = 2;
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

/// Whom a connection belongs to. It is known from the listener that was reached, never from what is said.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Caller {
    pub name: String,
    /// Differs for each start of a box, so that no approval passes to the next box at that path.
    pub start: u64,
    /// Decides which keys it sees.
    pub project: Option<PathBuf>,
    /// Its audit record, in a folder that exists.
    pub audit: PathBuf,
}

impl Caller {
    /// A value for [`Caller::start`].
    pub fn new_start() -> Result<u64> {
        let mut bytes = [0; 8];
        getrandom(&mut bytes, GetRandomFlags::empty()).context("cannot get random bytes")?;
        Ok(u64::from_ne_bytes(bytes))
    }

    /// The line of a question that tells whose box asks.
    pub(crate) fn project_fact(&self) -> Option<Fact> {
        self.project.as_ref().map(|path| Fact::new("Project", plain(&path.to_string_lossy())))
    }
}

/// A page that a box wants opened, and the browser for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Visit {
    pub address: WebAddress,
    /// What else the user should know. None of it is the box's text.
    pub facts: Vec<Fact>,
    pub program: PathBuf,
    /// The URL follows these.
    pub arguments: Vec<String>,
}

/// The broker speaks first.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Greeting {
    pub protocol: u32,
    pub pid: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Envelope {
    pub protocol: u32,
    pub order: Order,
}

/// Each is answered with a `Result`, which is empty unless it says otherwise.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    /// Comes with the connection.
    Serve(Caller),
    /// Comes with the connection of whoever asks. It is answered once the user has.
    Visit(Caller, Box<Visit>),
    /// Like `Visit`, about a host and a port. It is answered with a [`Decision`].
    Connect(Caller, String, u16),
    /// A line for the consoles.
    Note(Caller, String),
    /// Turns the channel over to [`ToConsole`] and [`FromConsole`].
    Console,
    /// The answer comes with the lock.
    TakeOver,
    Stay,
    Stop,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum ToConsole {
    Welcome { host_socket: PathBuf },
    Ask { id: u64, question: Question, time_left: Duration },
    Close { id: u64 },
    Note { text: String, is_good: bool },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum FromConsole {
    Answer {
        id: u64,
        answer: Answer,
    },
    /// Ends all timed approvals and mutes.
    Reset,
}

/// A running broker that waits for one order.
#[derive(Debug)]
pub struct Broker(Channel);

impl Broker {
    /// Gives `None` if no broker runs.
    pub fn connect(places: &Places) -> Result<Option<Self>> {
        use io::ErrorKind::{ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};

        let greet = || -> io::Result<(Greeting, Channel)> {
            let channel = Channel::from(places::connect(&places.control_socket())?);
            channel.set_timeout(Some(PATIENCE))?;
            Ok((channel.receive()?, channel))
        };
        let is_absent = |error: &io::Error| {
            matches!(error.kind(), NotFound | ConnectionRefused | ConnectionReset | UnexpectedEof)
        };
        let (Greeting { protocol, pid }, channel) = match greet() {
            Err(error) if is_absent(&error) => return Ok(None),
            greeted => greeted.context("cannot reach the broker")?,
        };
        if protocol != PROTOCOL {
            return Err(other_protocol(protocol, PROTOCOL, pid));
        }
        Ok(Some(Self(channel)))
    }

    /// `command` must start detached, and end up in [`crate::broker::run`] without `stay`. It logs to a file.
    pub fn connect_or_start(places: &Places, command: impl Fn() -> Command) -> Result<Self> {
        let deadline = Instant::now() + PATIENCE;
        let mut started: Option<Child> = None;
        let connected = loop {
            if let Some(connected) = Self::connect(places).transpose() {
                break connected;
            }
            if Instant::now() > deadline {
                break Err(did_not_start(places));
            }
            match started.as_mut().map(Child::try_wait).transpose().context("cannot start the broker")? {
                Some(None) => {}
                Some(Some(status)) if !status.success() => break Err(did_not_start(places)),
                // One that left in good order lost the lock to another, which may have been on its way out.
                _ => started = Some(start(places, command())?),
            }
            thread::sleep(Duration::from_millis(5));
        };
        if let Some(mut child) = started {
            // Without a thread to collect it, it is only a zombie.
            let _ = thread::Builder::new().spawn(move || child.wait());
        }
        connected
    }

    /// Has the broker serve a connection to `caller`'s agent socket. Close your own copy afterwards.
    pub fn hand_over(self, connection: impl AsFd, caller: Caller) -> Result<()> {
        self.order(Order::Serve(caller), &[connection.as_fd()]).map(drop)
    }

    /// Asks the user, and opens the page if they agree. The question is withdrawn if `asker` hangs up.
    pub fn visit(self, caller: Caller, visit: Visit, asker: BorrowedFd<'_>) -> Result<()> {
        self.0.set_timeout(None).context("cannot wait for the broker")?;
        self.order(Order::Visit(caller, visit.into()), &[asker]).map(drop)
    }

    /// Asks the user whether the box may reach `host`, which must be a canonical name or an address.
    /// A denial that is not to be remembered is an error. The question is withdrawn if `asker` hangs up.
    pub fn decide(self, caller: Caller, host: String, port: u16, asker: BorrowedFd<'_>) -> Result<Decision> {
        self.0.set_timeout(None).context("cannot wait for the broker")?;
        self.exchange(Order::Connect(caller, host, port), &[asker]).map(|(decision, _)| decision)
    }

    /// Shows a line about a box on the consoles, if there are any.
    pub fn note(self, caller: Caller, line: String) -> Result<()> {
        self.order(Order::Note(caller, line), &[]).map(drop)
    }

    /// Keeps the broker from ending when idle, since a host program cannot start another.
    pub fn stay(self) -> Result<()> {
        self.order(Order::Stay, &[]).map(drop)
    }

    /// Ends the broker, and with it every timed approval and unlocked key.
    pub fn stop(self) -> Result<()> {
        self.order(Order::Stop, &[]).map(drop)
    }

    pub(crate) fn attach_console(self) -> Result<Channel> {
        self.order(Order::Console, &[]).map(|_| self.0)
    }

    pub(crate) fn take_over(self) -> Result<File> {
        self.order(Order::TakeOver, &[])?.ok_or_else(|| Report::new("another broker is already taking over"))
    }

    fn order(&self, order: Order, fds: &[BorrowedFd<'_>]) -> Result<Option<File>> {
        self.exchange(order, fds).map(|((), file)| file)
    }

    fn exchange<T: DeserializeOwned>(
        &self,
        order: Order,
        fds: &[BorrowedFd<'_>],
    ) -> Result<(T, Option<File>)> {
        let sent = self.0.send_with(&Envelope { protocol: PROTOCOL, order }, fds);
        let answer = sent.and_then(|()| self.0.receive_with::<Result<T>>());
        let (answer, mut fds) = answer.context("the broker did not answer").map_err(|report| {
            report.or_hint("if lbox was upgraded meanwhile, run `lbox ssh-agent --stop`")
        })?;
        answer.map(|answer| (answer, fds.pop().map(File::from)))
    }
}

pub(crate) fn other_protocol(broker: u32, client: u32, pid: u32) -> Report {
    Report::new(format!("the running broker speaks protocol {broker}, and this lbox speaks {client}"))
        .or_hint(format!(
            "end the broker with `kill {pid}`, and restart the boxes that an older lbox started"
        ))
}

fn start(places: &Places, mut command: Command) -> Result<Child> {
    places.create()?;
    let log =
        File::create(places.log()).with_context(|| format!("cannot write {}", places.log().display()))?;
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).current_dir("/");
    command.spawn().context("cannot start the broker")
}

fn did_not_start(places: &Places) -> Report {
    let log = fs::read_to_string(places.log()).unwrap_or_default();
    let cause = log.lines().next().unwrap_or("it gave no reason");
    Report::new(format!("the broker did not start: {cause}"))
        .or_hint("run `lbox ssh-agent --daemon` to see why")
}
