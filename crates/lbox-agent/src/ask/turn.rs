//! One request's use of the screen. Nothing comes between its approval and its passphrase.

use std::cell::Cell;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use zeroize::Zeroizing;

use super::ledger::Ticket;
use super::{Allowed, Answer, Asker, Decision, Denied, Desk, Question, Scope, Secret, TICK, Watch, now};
use crate::lock;

/// How many timeouts a request may spend behind others.
const TURNS_TO_WAIT: u32 = 3;

/// Once it has the screen, it keeps it until it is released or dropped.
pub struct Turn<'a> {
    desk: &'a Desk,
    asker: Asker<'a>,
    held: Cell<Option<Ticket>>,
    shown_on: Cell<Option<String>>,
}

impl<'a> Turn<'a> {
    pub fn new(desk: &'a Desk, asker: Asker<'a>) -> Self {
        Self { desk, asker, held: Cell::default(), shown_on: Cell::default() }
    }

    pub fn approve(&self, question: &Question, scope: Option<&Scope>) -> Result<Allowed, Denied> {
        if let Some(allowed) = self.wait(scope)? {
            return Ok(allowed);
        }
        match self.prompt(question, scope)? {
            Answer::Once => Ok(Allowed::Once),
            Answer::Timed if scope.is_some() => Ok(Allowed::Timed),
            Answer::Mute => Err(Denied::Muted),
            _ => Err(Denied::ByUser),
        }
    }

    pub fn decide(&self, question: &Question) -> Result<Decision, Denied> {
        self.wait(None)?;
        match self.prompt(question, None)? {
            Answer::Once => Ok(Decision::UntilStop),
            Answer::Always => Ok(Decision::Always),
            Answer::Never => Ok(Decision::Never),
            Answer::Mute => Err(Denied::Muted),
            _ => Err(Denied::ByUser),
        }
    }

    /// Only for a turn that [is held](Self::is_held).
    pub fn passphrase(&self, question: &Question) -> Result<Zeroizing<String>, Denied> {
        match self.prompt(question, None)? {
            Answer::Passphrase(Secret(passphrase)) => Ok(passphrase),
            _ => Err(Denied::ByUser),
        }
    }

    /// Where the latest prompt was shown, if there was one since the last call.
    pub fn take_shown_on(&self) -> Option<String> {
        self.shown_on.take()
    }

    pub fn is_held(&self) -> bool {
        self.held.get().is_some()
    }

    /// Waits for the screen, unless an earlier answer settles the request first.
    pub fn wait(&self, scope: Option<&Scope>) -> Result<Option<Allowed>, Denied> {
        let (caller, watch) = (self.asker.caller, self.watch(self.desk.timeout * TURNS_TO_WAIT));
        let mut ledger = lock(&self.desk.ledger);
        if let Some(verdict) = ledger.settled(caller, scope, now()) {
            return verdict.map(Some);
        }
        let ticket = ledger.join(caller)?;
        loop {
            let verdict = watch.check().err().map(Err).or_else(|| ledger.settled(caller, scope, now()));
            if let Some(verdict) = verdict {
                ledger.leave(caller, ticket);
                self.desk.ledger_changed.notify_all();
                return verdict.map(Some);
            }
            if ledger.take_turn(ticket) {
                self.held.set(Some(ticket));
                return Ok(None);
            }
            ledger =
                self.desk.ledger_changed.wait_timeout(ledger, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    pub fn release(&self) {
        if let Some(ticket) = self.held.take() {
            lock(&self.desk.ledger).leave(self.asker.caller, ticket);
            self.desk.ledger_changed.notify_all();
        }
    }

    fn prompt(&self, question: &Question, scope: Option<&Scope>) -> Result<Answer, Denied> {
        let (end, shown_on) = self.desk.prompt(self.asker.caller, question, self.watch(self.desk.timeout));
        self.shown_on.set(shown_on);
        lock(&self.desk.ledger).note(self.asker.caller, scope, &end, now());
        end
    }

    fn watch(&self, time: Duration) -> Watch<'a> {
        let (connection, deadline) = (Some(self.asker.connection), Instant::now() + time);
        Watch { connection, deadline, is_abandoned: &self.desk.is_abandoned }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
