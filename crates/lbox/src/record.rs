//! Adding to a box's record, and reading its sum.

use std::ffi::OsStr;

use lbox_audit::{Event, Seen, Summary};
use lbox_base::{Dirs, Result};
use lbox_plan::Network;
use lbox_supervisor::boxes::BoxDir;

use crate::output;

/// A failure is shown, but does not keep the user from their box.
pub fn note(dir: &BoxDir, event: &Event) {
    if let Err(report) = lbox_audit::append(&dir.audit(), event) {
        output::advice(&report);
    }
}

/// Has a running gateway write down what it has gathered.
pub fn catch_up(dir: &BoxDir) {
    let _ = lbox_supervisor::gateway::connect(dir).and_then(|gateway| gateway.flush_record());
}

/// Where the box and its builds have connected or tried to, up to this moment, sorted by host.
pub fn seen_hosts(dir: &BoxDir) -> Result<Vec<Seen>> {
    catch_up(dir);
    let summary = Summary::read(&dir.audit())?;
    if summary.left_out() > 0 {
        output::notice("the box has tried more destinations than are kept, so some are missing here");
    }
    Ok(summary.hosts().to_vec())
}

/// `origin` is what made lbox run it.
pub fn command(origin: &str, argv: &[impl AsRef<OsStr>], user: Option<&str>, service: Option<&str>) -> Event {
    let quote = |word: &OsStr| {
        let word = word.to_string_lossy();
        shlex::try_quote(&word).map_or_else(|_| format!("{word:?}"), Into::into)
    };
    Event::Command {
        origin: origin.into(),
        command: argv.iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" "),
        user: user.map(Into::into),
        service: service.map(Into::into),
    }
}

/// Notes how the mode and the rules differ from the box's last ones, whoever has changed them.
pub fn network(dir: &BoxDir, network: &Network) {
    let rules = lbox_audit::Rules {
        mode: network.mode.name().into(),
        allow: network.allow.iter().chain(&network.allow_public).cloned().collect(),
        deny: network.deny.iter().cloned().collect(),
    };
    if let Err(report) = rules.note_changes(&dir.audit()) {
        output::advice(&report);
    }
}

/// Like [`note`], for what may come before the box does.
pub fn note_early(dir: &BoxDir, event: &Event) {
    match Dirs::create_private(&dir.path()) {
        Ok(()) => note(dir, event),
        Err(report) => output::advice(&report),
    }
}
