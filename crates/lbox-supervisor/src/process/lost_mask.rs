//! Ending a box that could reach a hidden or read-only path.

use lbox_audit::Event;
use lbox_base::text::one_line;
use lbox_workspace::masks::{Sentry, Stop};

use super::serve::Supervisor;

impl Supervisor {
    /// Does not return if a mask is lost. The box gets no time to stop: the kernel ends it with this process.
    pub(super) fn heed_sentry(&mut self) {
        let Some(reason) = self.rootfs.sentry.as_mut().and_then(Sentry::alarm) else { return };
        let reason = one_line(&reason);
        self.log.say(&format!("stopped: {reason}"));
        let _ = lbox_audit::append(&self.dir.audit(), &Event::MaskLost { reason: reason.clone() });
        let _ = lbox_audit::append(&self.dir.audit(), &Event::Stopped);
        let _ = Stop { name: self.name.clone(), reason }.leave(&self.dirs, self.dir.id());
        lbox_sys::exit_at_once(0);
    }
}
