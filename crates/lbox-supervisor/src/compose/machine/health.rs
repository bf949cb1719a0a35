//! When one run of a service is checked, and what the results add up to.

use std::time::{Duration, Instant};

use lbox_plan::HealthCheck;
use lbox_runtime::init::Cue;

use super::after;
use crate::compose::Health;

/// The bounds of the pause between early checks, which grows with the wait.
const EARLY_PAUSES: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(1));
/// On its first start, a database's image fills it through a short-lived server that passes the usual
/// checks. Docker's pace mostly misses that one, so there early checks must pass for this long.
const FIRST_PROOF: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct Monitor {
    rules: HealthCheck,
    since: Instant,
    /// When the next check that Docker would run is due. Only those can count as failures.
    due: Instant,
    /// When the next check is due if something waits for the service.
    early: Instant,
    /// How long early checks must pass without a break, and since when they have.
    proof: Duration,
    passing_since: Option<Instant>,
    running: Option<Check>,
    failures: u32,
    pub health: Health,
    pub last_output: String,
}

#[derive(Debug, Clone, Copy)]
struct Check {
    number: u64,
    began: Instant,
}

impl Monitor {
    pub fn new(rules: HealthCheck, is_first_start: bool, now: Instant) -> Self {
        let mut monitor = Self {
            rules,
            since: now,
            due: now,
            early: now,
            proof: if is_first_start { FIRST_PROOF } else { Duration::ZERO },
            passing_since: None,
            running: None,
            failures: 0,
            health: Health::Starting,
            last_output: String::new(),
        };
        monitor.schedule(now);
        monitor
    }

    pub fn deadline(&self, is_awaited: bool) -> Instant {
        match self.running {
            Some(check) => after(check.began, self.rules.timeout),
            None if is_awaited && self.health == Health::Starting => self.due.min(self.early),
            None => self.due,
        }
    }

    /// Call it at the deadline. `number` names the check that this may start.
    pub fn act(&mut self, number: u64, now: Instant) -> Cue {
        let Some(overdue) = self.running else {
            self.running = Some(Check { number, began: now });
            return Cue::Check(number);
        };
        let output = format!("no answer within {}", humantime::format_duration(self.rules.timeout));
        self.record(overdue.number, false, output, now);
        Cue::CancelCheck
    }

    pub fn record(&mut self, number: u64, passed: bool, output: String, now: Instant) {
        let Some(Check { began, .. }) = self.running.take_if(|check| check.number == number) else { return };
        let was_due = began >= self.due;
        self.last_output = output;
        self.passing_since = passed.then(|| self.passing_since.unwrap_or(now));
        let is_proven = self.passing_since.is_some_and(|since| was_due || now - since >= self.proof);
        if is_proven {
            (self.health, self.failures) = (Health::Healthy, 0);
        } else if was_due && !self.is_warming_up(began) {
            self.failures = self.failures.saturating_add(1);
            if self.failures >= self.rules.retries {
                self.health = Health::Unhealthy;
            }
        }
        if is_proven || was_due {
            self.schedule(now);
        }
        self.early = now + ((now - self.since) / 8).clamp(EARLY_PAUSES.0, EARLY_PAUSES.1);
    }

    fn schedule(&mut self, now: Instant) {
        self.due =
            after(now, if self.is_warming_up(now) { self.rules.start_interval } else { self.rules.interval });
    }

    fn is_warming_up(&self, now: Instant) -> bool {
        self.health == Health::Starting && now - self.since < self.rules.start_period
    }
}
