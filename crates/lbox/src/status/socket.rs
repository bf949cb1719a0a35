//! The socket through which a box sees its status. It takes no request: whoever connects gets JSON.

use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;
use std::time::Duration;

use lbox_base::{Context, Result};
use lbox_plan::Service;

use super::Status;
use crate::output;

/// After each answer, so that a box that keeps asking cannot keep the host busy.
const PAUSE: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(2);

/// One at a time. An error may name the host's files, so it goes to the log and not to the box.
pub fn serve(listener: &UnixListener, status: impl Fn() -> Result<Status>) {
    let answer = |mut asker: UnixStream, status: Status| {
        asker.shutdown(Shutdown::Read)?;
        asker.set_write_timeout(Some(PATIENCE))?;
        asker.write_all(&serde_json::to_vec(&status)?)
    };
    for asker in listener.incoming() {
        match status() {
            Ok(status) => drop(asker.and_then(|asker| answer(asker, status))),
            Err(report) => output::error(&report.during("no status for the box")),
        }
        thread::sleep(PAUSE);
    }
}

/// The box's end.
pub fn ask_host() -> Result<Status> {
    let host = UnixStream::connect(Service::Status.socket());
    let status = host.and_then(|host| Ok(serde_json::from_reader(std::io::BufReader::new(host))?));
    let status = status.context("lbox on the host gave no status");
    status.map_err(|report| report.or_hint("ask the user to run `lbox status` on the host"))
}
