//! `shutdownAction`: telling when a box's editor has been closed for good.

use std::time::{Duration, Instant};

use crate::boxes::BoxDir;

/// How long after its last window closed an editor counts as gone. A reload takes less.
const GRACE: Duration = Duration::from_secs(15);
pub(super) const CHECK_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) struct IdleWatch {
    next_check: Instant,
}

impl IdleWatch {
    pub fn new() -> Self {
        Self { next_check: Instant::now() + GRACE }
    }

    /// An lbox command is using the box, which keeps it running too.
    pub fn note_use(&mut self) {
        *self = Self::new();
    }

    /// Asks the gateway, though not at every call.
    pub fn editor_has_gone(&mut self, dir: &BoxDir) -> bool {
        if Instant::now() < self.next_check {
            return false;
        }
        self.next_check = Instant::now() + CHECK_INTERVAL;
        let status = crate::gateway::connect(dir).and_then(|gateway| gateway.status());
        status.is_ok_and(|status| status.editor_idle_seconds >= Some(GRACE.as_secs()))
    }
}
