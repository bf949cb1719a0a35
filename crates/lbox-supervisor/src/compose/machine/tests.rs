//! The machine against a made-up clock and made-up inits.

use lbox_plan::Condition::{Completed, Healthy, Started};
use lbox_plan::{HealthCheck, Restart};

use super::*;

const SECOND: Duration = Duration::from_secs(1);

struct Rig {
    machine: Machine,
    zero: Instant,
    now: Instant,
    /// Every action but notes, as "name Action".
    done: Vec<String>,
    /// The number of the latest health check.
    check: u64,
}

impl Rig {
    fn new(members: impl IntoIterator<Item = Member>) -> Self {
        Self::with(Machine::new(members, false))
    }

    fn with(machine: Machine) -> Self {
        let now = Instant::now();
        let mut rig = Self { machine, zero: now, now, done: Vec::new(), check: 0 };
        rig.advance();
        rig
    }

    /// Every start succeeds at once.
    fn advance(&mut self) {
        for (index, action) in self.machine.advance(self.now) {
            let name = self.machine.services[index].member.name.clone();
            match action {
                Action::Cue(Cue::Check(number)) => self.check = number,
                Action::Cue(cue) => self.done.push(format!("{name} {cue:?}")),
                Action::End => self.done.push(format!("{name} End")),
                Action::Note(_) => continue,
            }
            if action == Action::Cue(Cue::Start) {
                let news = if name == "broken" { News::NotStarted("no".into()) } else { News::Started };
                self.hear(index, news);
            }
        }
    }

    fn hear(&mut self, index: usize, news: News) {
        self.machine.hear(index, news, self.now);
        self.advance();
    }

    fn lose(&mut self, index: usize) {
        self.machine.lose(index);
        self.advance();
    }

    fn answer(&mut self, index: usize, passed: bool) {
        self.hear(index, News::Checked { number: self.check, passed, output: "says so".into() });
    }

    /// Moves on to the next deadline, and tells how far that was.
    fn sleep(&mut self) -> Duration {
        let pause = self.machine.deadline().unwrap().saturating_duration_since(self.now);
        self.now += pause;
        self.advance();
        pause
    }

    fn take(&mut self) -> String {
        std::mem::take(&mut self.done).join(", ")
    }

    fn state(&self, index: usize) -> String {
        self.machine.statuses()[index].state.to_string()
    }

    fn failure(&self) -> Option<String> {
        self.machine.outcome()?.as_ref().err().map(Failure::to_string)
    }

    fn notices(&mut self) -> Vec<String> {
        assert_eq!(self.machine.outcome(), Some(&Ok(())));
        self.machine.take_troubles(self.now).iter().map(Failure::to_string).collect()
    }
}

fn service(name: &str, needs: &[(&str, Condition)]) -> Member {
    let need = |(service, condition): &(&str, _)| Dependency {
        service: (*service).into(),
        condition: *condition,
        required: true,
    };
    Member {
        name: name.into(),
        station: 0,
        depends_on: needs.iter().map(need).collect(),
        health_check: None,
        restart: Restart::Never,
        stop_signal: 15,
        stop_grace: 10 * SECOND,
        tty: false,
        stdin_open: false,
    }
}

fn checked(name: &str, start_period: Duration) -> Member {
    let (interval, timeout, start_interval) = (30 * SECOND, 7 * SECOND, 5 * SECOND);
    let check = HealthCheck { argv: Vec::new(), interval, timeout, start_period, start_interval, retries: 3 };
    Member { health_check: Some(check), ..service(name, &[]) }
}

fn restarting(name: &str, restart: Restart) -> Member {
    Member { restart, ..service(name, &[]) }
}

#[test]
fn each_condition_holds_its_dependent_back() {
    let mut rig = Rig::new([
        service("app", &[("migrate", Completed), ("absent", Healthy)]),
        checked("db", Duration::ZERO),
        service("migrate", &[("db", Healthy)]),
        service("proxy", &[("app", Started)]),
    ]);
    assert_eq!(rig.take(), "db Start");
    rig.answer(1, true);
    assert_eq!((rig.take().as_str(), rig.machine.outcome()), ("migrate Start", None));
    rig.hear(2, News::Ended(0));
    assert_eq!(rig.take(), "app Start, proxy Start");
    assert!(rig.notices().is_empty());
    assert_eq!(rig.sleep(), 30 * SECOND, "early checks end with the wait");
}

#[test]
fn early_checks_are_frequent_and_bring_no_failure_forward() {
    for (start_period, seconds) in [(0, 90), (20, 80)] {
        let mut rig = Rig::new([service("app", &[("db", Healthy)]), checked("db", start_period * SECOND)]);
        rig.answer(1, false);
        assert_eq!(rig.sleep(), Duration::from_millis(10));
        rig.answer(1, false);
        while rig.failure().is_none() {
            assert!(rig.sleep() <= SECOND);
            rig.answer(1, false);
        }
        assert_eq!(rig.now - rig.zero, seconds * SECOND);
        assert_eq!(rig.failure().unwrap(), "the service db is unhealthy (its health check: says so)");
    }
}

#[test]
fn on_a_first_start_a_short_spell_of_health_is_not_believed() {
    let members = [service("app", &[("db", Healthy)]), checked("db", Duration::ZERO)];
    let mut rig = Rig::with(Machine::new(members, true));
    loop {
        rig.answer(1, !(SECOND..2 * SECOND).contains(&(rig.now - rig.zero)));
        if rig.state(1) == "healthy" {
            break;
        }
        rig.sleep();
    }
    assert_eq!((rig.now - rig.zero).as_secs(), 4);
}

