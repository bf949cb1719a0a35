//! What a request for a page and one for a host have in common: one question, and the record of its answer.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use lbox_audit::{Answer, Event};
use lbox_base::{Report, Result};

use super::Shared;
use super::callers::SharedMemory;
use crate::ask::{Allowed, Asker, Denied, MINUTES, Turn, quoted};
use crate::{Caller, lock};

pub struct Inquiry<'a> {
    shared: &'a Shared,
    caller: &'a Caller,
    memory: SharedMemory,
    pub turn: Turn<'a>,
}

impl<'a> Inquiry<'a> {
    /// The question is withdrawn when `connection` hangs up.
    pub fn open(shared: &'a Shared, caller: &'a Caller, connection: BorrowedFd<'a>) -> Result<Self> {
        let memory =
            shared.callers.admit(caller).ok_or_else(|| Report::new("the box has too many requests"))?;
        Ok(Self { shared, caller, memory, turn: Turn::new(&shared.desk, Asker { caller, connection }) })
    }

    /// Frees the screen, and tells the consoles and the record. `event` gets where the prompt was shown.
    /// Requests that needed no prompt can come in a flood, so only a sample of those is told.
    pub fn close(
        self,
        action: &str,
        answer: Answer,
        event: impl FnOnce(Answer, Option<String>) -> Event,
    ) -> Result<()> {
        self.turn.release();
        let asked_through = self.turn.take_shown_on();
        let was_shown = asked_through.is_some();
        if was_shown || lock(&self.memory).may_note_flood() {
            let line = format!("Box {} {answer}: {action}", quoted(&self.caller.name));
            self.shared.desk.consoles.note(&line, is_approval(&answer));
        }
        let event = event(answer, asked_through);
        let event = if was_shown { Some(event) } else { lock(&self.memory).throttle(event, Instant::now()) };
        event.map_or(Ok(()), |event| lbox_audit::append(&self.caller.audit, &event))
    }
}

fn is_approval(answer: &Answer) -> bool {
    matches!(
        answer,
        Answer::Once | Answer::Timed { .. } | Answer::Covered | Answer::UntilStop | Answer::Always
    )
}

pub fn for_audit(verdict: Result<Allowed, Denied>) -> Answer {
    match verdict {
        Ok(Allowed::Once) => Answer::Once,
        Ok(Allowed::Timed) => Answer::Timed { minutes: MINUTES },
        Ok(Allowed::Covered) => Answer::Covered,
        Err(Denied::ByUser) => Answer::Denied,
        Err(Denied::TimedOut) => Answer::TimedOut,
        Err(Denied::NobodyToAsk) => Answer::NobodyToAsk,
        Err(Denied::Muted | Denied::StillMuted) => Answer::Muted,
        Err(Denied::RateLimited) => Answer::RateLimited,
        Err(Denied::Withdrawn) => Answer::Withdrawn,
    }
}
