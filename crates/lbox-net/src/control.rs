//! What the CLI and a running gateway say to each other.

use std::fmt::{self, Display};
use std::os::unix::net::UnixStream;
use std::time::{Duration, SystemTime};

use lbox_base::{Channel, Context, Report, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Destination, Explanation, Forward, Forwarded, Policy, PortList, Rule, Secrets};

/// A box outlives an upgrade of lbox, so the two ends may differ.
pub(crate) const VERSION: u32 = 1;
pub(crate) const RESTART: &str = "restart the box with `lbox stop` and `lbox up`";
const PATIENCE: Duration = Duration::from_secs(10);

/// The editor's origin, and the secret that opens it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EditorAddress {
    /// The whole host name, `.localhost` included.
    pub name: String,
    pub port: u16,
    pub token: String,
}

impl EditorAddress {
    /// More parameters may be appended with `&`; the editor receives them.
    pub fn url(&self) -> String {
        format!("{}/?tkn={}", self.origin(), self.token)
    }

    pub fn origin(&self) -> String {
        format!("http://{}:{}", self.name, self.port)
    }
}

impl fmt::Debug for EditorAddress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("EditorAddress").field("origin", &self.origin()).finish_non_exhaustive()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub forwards: Vec<Forwarded>,
    pub editor: Option<EditorAddress>,
    /// Open WebSockets to the editor. A window holds one or more.
    pub editor_windows: usize,
    /// Since the last of them closed; `None` while one is open, or if none ever was.
    pub editor_idle_seconds: Option<u64>,
}

/// A connection that the gateway refused. Its text is safe to print.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// `name:port` or `address:port`.
    pub destination: String,
    pub reason: String,
    /// The rule that would open it, if one can.
    pub rule: Option<Rule>,
    /// When it last happened.
    pub at: SystemTime,
}

impl Refusal {
    /// The command that opens the destination, quoted for a shell.
    pub fn command(&self) -> Option<String> {
        self.rule.as_ref().map(Rule::allow_command)
    }
}

impl Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "refused {}: {}", self.destination, self.reason)?;
        self.command().map_or(Ok(()), |command| write!(out, "; to open it, run `{command}` on the host"))
    }
}

/// Sent as `(VERSION, Request)`, and answered with a `Result`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    SetPolicy(Policy),
    Policy,
    Check(Destination),
    Answer { host: String, answer: Result<(), String>, until_stop: bool },
    SetSecrets(Secrets),
    Forward(Forward),
    AddPort(Forward),
    RemovePort(u16),
    RemoveServicePort(String, u16),
    Ports,
    PublishEditor { socket: String, preferred: Option<EditorAddress> },
    EditorTicket,
    Status,
    FlushRecord,
    Refusals { since: SystemTime },
}

/// The trusted end of a gateway's control socket.
#[derive(Debug)]
pub struct Client(Channel);

impl Client {
    pub fn new(stream: UnixStream) -> Self {
        Self(stream.into())
    }

    /// Applies at once, and ends the open connections that it does not allow.
    pub fn set_policy(&self, policy: Policy) -> Result<()> {
        self.ask(Request::SetPolicy(policy))
    }

    /// The policy in force.
    pub fn policy(&self) -> Result<Policy> {
        self.ask(Request::Policy)
    }

    /// Replaces all secrets, for every later request.
    pub fn set_secrets(&self, secrets: Secrets) -> Result<()> {
        self.ask(Request::SetSecrets(secrets))
    }

    /// Lets the connections that are held for `host` go on, or refuses them with a reason.
    pub fn answer(&self, host: String, answer: Result<(), String>, until_stop: bool) -> Result<()> {
        self.ask(Request::Answer { host, answer, until_stop })
    }

    /// What would become of a connection. A name is looked up only if the policy allows it.
    pub fn check(&self, destination: Destination) -> Result<Explanation> {
        self.ask(Request::Check(destination))
    }

    /// Asking again gives the same answer.
    pub fn forward(&self, forward: Forward) -> Result<Forwarded> {
        self.ask(Request::Forward(forward))
    }

    /// Like [`Self::forward`], for a port that the user names.
    pub fn add_port(&self, forward: Forward) -> Result<Forwarded> {
        self.ask(Request::AddPort(forward))
    }

    /// Ends the port's forwards and their connections until it is added, and tells whether it had any.
    pub fn remove_port(&self, service: Option<String>, box_port: u16) -> Result<bool> {
        self.ask(match service {
            Some(service) => Request::RemoveServicePort(service, box_port),
            None => Request::RemovePort(box_port),
        })
    }

    /// The ports, after a fresh look at what listens in the box.
    pub fn ports(&self) -> Result<PortList> {
        self.ask(Request::Ports)
    }

    /// Opens the front door to the editor on `socket`, a path in the box. Asking again gives the
    /// same answer. Only the name and the port of `preferred` count, and neither if the port is taken.
    pub fn publish_editor(&self, socket: String, preferred: Option<EditorAddress>) -> Result<EditorAddress> {
        self.ask(Request::PublishEditor { socket, preferred })
    }

    /// Like [`EditorAddress::url`], but good only once and for a minute, so fit for a command line.
    pub fn editor_ticket_url(&self) -> Result<String> {
        self.ask(Request::EditorTicket)
    }

    /// Returns once the box's record has all traffic so far, or after a short while.
    pub fn flush_record(&self) -> Result<()> {
        self.ask(Request::FlushRecord)
    }

    pub fn status(&self) -> Result<Status> {
        self.ask(Request::Status)
    }

    /// The latest refusal of each destination, oldest first.
    pub fn refusals(&self, since: SystemTime) -> Result<Vec<Refusal>> {
        self.ask(Request::Refusals { since })
    }

    fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        let exchange = || {
            self.0.set_timeout(Some(PATIENCE))?;
            self.0.send(&(VERSION, request))?;
            self.0.receive::<Result<T, Report>>()
        };
        exchange().context("the box's gateway does not answer").map_err(|report| report.or_hint(RESTART))?
    }
}
