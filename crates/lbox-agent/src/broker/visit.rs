//! The way of a URL: ask, record, run the browser.

use std::os::fd::BorrowedFd;
use std::process::Stdio;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use lbox_audit::Event;
use lbox_base::{Context, Report, Result};

use super::Shared;
use super::inquiry::{Inquiry, for_audit};
use crate::ask::{Fact, Question, Wants, quoted};
use crate::desktop::Desktop;
use crate::{Caller, Visit, session};

/// A browser may run for days, so only a quick failure is noticed.
const QUICK: Duration = Duration::from_millis(300);
/// Where `xdg-open` finds browsers. The user's own list may lead into a project.
const DATA_DIRS: &str = "/usr/local/share:/usr/share:/var/lib/flatpak/exports/share:/var/lib/snapd/desktop:\
                         /run/current-system/sw/share";

/// The question is withdrawn when `connection` hangs up.
pub fn open(shared: &Shared, caller: &Caller, visit: &Visit, connection: BorrowedFd<'_>) -> Result<()> {
    let inquiry = Inquiry::open(shared, caller, connection)?;
    let verdict = inquiry.turn.approve(&question(caller, visit), None);
    let url = visit.address.without_query();
    let event = |answer, asked_through| Event::UrlAnswered { url, answer, asked_through };
    let recorded = inquiry.close(&format!("open {}", visit.address.site()), for_audit(verdict), event);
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
    all.extend(caller.project_fact());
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
