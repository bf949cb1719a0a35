//! The life of one service's command.

use std::time::{Duration, Instant};

use lbox_plan::{Condition, Member, Restart};
use lbox_runtime::init::{Cue, News};

use super::health::Monitor;
use super::{Action, Failure};
use crate::compose::{Health, ServiceState, ServiceStatus};

/// How long an init may take to start a command.
const PATIENCE: Duration = Duration::from_secs(30);
/// The pause before a restart doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(60));
/// A run of this length resets the pause.
const STEADY_RUN: Duration = Duration::from_secs(10);
/// After this many ends, nothing waits for a service that would restart for ever.
const CRASH_LOOP: u32 = 5;

#[derive(Debug)]
pub(super) struct Service {
    pub member: Member,
    pub phase: Phase,
    /// What it has decided and nobody has carried out yet.
    pub actions: Vec<Action>,
    is_first_start: bool,
    last_status: Option<u8>,
    restarts: u32,
    pause: Duration,
    checks: u64,
}

#[derive(Debug)]
pub(super) enum Phase {
    Waiting,
    Starting { until: Instant },
    Running { since: Instant, monitor: Option<Monitor> },
    Pausing { until: Instant },
    Exited(u8),
    Failed(Failure),
}

impl Service {
    pub fn new(member: Member, is_first_start: bool) -> Self {
        let (phase, actions) = (Phase::Waiting, Vec::new());
        Self {
            member,
            phase,
            actions,
            is_first_start,
            last_status: None,
            restarts: 0,
            pause: PAUSES.0,
            checks: 0,
        }
    }

    pub fn start(&mut self, now: Instant) {
        self.phase = Phase::Starting { until: now + PATIENCE };
        self.actions.push(Action::Cue(Cue::Start));
    }

    pub fn fail(&mut self, failure: Failure) {
        let is_own = failure.service == self.member.name;
        self.note(if is_own { failure.what.clone() } else { format!("cannot start: {failure}") });
        self.phase = Phase::Failed(failure);
    }

    /// News that does not fit the phase is dropped: the init may be lying.
    pub fn hear(&mut self, news: News, may_restart: bool, now: Instant) {
        match (&mut self.phase, news) {
            (Phase::Starting { .. }, News::Started) => {
                let rules = self.member.health_check.clone();
                let monitor = rules.map(|rules| Monitor::new(rules, self.is_first_start, now));
                self.phase = Phase::Running { since: now, monitor };
            }
            (Phase::Starting { .. }, News::NotStarted(why)) => {
                self.fail(self.failure(format!("cannot start: {why}")));
            }
            (Phase::Running { since, .. }, News::Ended(status)) => {
                if now - *since >= STEADY_RUN {
                    self.pause = PAUSES.0;
                }
                self.note(format!("exited with status {status}"));
                self.last_status = Some(status);
                self.phase = Phase::Exited(status);
                if may_restart && self.wants_restart(status) {
                    self.phase = Phase::Pausing { until: now + self.pause };
                    self.pause = (self.pause * 2).min(PAUSES.1);
                    self.restarts = self.restarts.saturating_add(1);
                }
            }
            (_, News::Checked { number, passed, output }) => {
                self.with_monitor(|monitor| monitor.record(number, passed, output, now));
            }
            _ => {}
        }
    }

    pub fn deadline(&self, is_awaited: bool) -> Option<Instant> {
        match &self.phase {
            Phase::Starting { until } | Phase::Pausing { until } => Some(*until),
            Phase::Running { monitor, .. } => Some(monitor.as_ref()?.deadline(is_awaited)),
            Phase::Waiting | Phase::Exited(_) | Phase::Failed(_) => None,
        }
    }

    /// Call it at the deadline.
    pub fn act(&mut self, now: Instant) {
        match self.phase {
            Phase::Starting { .. } => {
                self.fail(self.failure("cannot start: its init does not answer"));
            }
            Phase::Pausing { .. } => self.start(now),
            _ => {
                self.checks += 1;
                let number = self.checks;
                let cue = self.with_monitor(|monitor| monitor.act(number, now));
                self.actions.extend(cue.map(Action::Cue));
            }
        }
    }

