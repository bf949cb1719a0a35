//! The way of a URL: ask, record, run the browser.

use std::os::fd::BorrowedFd;
use std::process::Stdio;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use lbox_audit::Event;
use lbox_base::{Context, Report, Result};

use super::Shared;
use super::sign::for_audit;
use crate::ask::{Asker, Fact, Question, Turn, Wants, plain, quoted};
use crate::desktop::Desktop;
use crate::{Caller, Visit, lock, session};

/// A browser may run for days, so only a quick failure is noticed.
const QUICK: Duration = Duration::from_millis(300);
/// Where `xdg-open` finds browsers. The user's own list may lead into a project.
const DATA_DIRS: &str = "/usr/local/share:/usr/share:/var/lib/flatpak/exports/share:/var/lib/snapd/desktop:\
                         /run/current-system/sw/share";

/// The question is withdrawn when `connection` hangs up.
pub fn open(shared: &Shared, caller: &Caller, visit: &Visit, connection: BorrowedFd<'_>) -> Result<()> {
    let memory = shared.callers.admit(caller).ok_or_else(|| Report::new("the box has too many requests"))?;
    let turn = Turn::new(&shared.desk, Asker { caller, connection });
    let verdict = turn.approve(&question(caller, visit), None);
    turn.release();

    let (answer, asked_through) = (for_audit(verdict), turn.take_shown_on());
    let was_shown = asked_through.is_some();
    if was_shown || lock(&memory).may_note_flood() {
        let line = format!("Box {} {answer}: open {}", quoted(&caller.name), visit.address.site());
        shared.desk.consoles.note(&line, verdict.is_ok());
    }
    let event = Event::UrlAnswered { url: visit.address.without_query(), answer, asked_through };
    let event = if was_shown { Some(event) } else { lock(&memory).throttle(event, Instant::now()) };
    let recorded = event.map_or(Ok(()), |event| lbox_audit::append(&caller.audit, &event));
    verdict.map_err(|denied| Report::new(denied.to_string()))?;
    recorded?;
    run_browser(shared, visit)
}

fn question(caller: &Caller, visit: &Visit) -> Question {
    let Visit { address, facts, .. } = visit;
    let mut all = vec![Fact::new("Site", address.site()), Fact::new("Page", address.page())];
    all.extend(facts.iter().cloned());
    if address.local_port().is_none() && address.may_be_private() {
        all.push(Fact::warning("this may be a device on your own network"));
    }
    all.extend(caller.project.as_ref().map(|path| Fact::new("Project", plain(&path.to_string_lossy()))));
    Question {
        headline: format!("Box {} wants to open a page in your browser", quoted(&caller.name)),
        facts: all,
        wants: Wants::Approval { timed: None },
    }
}

fn run_browser(shared: &Shared, Visit { address, program, arguments, .. }: &Visit) -> Result<()> {
    let desktop = session::desktop(&shared.places).unwrap_or_else(Desktop::none);
    let mut command = desktop.command(program);
    command.args(arguments).arg(address.as_str()).stdout(Stdio::null());
    command.env("HOME", &shared.home).env("XDG_DATA_DIRS", DATA_DIRS);
    let mut browser = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;

    let (ended, end) = mpsc::channel();
    thread::Builder::new().spawn(move || ended.send(browser.wait())).context("cannot start a thread")?;
    match end.recv_timeout(QUICK) {
        Ok(Ok(status)) if !status.success() => {
            Err(Report::new(format!("{} could not open a browser on the host", program.display()))
                .or_hint("open the URL yourself, or set `editor.browser` in config.toml"))
        }
        _ => Ok(()),
    }
}
