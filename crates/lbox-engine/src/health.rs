//! Health checks. Podman leaves their timing to systemd, which the engine does not have.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde::Deserialize;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(30);
const START_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(crate) struct Checks {
    /// `None` for a running container that has no check.
    timers: HashMap<String, Option<Timer>>,
    running: Vec<(String, Child)>,
}

#[derive(Debug)]
struct Timer {
    interval: Duration,
    due: Instant,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Healthcheck {
    #[serde(default)]
    test: Vec<String>,
    /// In nanoseconds.
    #[serde(default)]
    interval: u64,
    #[serde(default)]
    start_period: u64,
}

impl Checks {
    /// Starts the checks that are due, and never two of one container.
    pub fn tick(&mut self, podman: &Path, containers: &BTreeSet<String>) {
        self.running.retain_mut(|(_, check)| matches!(check.try_wait(), Ok(None)));
        self.timers.retain(|id, _| containers.contains(id));
        for id in containers {
            if !self.timers.contains_key(id) {
                let timer = timer_of(podman, id);
                self.timers.insert(id.clone(), timer);
            }
            let is_busy = self.running.iter().any(|(checked, _)| checked == id);
            if let Some(Some(timer)) = self.timers.get_mut(id).filter(|_| !is_busy)
                && timer.due <= Instant::now()
            {
                timer.due = Instant::now() + timer.interval;
                let check = quiet(podman, &["healthcheck", "run", id]).stdout(Stdio::null()).spawn();
                self.running.extend(check.map(|check| (id.clone(), check)));
            }
        }
    }
}

fn quiet(podman: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(podman);
    command.args(arguments).stdin(Stdio::null()).stderr(Stdio::null());
    command
}

fn timer_of(podman: &Path, id: &str) -> Option<Timer> {
    let output =
        quiet(podman, &["container", "inspect", "--format", "{{json .Config.Healthcheck}}", id]).output();
    let (first, interval) = parse_waits(&output.ok()?.stdout)?;
    Some(Timer { interval, due: Instant::now() + first })
}

/// How long before the first check, and between checks. As under Docker, the first is not at once.
fn parse_waits(json: &[u8]) -> Option<(Duration, Duration)> {
    let check: Healthcheck = serde_json::from_slice(json).ok()?;
    let interval = if check.interval == 0 { DEFAULT_INTERVAL } else { Duration::from_nanos(check.interval) };
    let first = if check.start_period > 0 { interval.min(START_INTERVAL) } else { interval };
    check.test.first().is_some_and(|kind| kind != "NONE").then_some((first, interval))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_test_gets_a_timer() {
        for (json, seconds) in [
            (r#"{"Test":["CMD","true"],"Interval":2000000000}"#, Some((2, 2))),
            (r#"{"Test":["CMD-SHELL","true"]}"#, Some((30, 30))),
            (r#"{"Test":["CMD","true"],"StartPeriod":1}"#, Some((5, 30))),
            (r#"{"Test":["NONE"]}"#, None),
            ("null", None),
        ] {
            let waits = parse_waits(json.as_bytes()).map(|(first, later)| (first.as_secs(), later.as_secs()));
            assert_eq!(waits, seconds, "{json}");
        }
    }
}
