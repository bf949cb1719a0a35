//! The projects that faults strike, and the checks that follow.

use std::cell::{Cell, RefCell};
use std::fs;
use std::time::{Duration, Instant};

use nix::mount::{MsFlags, mount};

use crate::engine::Podman;
use crate::rig::{BUSYBOX, DEBIAN, PATIENCE, Process, Project, World, json};
use crate::workspace::{on_host, repository};

/// The size of the home.
pub const ROOMY: &str = "size=4g,nr_inodes=1m";
const COMPOSE: &str = "
services:
  app: { image: BUSYBOX, command: sleep 9000, volumes: ['..:/workspace', 'data:/volume'], depends_on: [db] }
  db: { image: BUSYBOX, command: sleep 9001, volumes: ['data:/volume'] }
volumes: { data: }";

#[derive(Debug)]
pub struct Scene<'a> {
    pub world: &'a World,
    /// A git repository, in an image with git and ssh.
    pub live: Site<'a>,
    pub reviewed: Site<'a>,
    pub composed: Site<'a>,
    /// It has a Dockerfile, and is removed and rebuilt.
    pub built: Site<'a>,
    /// How long a start has taken lately. It only spreads the faults out; no check depends on it.
    pub pace: Cell<Duration>,
    processes: Vec<Process>,
    mounts: String,
}

/// A project whose box adds a line to a ledger in each of its places, before every fault.
#[derive(Debug)]
pub struct Site<'a> {
    pub project: Project<'a>,
    pub places: &'static [&'static str],
    pub up: &'static [&'static str],
    ledger: RefCell<String>,
}

impl<'a> Scene<'a> {
    /// No box exists yet. The home is a tmpfs, which can be made to run full.
    pub fn new(world: &'a World) -> Self {
        let user = &world.user;
        let options = format!("{ROOMY},mode=700,uid={},gid={}", user.uid, user.gid);
        mount(Some("home"), &user.home, Some("tmpfs"), MsFlags::empty(), Some(&*options)).unwrap();
        world.settings(&Podman::Debian.settings());

        let config = |mut own: serde_json::Value| {
            own["mounts"] = json!([
                "type=volume,source=data-${devcontainerId},target=/volume",
                "type=volume,target=/anonymous"
            ]);
            own["postCreateCommand"] = "echo created >> log".into();
            own["postStartCommand"] = "echo started >> log".into();
            own
        };
        let everywhere = &[".", "~", "/volume", "/anonymous"];
        let live = repository(world, "live");
        live.configure(config(json!({ "image": DEBIAN, "remoteUser": "vscode" })));
        let reviewed = world.project("reviewed", config(json!({ "image": BUSYBOX, "remoteUser": "dev" })));
        let built = world.project("built", config(json!({ "build": { "dockerfile": "Dockerfile" } })));
        built.write(".devcontainer/Dockerfile", format!("FROM {BUSYBOX}\nRUN touch /built\n"));
        let composed = world.project(
            "composed",
            json!({ "dockerComposeFile": "compose.yml", "service": "app", "workspaceFolder": "/workspace" }),
        );
        composed.write(".devcontainer/compose.yml", COMPOSE.replace("BUSYBOX", BUSYBOX));
        Self {
            world,
            live: Site::new(live, everywhere),
            reviewed: Site { up: &["up", "--review"], ..Site::new(reviewed, everywhere) },
            composed: Site::new(composed, &[".", "/volume"]),
            built: Site::new(built, &[".", "/volume"]),
            pace: Cell::new(Duration::from_millis(100)),
            processes: world.processes(),
            mounts: mounts(),
        }
    }

    pub fn sites(&self) -> [&Site<'a>; 4] {
        [&self.live, &self.reviewed, &self.composed, &self.built]
    }

    /// The processes that are not the rig's own.
    pub fn processes(&self) -> Vec<Process> {
        let mut now = self.world.processes();
        now.retain(|process| self.processes.iter().all(|known| known.pid != process.pid));
        now
    }

    pub fn leftovers(&self) -> Vec<String> {
        let now = mounts();
        let mounts = now.lines().filter(|line| !self.mounts.lines().any(|known| known == *line));
        self.processes().into_iter().map(|process| process.command).chain(mounts.map(Into::into)).collect()
    }

    pub fn stop_all(&self) {
        for entry in self.world.lbox(["ls", "--json"]).ok().json().as_array().unwrap() {
            if entry["status"] == "running" {
                self.world.lbox(["stop", entry["name"].as_str().unwrap()]).ok();
            }
        }
        if !self.world.processes_with("internal broker").is_empty() {
            self.world.lbox(["ssh-agent", "--stop"]).ok();
        }
    }

    #[track_caller]
    pub fn stop_and_expect_no_leftover(&self) {
        self.stop_all();
        let start = Instant::now();
        while let left @ [_, ..] = &self.leftovers()[..] {
            assert!(start.elapsed() < PATIENCE, "left over: {left:#?}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// What no single round looks at.
    pub fn finish(&self) {
        self.sites().into_iter().filter(|site| site.has_files()).for_each(Site::expect_no_loss);
        self.stop_and_expect_no_leftover();
        on_host(&self.live.project, "git fsck --strict");
    }
}

impl<'a> Site<'a> {
    fn new(project: Project<'a>, places: &'static [&'static str]) -> Self {
        Self { project, places, up: &["up"], ledger: RefCell::default() }
    }

    pub fn continued_in(&self, project: Project<'a>) -> Self {
        Self { project, ledger: self.ledger.clone(), ..*self }
    }

    pub fn has_files(&self) -> bool {
        !self.ledger.borrow().is_empty()
    }

    /// Leaves the box running.
    pub fn add_files(&self) {
        if !self.has_files() {
            self.project.lbox(self.up).ok();
        }
        let line = self.ledger.borrow().len();
        let places = self.places.join(" ");
        self.project.sh(&format!("set -e; for it in {places}; do echo {line} >> $it/ledger; done")).ok();
        *self.ledger.borrow_mut() += &format!("{line}\n");
    }

    /// The places whose ledger is not whole.
    pub fn losses(&self) -> Vec<&'static str> {
        let places = self.places.join(" ");
        let found = self.project.sh(&format!("for it in {places}; do cat $it/ledger; echo end; done")).ok();
        let found: Vec<_> = found.stdout.split_terminator("end\n").collect();
        assert_eq!(found.len(), self.places.len());
        let places = self.places.iter().zip(found);
        places.filter(|(_, found)| *found != *self.ledger.borrow()).map(|(place, _)| *place).collect()
    }

    #[track_caller]
    pub fn expect_no_loss(&self) {
        assert_eq!(self.losses(), [""; 0], "files are lost in {}", self.project.path.display());
    }
}

/// Without their options, which a full disk changes.
fn mounts() -> String {
    let table = fs::read_to_string("/proc/thread-self/mounts").unwrap();
    table.lines().map(|line| line.split(' ').take(3).collect::<Vec<_>>().join(" ") + "\n").collect()
}
