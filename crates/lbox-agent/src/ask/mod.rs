//! Asks the user, one question at a time: on the consoles if there are any, else on the desktop.
//!
//! Nothing here knows of keys. A request brings a [`Question`] and, if a timed approval may cover it, a
//! [`Scope`]; its own thread waits for its turn and then runs the prompt.

mod askpass;
mod consoles;
mod dialog;
mod ledger;
mod pinentry;
mod question;

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use consoles::Consoles;
use dialog::Dialogs;
use ledger::{Ledger, Ticket};
pub use question::{Answer, Fact, MINUTES, Question, Secret, Wants, plain, quoted};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{ClockId, clock_gettime};
use zeroize::Zeroizing;

use crate::{Caller, Places, lock};

/// How often a wait looks whether it still has a point.
const TICK: Duration = Duration::from_millis(50);
/// How many timeouts a request may spend behind others.
const TURNS_TO_WAIT: u32 = 3;

/// Requests of one caller with equal scopes share a timed approval.
pub type Scope = Vec<String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Allowed {
    Once,
    Timed,
    /// By an earlier timed approval.
    Covered,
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

/// When to stop waiting for an answer.
#[derive(Debug, Clone, Copy)]
struct Watch<'a> {
    connection: BorrowedFd<'a>,
    deadline: Instant,
    is_abandoned: &'a AtomicBool,
}

impl Watch<'_> {
    fn check(&self) -> Result<(), Denied> {
        // With no event asked for, only a hang-up or an error is reported.
        let mut connection = [PollFd::new(&self.connection, PollFlags::empty())];
        if poll(&mut connection, Some(&Timespec::default())).is_ok_and(|ready| ready > 0) {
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

/// How a request got past the queue.
enum Passage {
    Covered,
    Answered(Answer),
}

impl Desk {
    pub fn new(places: Places, timeout: Duration) -> Self {
        let (consoles, ledger, ledger_changed, is_abandoned) = Default::default();
        Self { consoles, dialogs: Dialogs::new(places), ledger, ledger_changed, timeout, is_abandoned }
    }

    /// `conclude` gets the verdict before the next prompt opens, so that what it notes comes in order.
    pub fn approve<T>(
        &self,
        asker: Asker<'_>,
        question: &Question,
        scope: Option<&Scope>,
        conclude: impl FnOnce(Result<Allowed, Denied>) -> T,
    ) -> T {
        self.ask(asker, question, scope, |passage| {
            conclude(passage.and_then(|passage| match passage {
                Passage::Covered => Ok(Allowed::Covered),
                Passage::Answered(Answer::Once) => Ok(Allowed::Once),
                Passage::Answered(Answer::Timed) if scope.is_some() => Ok(Allowed::Timed),
                Passage::Answered(Answer::Mute) => Err(Denied::Muted),
                Passage::Answered(_) => Err(Denied::ByUser),
            }))
        })
    }

    pub fn passphrase(&self, asker: Asker<'_>, question: &Question) -> Result<Zeroizing<String>, Denied> {
        self.ask(asker, question, None, |passage| match passage? {
            Passage::Answered(Answer::Passphrase(Secret(passphrase))) => Ok(passphrase),
            _ => Err(Denied::ByUser),
        })
    }

    pub fn can_ask(&self) -> bool {
        self.consoles.any() || self.dialogs.any()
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

    fn ask<T>(
        &self,
        asker: Asker<'_>,
        question: &Question,
        scope: Option<&Scope>,
        conclude: impl FnOnce(Result<Passage, Denied>) -> T,
    ) -> T {
        let settled = lock(&self.ledger).settled(asker.caller, scope, now());
        if let Some(verdict) = settled {
            return conclude(verdict.map(|_| Passage::Covered));
        }
        let ticket = lock(&self.ledger).join(asker.caller);
        let conclusion =
            conclude(ticket.and_then(|ticket| self.wait_and_ask(ticket, asker, question, scope)));
        if let Ok(ticket) = ticket {
            lock(&self.ledger).leave(asker.caller, ticket);
            self.ledger_changed.notify_all();
        }
        conclusion
    }

    fn wait_and_ask(
        &self,
        ticket: Ticket,
        asker: Asker<'_>,
        question: &Question,
        scope: Option<&Scope>,
    ) -> Result<Passage, Denied> {
        let watch_for = |time| Watch {
            connection: asker.connection,
            deadline: Instant::now() + time,
            is_abandoned: &self.is_abandoned,
        };
        let in_queue = watch_for(self.timeout * TURNS_TO_WAIT);
        let mut ledger = lock(&self.ledger);
        loop {
            in_queue.check()?;
            if let Some(verdict) = ledger.settled(asker.caller, scope, now()) {
                return verdict.map(|_| Passage::Covered);
            }
            if ledger.take_turn(ticket) {
                break;
            }
            ledger = self.ledger_changed.wait_timeout(ledger, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
        drop(ledger);

        let end = self.prompt(ticket, question, watch_for(self.timeout));
        lock(&self.ledger).note(asker.caller, scope, &end, now());
        end.map(Passage::Answered)
    }

    fn prompt(&self, ticket: Ticket, question: &Question, watch: Watch<'_>) -> Result<Answer, Denied> {
        match self.consoles.ask(ticket, question, watch) {
            Err(Denied::NobodyToAsk) => self.dialogs.ask(question, watch),
            end => end,
        }
    }
}

/// Counts through a suspend, so that closing a laptop does not stretch an approval.
fn now() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
}
