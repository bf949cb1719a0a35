//! `kill -9` of each kind of process, at a random moment of each operation.

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::operation::{Kind, Operation, interrupt};
use super::rounds::{Round, rounds};
use super::scene::Scene;
use crate::rig::{PATIENCE, Process, World, wait_until};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Victim {
    Cli,
    /// Whatever the CLI has started and still has as its descendant.
    Worker,
    Supervisor,
    Init,
    Engine,
    Broker,
    Steward,
    Gateway,
    Guard,
    /// All at once, as at a power cut.
    Everything,
}

impl Victim {
    /// Its length shares no factor with that of [`Kind::ALL`], so every pair comes up.
    const ALL: [Self; 11] = [
        Self::Cli,
        Self::Supervisor,
        Self::Worker,
        Self::Everything,
        Self::Gateway,
        Self::Init,
        Self::Cli,
        Self::Steward,
        Self::Engine,
        Self::Broker,
        Self::Guard,
    ];

    /// For those that a box has only on demand: a script that needs one.
    fn errand(self) -> Option<&'static str> {
        match self {
            Self::Engine => Some("docker run --rm --network none registry.test:5000/busybox true"),
            // With no key, it ends with 1.
            Self::Broker => Some("ssh-add -l | grep 'no identities'"),
            Self::Guard => Some("git hash-object -w ledger && git log"),
            _ => None,
        }
    }

    fn among(self, all: Vec<Process>, cli: i32) -> Vec<Process> {
        let descends = |process: &Process| {
            let parent = |child: &&Process| all.iter().find(|it| it.pid == child.parent);
            std::iter::successors(Some(process), parent).any(|it| it.parent == cli)
        };
        let is_one = |process: &&Process| match self {
            Self::Cli => process.pid == cli,
            Self::Worker => descends(process),
            Self::Everything => true,
            Self::Engine if process.command.contains("system service") => true,
            role => process.command.contains(&format!("internal {role:?}").to_lowercase()),
        };
        all.iter().filter(is_one).cloned().collect()
    }
}

#[test]
fn seeded_kills_lose_nothing_and_leave_nothing() {
    let world = World::new();
    let scene = Scene::new(&world);
    rounds(22).for_each(|mut round| play(&scene, &mut round));
    scene.finish();
}

#[test]
fn no_command_overtakes_the_start_of_one_that_was_killed() {
    let world = World::new();
    let scene = Scene::new(&world);
    let site = &scene.reviewed;
    site.add_files();
    site.project.lbox(["stop"]).ok();
    scene.stop_and_expect_no_leftover();

    // Holds the next supervisor up.
    let hold = "exec 3< .local/share/lbox/locks/*.run; flock 3; echo held; cat";
    let holder = world.command("bash").args(["-ec", hold]).spawn();
    holder.expect("held");
    let killed = site.project.lbox(["up"]).spawn();
    wait_until("the supervisor to have its orders", || {
        world.processes_with("internal supervisor").iter().any(|it| it.parent != killed.pid())
    });
    drop(killed);

    let next = site.project.lbox(["up"]).spawn();
    next.expect("Waiting for another");
    holder.wait();
    assert_eq!(next.wait().code, 0);
    site.expect_no_loss();
    scene.stop_and_expect_no_leftover();
}

fn play<'a>(scene: &'a Scene<'a>, round: &mut Round) {
    let (kind, victim) = (round.cycle(&Kind::ALL), round.cycle(&Victim::ALL));
    let (live, errand) = (&scene.live, victim.errand());
    let operation = Operation::prepare(scene, round, kind, errand.map(|_| live));
    let command = match errand {
        Some(errand) if kind == Kind::Start => live.project.sh(errand),
        Some(errand) => {
            live.add_files();
            live.project.sh(errand).ok();
            operation.command()
        }
        None => operation.command(),
    };

    let (moment, choice) = (operation.moment(round), round.below(1000) as usize);
    // An engine takes several times as long to start as a box.
    let moment = if (kind, victim) == (Kind::Start, Victim::Engine) { moment * 8 } else { moment };
    interrupt(command, moment, |cli, is_running| {
        // One that does not exist yet is killed as soon as it does.
        let mut found = loop {
            let (is_early, found) = (is_running(), victim.among(scene.processes(), cli));
            if !found.is_empty() || !is_early {
                break found;
            }
        };
        if victim != Victim::Everything && !found.is_empty() {
            found = vec![found.swap_remove(choice % found.len())];
        }
        round.note(match (found.is_empty(), is_running()) {
            (true, _) => "missed",
            (false, true) => "killed during",
            (false, false) => "killed after",
        });
        kill(&found);
    });

    operation.carry_on(round);
    if let Some(errand) = errand {
        live.project.sh(errand).ok();
        live.expect_no_loss();
    }
    scene.stop_and_expect_no_leftover();
}

/// Returns once they have ended.
fn kill(victims: &[Process]) {
    let open = |victim: &Process| pidfd_open(Pid::from_raw(victim.pid)?, PidfdFlags::empty()).ok();
    let victims: Vec<_> = victims.iter().filter_map(open).collect();
    for victim in &victims {
        let _ = pidfd_send_signal(victim, Signal::KILL);
    }
    for victim in &victims {
        let limit = PATIENCE.try_into().unwrap();
        let ended =
            rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(victim, PollFlags::IN)], Some(&limit)));
        assert_eq!(ended, Ok(1), "a killed process has not ended");
    }
}
