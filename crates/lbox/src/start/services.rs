//! Waiting for a Compose project's services.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use lbox_base::{Report, Result};
use lbox_supervisor::boxes::BoxDir;
use lbox_supervisor::{Health, Running, ServiceState, ServiceStatus};

use crate::output;
use crate::process::Interrupts;

/// After this long without news, the user is told what the wait is for.
const REMINDER: Duration = Duration::from_secs(10);
/// A new box is watched for this long, since a service that is set up wrongly mostly ends at once.
const FIRST_WATCH: Duration = Duration::from_millis(500);

/// For a box that has just been started. If this fails, the box has stopped.
pub(super) fn wait_or_stop(
    dir: &BoxDir,
    running: Running,
    is_new: bool,
    interrupts: &Interrupts,
) -> Result<Running> {
    let watch = if is_new { FIRST_WATCH } else { Duration::ZERO };
    let cancel = || {
        output::step("Stopping the services");
        // The wait has the first connection.
        let stopped = Running::find(dir).and_then(|found| found.map_or(Ok(()), Running::stop));
        stopped.unwrap_or_else(output::notice);
    };
    let report = match interrupts.during(|| wait(&running).map(|()| thread::sleep(watch)), cancel) {
        _ if interrupts.came() => Report::new("the start was interrupted"),
        Ok(()) => return Ok(running),
        Err(report) => report,
    };
    if dir.has_supervisor() {
        running.stop().unwrap_or_else(output::notice);
    }
    Err(report)
}

/// Returns once every service has been started, and tells of each change meanwhile.
pub(super) fn wait(running: &Running) -> Result<()> {
    let (news, audience) = mpsc::channel();
    let narrator = thread::spawn(move || narrate(&audience));
    let outcome = running.await_services(move |services| drop(news.send(services.to_vec())));
    let _ = narrator.join();
    outcome
}

fn narrate(news: &Receiver<Vec<ServiceStatus>>) {
    let (start, mut known) = (Instant::now(), Vec::new());
    loop {
        match news.recv_timeout(REMINDER) {
            Ok(services) => {
                services.iter().filter(|it| !known.contains(*it)).filter_map(describe).for_each(output::step);
                known = services;
            }
            Err(RecvTimeoutError::Timeout) => {
                let waiting = known.iter().filter(|service| service.state == ServiceState::Waiting);
                let names: Vec<_> = waiting.map(|service| service.name.as_str()).collect();
                output::step(format!(
                    "Still waiting to start {} ({} s); `lbox logs --service NAME` shows a service's output",
                    names.join(", "),
                    start.elapsed().as_secs()
                ));
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn describe(ServiceStatus { name, state, .. }: &ServiceStatus) -> Option<String> {
    let news = match state {
        // A failure is reported with its cause.
        ServiceState::Waiting | ServiceState::Failed { .. } => return None,
        ServiceState::Running { health: Some(Health::Starting) } => {
            "has started, and is not healthy yet".into()
        }
        ServiceState::Running { .. } | ServiceState::Restarting => format!("is {state}"),
        ServiceState::Exited { status } => format!("has ended with status {status}"),
    };
    Some(format!("Service {name} {news}"))
}
