//! Telling the user about extensions, which are installed while no lbox command runs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;

use lbox_base::{Report, text};
use lbox_plan::Plan;
use lbox_supervisor::EDITOR_DATA;
use lbox_supervisor::boxes::BoxDir;
use rustix::fs::{Mode, OFlags};

use crate::output;

const FAILURES: &str = "failed-extensions";
const MAX_SIZE: u64 = 4096;

/// Where, in the box, installers name the extensions that failed.
pub fn failures_file() -> String {
    format!("{EDITOR_DATA}/{FAILURES}")
}

pub fn announce(plan: &Plan) {
    let names = text::one_line(&plan.extensions.join(", "));
    output::step(format!("Installing {names} in the background; see `lbox logs`"));
}

/// Names the extensions that have failed since the last call, and tells whether there were any.
pub fn report_failures(dir: &BoxDir) -> bool {
    // The box writes this folder, so the name may be a link or a pipe.
    let path = dir.path().join("editor").join(FAILURES);
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let Ok(file) = rustix::fs::open(&path, flags, Mode::empty()) else { return false };
    let mut content = Vec::new();
    let _ = File::from(file).take(MAX_SIZE).read_to_end(&mut content);
    let _ = fs::remove_file(&path);

    let names: BTreeSet<_> = String::from_utf8_lossy(&content).lines().map(text::one_line).collect();
    if names.is_empty() {
        return false;
    }
    let message = format!("the editor could not install {}", Vec::from_iter(names).join(", "));
    output::advice(&Report::new(message).or_hint("`lbox logs` says why; each `lbox open` tries again"));
    true
}
