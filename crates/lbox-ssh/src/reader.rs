//! Notices that nobody reads a command's output any more, as in `ssh NAME.lbox yes | head -1`.
//!
//! OpenSSH's client says so with a request of its own, and otherwise drops the output for ever. russh shows
//! that request only in its log, and without the channel. So it counts only while there is one session.

use std::sync::atomic::{AtomicUsize, Ordering};

use log::{LevelFilter, Log, Metadata, Record};
use tokio::sync::Notify;

/// The client sends the request only to a server whose name begins like this.
pub const SERVER_ID: &str = concat!("SSH-2.0-OpenSSH_compatible lbox_", env!("CARGO_PKG_VERSION"));
const LOG_LINE: &str = "unknown channel request eow@openssh.com";

/// A process serves one connection, and has one log.
pub static READER: Reader = Reader { sessions: AtomicUsize::new(0), gone: Notify::const_new() };

pub struct Reader {
    sessions: AtomicUsize,
    gone: Notify,
}

impl Reader {
    pub fn watch(&'static self) {
        if log::set_logger(self).is_ok() {
            log::set_max_level(LevelFilter::Warn);
        }
    }

    /// How many sessions the client may still speak of.
    pub fn set_sessions(&self, count: usize) {
        self.sessions.store(count, Ordering::Relaxed);
    }

    pub async fn gone(&self) {
        self.gone.notified().await;
    }
}

impl Log for Reader {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        self.sessions.load(Ordering::Relaxed) == 1
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) && record.args().to_string() == LOG_LINE {
            self.gone.notify_waiters();
        }
    }

    fn flush(&self) {}
}
