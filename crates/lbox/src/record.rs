//! Adding to a box's record, and reading its sum.

use lbox_audit::{Event, Seen, Summary};
use lbox_base::Result;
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