    /// Gives `None` while it is too early to say.
    pub fn meets(&self, condition: Condition) -> Option<Result<(), Failure>> {
        let fails = |what: &str| Some(Err(self.failure(what)));
        match (condition, &self.phase) {
            (Condition::Completed, _) if self.last_status == Some(0) => Some(Ok(())),
            (_, Phase::Failed(failure)) => Some(Err(failure.clone())),
            (Condition::Started, _) => self.has_started().then_some(Ok(())),
            (Condition::Healthy, _) if self.member.health_check.is_none() => {
                fails("has no health check, so it cannot become healthy")
            }
            (Condition::Healthy, Phase::Running { monitor: Some(monitor), .. }) => match monitor.health {
                Health::Starting => None,
                Health::Healthy => Some(Ok(())),
                Health::Unhealthy => fails(&unhealthy(monitor)),
            },
            (_, Phase::Exited(status)) => fails(&format!("exited with status {status}")),
            (_, Phase::Pausing { .. }) if self.is_looping() => {
                let status = self.last_status.unwrap_or_default();
                fails(&format!("keeps exiting, last with status {status}"))
            }
            _ => None,
        }
    }

    pub fn has_started(&self) -> bool {
        self.last_status.is_some() || matches!(self.phase, Phase::Running { .. })
    }

    /// Whether its command may be running.
    pub fn is_live(&self) -> bool {
        matches!(self.phase, Phase::Starting { .. } | Phase::Running { .. })
    }

    /// What is wrong with it just now. A crash counts until the next run has proved itself.
    pub fn trouble(&self, now: Instant) -> Option<Failure> {
        let sequel = match &self.phase {
            Phase::Failed(failure) => return Some(failure.clone()),
            Phase::Running { monitor: Some(monitor), .. } if monitor.health != Health::Starting => {
                return (monitor.health == Health::Unhealthy).then(|| self.failure(unhealthy(monitor)));
            }
            Phase::Running { since, .. } if now - *since >= STEADY_RUN => return None,
            Phase::Exited(_) => "",
            _ => " and is restarting",
        };
        let status = self.last_status.filter(|status| *status != 0)?;
        Some(self.failure(format!("exited with status {status}{sequel}")))
    }

    pub fn status(&self) -> ServiceStatus {
        let state = match &self.phase {
            Phase::Waiting => ServiceState::Waiting,
            Phase::Starting { .. } if self.restarts == 0 => ServiceState::Waiting,
            Phase::Starting { .. } | Phase::Pausing { .. } => ServiceState::Restarting,
            Phase::Running { monitor, .. } => {
                ServiceState::Running { health: monitor.as_ref().map(|monitor| monitor.health) }
            }
            Phase::Exited(status) => ServiceState::Exited { status: *status },
            Phase::Failed(failure) => ServiceState::Failed { why: failure.to_string() },
        };
        ServiceStatus { name: self.member.name.clone(), state, restarts: self.restarts }
    }

    pub fn failure(&self, what: impl Into<String>) -> Failure {
        Failure { service: self.member.name.clone(), what: what.into() }
    }

    pub fn note(&mut self, text: String) {
        self.actions.push(Action::Note(text));
    }

    fn wants_restart(&self, status: u8) -> bool {
        match self.member.restart {
            Restart::Never => false,
            Restart::OnFailure { limit } => status != 0 && limit.is_none_or(|limit| self.restarts < limit),
            Restart::Always => true,
        }
    }

    fn is_looping(&self) -> bool {
        self.restarts >= CRASH_LOOP && !matches!(self.member.restart, Restart::OnFailure { limit: Some(_) })
    }

    /// Notes any change of health that `change` makes.
    fn with_monitor<T>(&mut self, change: impl FnOnce(&mut Monitor) -> T) -> Option<T> {
        let Phase::Running { monitor: Some(monitor), .. } = &mut self.phase else { return None };
        let before = monitor.health;
        let result = change(monitor);
        if monitor.health != before {
            let text =
                if monitor.health == Health::Healthy { "is healthy".into() } else { unhealthy(monitor) };
            self.note(text);
        }
        Some(result)
    }
}

fn unhealthy(monitor: &Monitor) -> String {
    match monitor.last_output.trim() {
        "" => "is unhealthy".into(),
        output => format!("is unhealthy (its health check: {output})"),
    }
}
