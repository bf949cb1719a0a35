//! The way of a host that a box wants to reach: ask, record.

use std::os::fd::BorrowedFd;

use lbox_audit::{Answer, Event};
use lbox_base::{Report, Result};

use super::Shared;
use super::inquiry::{Inquiry, for_audit};
use crate::Caller;
use crate::ask::{Decision, Fact, Question, Wants, quoted};

/// The question is withdrawn when `connection` hangs up.
pub fn decide(
    shared: &Shared,
    caller: &Caller,
    host: String,
    port: u16,
    connection: BorrowedFd<'_>,
) -> Result<Decision> {
    let inquiry = Inquiry::open(shared, caller, connection)?;
    let verdict = inquiry.turn.decide(&question(caller, &host, port));
    let answer = match verdict {
        Ok(Decision::UntilStop) => Answer::UntilStop,
        Ok(Decision::Always) => Answer::Always,
        Ok(Decision::Never) => Answer::Never,
        Err(denied) => for_audit(Err(denied)),
    };
    let action = format!("connect to {host}");
    let event = |answer, asked_through| Event::HostAnswered { host, port, answer, asked_through };
    let recorded = inquiry.close(&action, answer, event);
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
    facts.extend(caller.project_fact());
    Question {
        headline: format!("Box {} wants to connect to a new host", quoted(&caller.name)),
        facts,
        wants: Wants::Decision,
    }
}