#[test]
fn unawaited_checks_keep_dockers_schedule() {
    let mut rig = Rig::new([checked("db", 60 * SECOND)]);
    for (pause, passed, state) in [
        (5, false, "starting"),
        (5, true, "healthy"),
        (30, false, "healthy"),
        (30, false, "healthy"),
        (30, false, "unhealthy"),
        (30, true, "healthy"),
        (30, false, "healthy"),
    ] {
        assert_eq!(rig.sleep(), pause * SECOND);
        rig.answer(0, passed);
        assert_eq!(rig.state(0), state);
    }
}

#[test]
fn a_check_that_hangs_is_cancelled_and_its_late_answer_dropped() {
    let mut rig = Rig::new([checked("db", Duration::ZERO)]);
    for _ in 0..3 {
        assert_eq!((rig.sleep(), rig.sleep()), (30 * SECOND, 7 * SECOND));
        rig.answer(0, true);
    }
    assert_eq!(rig.take(), format!("db Start{}", ", db CancelCheck".repeat(3)));
    assert_eq!(rig.state(0), "unhealthy");
}

#[test]
fn a_required_failure_names_its_cause_and_an_optional_one_is_a_notice() {
    for (name, condition, cause) in [
        ("job", Completed, "the service job exited with status 3"),
        ("job", Healthy, "the service job has no health check, so it cannot become healthy"),
        ("broken", Started, "the service broken cannot start: no"),
    ] {
        for required in [true, false] {
            let mut middle = service("middle", &[(name, condition)]);
            middle.depends_on[0].required = required;
            let mut rig = Rig::new([service("app", &[("middle", Started)]), middle, service(name, &[])]);
            if condition == Completed {
                rig.hear(2, News::Ended(3));
            }
            assert_eq!(rig.take().contains("app Start"), !required);
            assert_eq!(rig.failure().map_or_else(|| rig.notices(), |failure| vec![failure]), [cause]);
            assert_eq!(rig.failure().is_some(), required);
        }
    }
}

#[test]
fn restarts_back_off_until_a_run_is_steady() {
    let mut rig = Rig::new([restarting("web", Restart::Always)]);
    let crash = |rig: &mut Rig| {
        rig.hear(0, News::Ended(0));
        assert_eq!(rig.state(0), "restarting");
        rig.sleep().as_millis()
    };
    let pauses: Vec<_> = (0..12).map(|_| crash(&mut rig)).collect();
    assert_eq!((&pauses[..3], &pauses[10..]), (&[100, 200, 400][..], &[60_000, 60_000][..]));
    rig.now += 10 * SECOND;
    assert_eq!((crash(&mut rig), rig.machine.statuses()[0].restarts), (100, 13));
}

#[test]
fn a_crash_is_a_notice_until_the_next_run_is_steady() {
    let mut rig = Rig::new([restarting("db", Restart::Always)]);
    rig.hear(0, News::Ended(1));
    rig.sleep();
    assert_eq!(rig.state(0), "running");
    assert_eq!(rig.notices(), ["the service db exited with status 1 and is restarting"]);
    rig.now += 10 * SECOND;
    assert!(rig.notices().is_empty());
}

#[test]
fn a_crash_loop_fails_the_start_unless_the_file_bounds_it() {
    for (limit, runs, cause) in [(None, 5, "keeps exiting, last with"), (Some(8), 9, "exited with")] {
        let job = restarting("job", Restart::OnFailure { limit });
        let mut rig = Rig::new([service("app", &[("job", Completed)]), job]);
        rig.hear(1, News::Ended(2));
        while rig.failure().is_none() {
            rig.sleep();
            rig.hear(1, News::Ended(2));
        }
        assert_eq!(rig.done, vec!["job Start"; runs]);
        assert_eq!(rig.failure().unwrap(), format!("the service job {cause} status 2"));
    }
}

#[test]
fn an_init_that_is_silent_or_gone_fails_the_start() {
    let mut machine = Machine::new([service("app", &[])], false);
    machine.advance(Instant::now());
    machine.advance(machine.deadline().unwrap());
    assert!(matches!(machine.outcome(), Some(Err(failure)) if failure.what.contains("does not answer")));

    let mut rig = Rig::new([service("app", &[("job", Completed)]), service("job", &[])]);
    rig.lose(1);
    assert_eq!(rig.failure().unwrap(), "the service job has lost its init");
}

#[test]
fn services_stop_after_their_dependents_and_are_killed_after_their_grace() {
    let mut rig = Rig::new([
        service("app", &[("db", Started), ("cache", Started)]),
        Member { stop_signal: 2, stop_grace: 3 * SECOND, ..service("db", &[]) },
        Member { stop_grace: Duration::MAX, ..restarting("cache", Restart::Always) },
    ]);
    rig.take();
    rig.machine.stop();
    rig.advance();
    assert_eq!(rig.take(), "app Signal(15)");
    rig.hear(0, News::Ended(143));
    assert_eq!(rig.take(), "app End");
    rig.lose(0);
    assert_eq!(rig.take(), "db Signal(2), cache Signal(15)");
    rig.hear(2, News::Ended(0));
    rig.lose(2);
    assert_eq!(rig.sleep(), 3 * SECOND);
    assert_eq!(rig.take(), "cache End, db Signal(9), db End");
    assert!(!rig.machine.has_stopped());
    rig.lose(1);
    assert!(rig.machine.has_stopped());
}
