//! Asks the user, one question at a time: on the consoles if there are any, else on the desktop.
//!
//! Nothing here knows of keys. A request brings a [`Question`] and, if a timed approval may cover it, a
//! [`Scope`]; its own thread waits for its [`Turn`] and then runs the prompt.

mod askpass;
mod consoles;
mod dialog;
mod ledger;
mod pinentry;
mod question;
mod turn;

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

pub use consoles::Consoles;
use dialog::Dialogs;
use ledger::Ledger;
pub use question::{Answer, Fact, MINUTES, Question, Secret, Wants, plain, quoted};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
pub use turn::Turn;

use crate::{Caller, Places, lock};

/// How often a wait looks whether it still has a point.
const TICK: Duration = Duration::from_millis(50);

/// Requests of one caller with equal scopes share a timed approval.
pub type Scope = Vec<String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Allowed {
    Once,
    Timed,
    /// By an earlier timed approval.
    Covered,
}

/// The user's choice for a question that [`Wants::Decision`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decision {
    UntilStop,
    Always,
    Never,
}

/// The words are for the user in the box.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Denied {
    #[error("the request was denied on the host")]
    ByUser,
    #[error("the prompt on the host was not answered in time")]
    TimedOut,
    #[error("there is nowhere to ask for approval: run `lbox ssh-agent` on the host")]
    NobodyToAsk,
    #[error("the request was denied on the host, and this box muted")]
    Muted,
    #[error("this box is muted on the host: press r in `lbox ssh-agent` there to end that")]
    StillMuted,
    #[error("this box has made too many requests that were not approved: wait a minute")]
    RateLimited,
    #[error("the program that asked went away")]
    Withdrawn,
}

#[derive(Debug, Clone, Copy)]
pub struct Asker<'a> {
    pub caller: &'a Caller,
    /// The question is withdrawn when this hangs up.
    pub connection: BorrowedFd<'a>,
}

/// How a prompt ended, and where it was shown if it was.
type Ending = (Result<Answer, Denied>, Option<String>);

/// When to stop waiting for an answer.
#[derive(Debug, Clone, Copy)]
struct Watch<'a> {
    connection: Option<BorrowedFd<'a>>,
    deadline: Instant,
    is_abandoned: &'a AtomicBool,
}

impl Watch<'_> {
    fn check(&self) -> Result<(), Denied> {
        // With no event asked for, only a hang-up or an error is reported.
        let has_hung_up = |connection| {
            let mut connection = [PollFd::from_borrowed_fd(connection, PollFlags::empty())];
            poll(&mut connection, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
        };
        if self.connection.is_some_and(has_hung_up) {
            return Err(Denied::Withdrawn);
        }
        let has_time = Instant::now() < self.deadline && !self.is_abandoned.load(Ordering::Relaxed);
        if has_time { Ok(()) } else { Err(Denied::TimedOut) }
    }
}

#[derive(Debug)]
pub struct Desk {
    pub consoles: Consoles,
    dialogs: Dialogs,
    ledger: Mutex<Ledger>,
    ledger_changed: Condvar,
    timeout: Duration,
    is_abandoned: AtomicBool,
}

impl Desk {
    pub fn new(places: Places, timeout: Duration) -> Self {
        let (consoles, ledger, ledger_changed, is_abandoned) = Default::default();
        Self { consoles, dialogs: Dialogs::new(places), ledger, ledger_changed, timeout, is_abandoned }
    }

    pub fn can_ask(&self, caller: &Caller) -> bool {
        self.consoles.any() || self.dialogs.any(caller.project.as_deref())
    }

    /// Ends every timed approval, mute and rate limit.
    pub fn reset(&self) {
        lock(&self.ledger).reset();
    }

    /// Times every question out, and waits until no dialog is left on the screen.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
        drop(self.ledger_changed.wait_while(lock(&self.ledger), |ledger| ledger.is_prompting()));
    }

    /// Whether no answer is still in force.
    pub fn is_blank(&self) -> bool {
        lock(&self.ledger).expire(now())
    }

    fn prompt(&self, caller: &Caller, question: &Question, watch: Watch<'_>) -> Ending {
        match self.consoles.ask(question, watch) {
            Err(Denied::NobodyToAsk) => self.dialogs.ask(question, caller.project.as_deref(), watch),
            end => (end, Some("console".into())),
        }
    }
}

/// Counts through a suspend, so that closing a laptop does not stretch an approval.
fn now() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
}
