//! The way of a host that a box wants to reach: ask, record.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use lbox_audit::{Answer, Event};
use lbox_base::{Report, Result};

use super::Shared;
use super::sign::for_audit;
use crate::ask::{Asker, Decision, Fact, Question, Turn, Wants, plain, quoted};
use crate::{Caller, lock};

/// The question is withdrawn when `connection` hangs up.
pub fn decide(
    shared: &Shared,
    caller: &Caller,
    host: String,
    port: u16,
    connection: BorrowedFd<'_>,
) -> Result<Decision> {
    let memory = shared.callers.admit(caller).ok_or_else(|| Report::new("the box has too many requests"))?;
    let turn = Turn::new(&shared.desk, Asker { caller, connection });
    let verdict = turn.decide(&question(caller, &host, port));
    turn.release();

    let answer = match verdict {
        Ok(Decision::UntilStop) => Answer::UntilStop,
        Ok(Decision::Always) => Answer::Always,
        Ok(Decision::Never) => Answer::Never,
        Err(denied) => for_audit(Err(denied)),
    };
    let asked_through = turn.take_shown_on();
    let was_shown = asked_through.is_some();
    if was_shown || lock(&memory).may_note_flood() {
        let line = format!("Box {} {answer}: connect to {host}", quoted(&caller.name));
        shared.desk.consoles.note(&line, matches!(verdict, Ok(Decision::UntilStop | Decision::Always)));
    }
    let event = Event::HostAnswered { host, port, answer, asked_through };
    let event = if was_shown { Some(event) } else { lock(&memory).throttle(event, Instant::now()) };
    let recorded = event.map_or(Ok(()), |event| lbox_audit::append(&caller.audit, &event));
    let decision = verdict.map_err(|denied| Report::new(denied.to_string()))?;
    recorded.map(|()| decision)
}

fn question(caller: &Caller, host: &str, port: u16) -> Question {
    // Never shortened: the end of a name says whose it is.
    let mut facts =
        vec![Fact::new("Host", host), Fact::new("Port", format!("{port} (the answer covers every port)"))];
    if host.split('.').any(|label| label.starts_with("xn--")) {
        facts.push(Fact::warning("this international name may imitate another"));
    }
    facts.extend(caller.project.as_ref().map(|path| Fact::new("Project", plain(&path.to_string_lossy()))));
    Question {
        headline: format!("Box {} wants to connect to a new host", quoted(&caller.name)),
        facts,
        wants: Wants::Decision,
    }
}
