//! The commands that a fault interrupts, and what shows that each can be carried on.

use std::thread;
use std::time::{Duration, Instant};

use super::rounds::Round;
use super::scene::{Scene, Site};
use crate::rig::{BUSYBOX, Layer, Output, Registry, Run};
use crate::workspace::on_host;

const FILES: usize = 150;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Pull,
    Build,
    /// The first `up`.
    Create,
    Rebuild,
    Start,
    Stop,
    Apply,
    Adopt,
}

#[derive(Debug)]
pub struct Operation<'a> {
    pub kind: Kind,
    pub site: &'a Site<'a>,
    scene: &'a Scene<'a>,
    /// In every file that this round makes.
    stamp: String,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Start,
        Self::Stop,
        Self::Apply,
        Self::Pull,
        Self::Build,
        Self::Create,
        Self::Rebuild,
        Self::Adopt,
    ];
}

impl<'a> Operation<'a> {
    /// A start or a stop is of `site`, or else of any.
    pub fn prepare(scene: &'a Scene<'a>, round: &mut Round, kind: Kind, site: Option<&'a Site<'a>>) -> Self {
        let site = match kind {
            Kind::Start | Kind::Stop => site.unwrap_or_else(|| scene.sites()[round.below(3) as usize]),
            Kind::Pull | Kind::Apply | Kind::Adopt => &scene.reviewed,
            Kind::Create => scene.sites()[2 + round.below(2) as usize],
            Kind::Build | Kind::Rebuild => &scene.built,
        };
        round.note(site.project.path.file_name().unwrap());
        let operation = Self { kind, site, scene, stamp: format!("round{}", round.number) };
        site.add_files();
        operation.set_up();
        operation
    }

    fn set_up(&self) {
        let (project, stamp) = (&self.site.project, &self.stamp);
        let make = |to| format!("mkdir -p {to}; for it in $(seq {FILES}); do echo {stamp} > {to}/$it; done");
        match self.kind {
            Kind::Pull => {
                let add = |layer: Layer, it| layer.file(&format!("made/{it}"), format!("{stamp}\n"));
                let layer = (0..FILES).fold(Layer::new().folder("made"), add);
                self.scene.world.image(BUSYBOX).layer(layer).push(stamp);
            }
            Kind::Build | Kind::Rebuild => {
                let steps = format!("RUN {}\nCOPY Dockerfile /\nRUN mv /first /made", make("/first"));
                project.write(".devcontainer/Dockerfile", format!("FROM {BUSYBOX}\n{steps}\n"));
            }
            Kind::Create => drop(project.lbox(["rm", "--force"]).ok()),
            Kind::Start => drop(project.lbox(["stop"]).ok()),
            // It makes the stop last long enough to be hit.
            Kind::Stop => {
                drop(project.sh("(trap 'sleep 0.1; exit' TERM; sleep 9002 & wait) >/dev/null 2>&1 &").ok())
            }
            Kind::Adopt => {
                let there_and_back = "cd ..; mv reviewed away; lbox -C away adopt; mv away reviewed";
                on_host(project, there_and_back);
            }
            Kind::Apply => drop(project.sh(&format!("rm -rf round*; {}; touch {stamp}", make("made"))).ok()),
        }
    }

    pub fn command(&self) -> Run {
        let project = &self.site.project;
        match self.kind {
            Kind::Pull => project.lbox(["pull", &self.image()]),
            Kind::Build => project.lbox(["build"]),
            Kind::Create | Kind::Start => project.lbox(["up"]),
            Kind::Rebuild => project.lbox(["rebuild"]),
            Kind::Stop => project.lbox(["stop"]),
            Kind::Apply => project.lbox(["apply"]),
            Kind::Adopt => project.lbox(["adopt"]),
        }
    }

    /// A moment from its start to about its end.
    pub fn moment(&self, round: &mut Round) -> Duration {
        let starts = match self.kind {
            Kind::Adopt => 0.3,
            Kind::Stop | Kind::Pull => 0.7,
            Kind::Start | Kind::Create | Kind::Apply => 1.0,
            Kind::Build => 2.0,
            Kind::Rebuild => 3.5,
        };
        let moment = self.scene.pace.get().mul_f64(starts * f64::from(round.below(1000)) / 1000.0);
        round.note(Duration::from_millis(moment.as_millis().try_into().unwrap()))
    }

    /// The user tries again, or first looks into the box.
    pub fn carry_on(&self, round: &mut Round) {
        let project = &self.site.project;
        if ![Kind::Create, Kind::Adopt].contains(&self.kind) && round.pick(&["looks", "repeats"]) == "looks" {
            self.site.expect_no_loss();
        }
        self.command().ok();
        let wanted = format!("{}\n", self.stamp).repeat(FILES);
        match self.kind {
            Kind::Pull => {
                let run = project.lbox(["run", "--image", &self.image(), "--", "sh", "-c", "cat /made/*"]);
                assert_eq!(run.ok().stdout, wanted);
            }
            Kind::Build | Kind::Rebuild => {
                if self.kind == Kind::Build {
                    project.lbox(["rebuild"]).ok();
                }
                assert_eq!(project.sh("cat /made/*").ok().stdout, wanted);
            }
            Kind::Apply => {
                assert_eq!(on_host(project, "cat made/*"), wanted);
                let names = "find . -type f | LC_ALL=C sort";
                assert_eq!(on_host(project, names), project.sh(names).ok().stdout);
                assert_eq!(on_host(project, "find . -name '*lbox*'"), "");
            }
            Kind::Stop => {
                let start = Instant::now();
                project.lbox(["up"]).ok();
                self.scene.pace.set((self.scene.pace.get() + start.elapsed()) / 2);
            }
            Kind::Create | Kind::Start | Kind::Adopt => {}
        }
        self.site.expect_no_loss();
    }

    fn image(&self) -> String {
        format!("{}/{}", Registry::ADDRESS, self.stamp)
    }
}

/// Runs `command`, and `fault` beside it from `moment` on. That gets the command's pid, and a test of whether
/// the command still runs.
pub fn interrupt(command: Run, moment: Duration, fault: impl FnOnce(i32, &dyn Fn() -> bool)) -> Output {
    let running = command.spawn();
    thread::sleep(moment);
    fault(running.pid(), &|| !running.is_silent());
    let output = running.wait();
    assert!(!output.stderr.contains("panicked"), "{output}");
    output
}
