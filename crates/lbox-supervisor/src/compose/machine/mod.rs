//! Decides what happens to each service, and when. It does no I/O and reads no clock.
//!
//! Services are known by their place in the list. The dev container is the first.

mod health;
mod service;
mod stop;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::{Duration, Instant};

use lbox_plan::{Condition, Dependency, Member};
use lbox_runtime::init::{Cue, News};
use service::{Phase, Service};
use stop::{END_LIMIT, Stop};

use super::ServiceStatus;

pub(super) const DEV_CONTAINER: usize = 0;

#[derive(Debug)]
pub(super) struct Machine {
    services: Vec<Service>,
    /// How far each service has come in stopping.
    stops: Vec<Stop>,
    is_stopping: bool,
    /// Failures of optional dependencies, until someone has heard of them.
    tolerated: Vec<Failure>,
    outcome: Option<Result<(), Failure>>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Action {
    Cue(Cue),
    /// Ends the whole container.
    End,
    /// For the log. It follows the service's name.
    Note(String),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Failure {
    pub service: String,
    what: String,
}

impl Machine {
    pub fn new(members: impl IntoIterator<Item = Member>, is_first_start: bool) -> Self {
        let services: Vec<_> =
            members.into_iter().map(|member| Service::new(member, is_first_start)).collect();
        let stops = vec![Stop::NotBegun; services.len()];
        Self { services, stops, is_stopping: false, tolerated: Vec::new(), outcome: None }
    }

    pub fn hear(&mut self, index: usize, news: News, now: Instant) {
        self.services[index].hear(news, !self.is_stopping, now);
    }

    /// The service's container has ended.
    pub fn lose(&mut self, index: usize) {
        self.stops[index] = Stop::Done;
        let service = &mut self.services[index];
        if !self.is_stopping {
            service.fail(service.failure("has lost its init"));
        }
    }

    pub fn stop(&mut self) {
        self.is_stopping = true;
    }

    /// Call it after anything above, and at the deadline.
    pub fn advance(&mut self, now: Instant) -> Vec<(usize, Action)> {
        if self.is_stopping {
            while self.advance_stop(now) {}
        } else {
            for index in self.indices() {
                if self.deadline_of(index).is_some_and(|deadline| deadline <= now) {
                    self.services[index].act(now);
                }
            }
            while self.outcome.is_none() && self.advance_start(now) {}
        }
        let services = self.services.iter_mut().enumerate();
        services
            .flat_map(|(index, service)| service.actions.drain(..).map(move |action| (index, action)))
            .collect()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.indices().filter_map(|index| self.deadline_of(index)).min()
    }

    /// How the start went, once every service has been started or one that matters has failed.
    pub fn outcome(&self) -> Option<&Result<(), Failure>> {
        self.outcome.as_ref()
    }

    /// What is wrong without having stopped the box, once for each service.
    pub fn take_troubles(&mut self, now: Instant) -> Vec<Failure> {
        let all = self.tolerated.drain(..).chain(self.services.iter().filter_map(|it| it.trouble(now)));
        let by_service: BTreeMap<_, _> = all.map(|failure| (failure.service.clone(), failure)).collect();
        by_service.into_values().collect()
    }

    pub fn has_stopped(&self) -> bool {
        self.stops.iter().all(|stop| *stop == Stop::Done)
    }

    /// No stop takes longer.
    pub fn stop_limit(&self) -> Duration {
        let graces = self.services.iter().map(|service| service.member.stop_grace);
        graces.fold(END_LIMIT, Duration::saturating_add)
    }

    pub fn statuses(&self) -> Vec<ServiceStatus> {
        self.services.iter().map(Service::status).collect()
    }

    /// Tells whether anything has changed.
    fn advance_start(&mut self, now: Instant) -> bool {
        let mut waiting = self.indices().filter(|index| self.is_waiting(*index));
        let decided = waiting.find_map(|index| Some((index, self.may_start(index)?)));
        let has_changed = decided.is_some();
        match decided {
            Some((index, Ok(tolerated))) => {
                self.tolerated.extend(tolerated);
                self.services[index].start(now);
            }
            Some((index, Err(failure))) => self.services[index].fail(failure),
            None => {}
        }
        self.outcome = self.judge_start();
        has_changed
    }

    /// Gives the failures of optional dependencies, or that of a required one.
    fn may_start(&self, index: usize) -> Option<Result<Vec<Failure>, Failure>> {
        let mut tolerated = Vec::new();
        let mut is_decided = true;
        for Dependency { service, condition, required } in &self.services[index].member.depends_on {
            // An optional one may be left out of the project.
            let Some(other) = self.services.iter().find(|other| other.member.name == *service) else {
                continue;
            };
            match other.meets(*condition) {
                None => is_decided = false,
                Some(Err(failure)) if *required => return Some(Err(failure)),
                Some(verdict) => tolerated.extend(verdict.err()),
            }
        }
        is_decided.then_some(Ok(tolerated))
    }

    fn judge_start(&self) -> Option<Result<(), Failure>> {
        let mut is_over = true;
        for (index, service) in self.services.iter().enumerate() {
            match &service.phase {
                // Otherwise those that depend on it say whether it matters.
                Phase::Failed(failure)
                    if index == DEV_CONTAINER || self.dependents(index).next().is_none() =>
                {
                    return Some(Err(failure.clone()));
                }
                Phase::Failed(_) => {}
                _ => is_over &= service.has_started(),
            }
        }
        is_over.then_some(Ok(()))
    }

    /// Tells whether anything has changed.
    fn advance_stop(&mut self, now: Instant) -> bool {
        let before = self.stops.clone();
        for index in self.indices() {
            if self.dependents(index).all(|(dependent, _)| self.stops[dependent] == Stop::Done) {
                self.stops[index] = self.stops[index].next(&mut self.services[index], now);
            }
        }
        self.stops != before
    }

    fn deadline_of(&self, index: usize) -> Option<Instant> {
        if self.is_stopping {
            return self.stops[index].deadline();
        }
        let waits = |(dependent, condition)| condition == Condition::Healthy && self.is_waiting(dependent);
        self.services[index].deadline(self.dependents(index).any(waits))
    }

    fn dependents(&self, index: usize) -> impl Iterator<Item = (usize, Condition)> {
        let name = &self.services[index].member.name;
        self.services.iter().enumerate().filter_map(move |(dependent, service)| {
            let dependency =
                service.member.depends_on.iter().find(|dependency| dependency.service == *name)?;
            Some((dependent, dependency.condition))
        })
    }

    fn is_waiting(&self, index: usize) -> bool {
        matches!(self.services[index].phase, Phase::Waiting)
    }

    fn indices(&self) -> std::ops::Range<usize> {
        0..self.services.len()
    }
}

impl Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the service {} {}", self.service, self.what)
    }
}

/// A Compose file may give a span that no clock can hold.
fn after(now: Instant, span: Duration) -> Instant {
    now + span.min(Duration::from_secs(u32::MAX.into()))
}
