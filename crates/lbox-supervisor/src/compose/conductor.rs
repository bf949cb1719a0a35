//! Carries out what the state machine decides, from the supervisor's loop.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use lbox_base::{Channel, Report, Result};
use lbox_plan::Plan;
use lbox_runtime::container::Init;
use lbox_runtime::init::Cue;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};

use super::line::{Line, Role};
use super::machine::{Action, DEV_CONTAINER, Failure, Machine};
use super::{Progress, ServiceLogs, ServiceState};
use crate::process::Log;

#[derive(Debug)]
pub(crate) struct Conductor {
    machine: Machine,
    /// In the machine's order.
    players: Vec<Player>,
    logs: ServiceLogs,
    outcome: Option<Result<()>>,
}

#[derive(Debug)]
struct Player {
    name: String,
    /// Until it is reaped.
    pid: Option<Pid>,
    /// The dev container's stays with the supervisor.
    init: Option<Init>,
    line: Option<Line>,
}

impl Conductor {
    /// Gives `None` for a box without Compose. Otherwise the dev container's command is its to start.
    pub fn new(
        plan: &Plan,
        own: &Init,
        mut siblings: BTreeMap<String, Init>,
        logs: ServiceLogs,
        is_first_start: bool,
    ) -> Result<Option<Self>> {
        let Some(compose) = &plan.compose else { return Ok(None) };
        let role = Role {
            member: &compose.own,
            command: plan.main_command.as_ref(),
            user: &plan.container_user,
            env: &plan.container_env,
            is_sibling: false,
        };
        let mut players = vec![Player::new(own, &role)?];
        for sibling in &compose.siblings {
            let (member, command) = (&sibling.member, Some(&sibling.command));
            let missing = || Report::new(format!("the service {} has no container", member.name));
            let init = siblings.remove(&member.name).ok_or_else(missing)?;
            let role = Role { member, command, user: &sibling.user, env: &sibling.env, is_sibling: true };
            let player = Player::new(&init, &role)?;
            players.push(Player { init: Some(init), ..player });
        }
        let members =
            [&compose.own].into_iter().chain(compose.siblings.iter().map(|sibling| &sibling.member));
        Ok(Some(Self {
            machine: Machine::new(members.cloned(), is_first_start),
            players,
            logs,
            outcome: None,
        }))
    }

    /// Call [`Self::attend`] when one of these is readable, or after [`Self::patience`].
    pub fn watched(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let lines = self.players.iter().filter_map(|player| player.line.as_ref());
        lines.map(AsFd::as_fd).chain(self.logs.pipes())
    }

    pub fn patience(&self) -> Option<Duration> {
        self.machine.deadline().map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// Does whatever is due, without waiting. `own` and `log` are the dev container's.
    pub fn attend(&mut self, own: &Init, log: &mut Log) {
        let now = Instant::now();
        for (index, player) in self.players.iter_mut().enumerate() {
            match player.line.as_ref().filter(|line| is_readable(line)).map(Line::news) {
                Some(Some(news)) => self.machine.hear(index, news, now),
                Some(None) => player.cut_off(),
                None => {}
            }
        }
        // Only now, so that a command's last words come before the note of its end.
        self.logs.collect();
        for (index, action) in self.machine.advance(now) {
            let player = &mut self.players[index];
            let log = self.logs.of(&player.name).unwrap_or(log);
            match action {
                Action::Cue(cue) => {
                    if cue == Cue::Start {
                        log.begin_run(&format!("the service {} starts", player.name));
                    }
                    if player.line.as_ref().is_some_and(|line| !line.cue(cue)) {
                        player.cut_off();
                    }
                }
                // The user's editor and shells get the time that they have in any box.
                Action::End if index == DEV_CONTAINER && own.stop().is_ok() => player.line = None,
                Action::End => player.cut_off(),
                Action::Note(text) => {
                    log.flush();
                    log.say(&format!("the service {} {text}", player.name));
                }
            }
        }
        if let (None, Some(outcome)) = (&self.outcome, self.machine.outcome().cloned()) {
            self.outcome = Some(outcome.map_err(|failure| self.report(&failure, log)));
        }
    }

    /// `log` is the dev container's.
    pub fn troubles(&mut self, log: &mut Log) -> Vec<Report> {
        self.machine.take_troubles(Instant::now()).iter().map(|failure| self.report(failure, log)).collect()
    }

    /// Takes note of a child that has ended, and tells whether it was a sibling's init.
    pub fn reaped(&mut self, pid: Pid) -> bool {
        let Some(index) = self.players.iter().position(|player| player.pid == Some(pid)) else {
            return false;
        };
        let player = &mut self.players[index];
        (player.pid, player.init, player.line) = (None, None, None);
        self.machine.lose(index);
        index != DEV_CONTAINER
    }

    /// That of a sibling, which count from 1, unless it has ended.
    pub fn init(&self, index: usize) -> Option<&Init> {
        self.players.get(index)?.init.as_ref()
    }

    pub fn progress(&self) -> Progress {
        Progress { services: self.machine.statuses(), outcome: self.outcome.clone() }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, Some(Err(_)))
    }

    /// A new conversation with a service's init. `own` is the dev container's.
    pub fn session(&self, name: &str, own: &Init) -> Result<Channel> {
        let statuses = self.machine.statuses();
        let Some(index) = statuses.iter().position(|status| status.name == name) else {
            let names: Vec<_> = statuses.iter().map(|status| status.name.as_str()).collect();
            let report = Report::new(format!("this box has no service {name}"));
            return Err(report.or_hint(format!("its services are {}", names.join(", "))));
        };
        match (&self.players[index].init, &statuses[index].state) {
            _ if index == DEV_CONTAINER => own.session(),
            (Some(init), ServiceState::Running { .. }) => init.session(),
            (_, state) => {
                Err(Report::new(format!("the service {name} is not running: {state}")).or_hint(see_log(name)))
            }
        }
    }

    /// Go on attending until [`Self::has_stopped`].
    pub fn stop(&mut self) {
        self.machine.stop();
    }

    pub fn has_stopped(&self) -> bool {
        self.machine.has_stopped()
    }

    pub fn stop_limit(&self) -> Duration {
        self.machine.stop_limit()
    }

    fn report(&mut self, failure: &Failure, own_log: &mut Log) -> Report {
        let lines = self.logs.of(&failure.service).unwrap_or(own_log).last_lines();
        let heading = if lines.is_empty() { "" } else { "; its last lines:" };
        let quote: String = lines.iter().flat_map(|line| ["\n    ", line]).collect();
        Report::new(format!("{failure}{heading}{quote}")).or_hint(see_log(&failure.service))
    }
}

impl Player {
    fn new(init: &Init, role: &Role<'_>) -> Result<Self> {
        let line = Some(Line::open(init, role)?);
        Ok(Self { name: role.member.name.clone(), pid: Some(init.pid), init: None, line })
    }

    /// Kills the container. The machine hears of that when its init is reaped.
    fn cut_off(&mut self) {
        self.line = None;
        if let Some(pid) = self.pid {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

fn is_readable(line: &Line) -> bool {
    poll(&mut [PollFd::new(line, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
}

fn see_log(name: &str) -> String {
    format!("see `lbox logs --service {name}`")
}
