//! The box's private Podman, with the real Docker client and Compose.

use crate::rig::{Process, Project, Run, World, cached, json};

/// The world's busybox, by the name that reaches it from inside a box.
pub const NESTED: &str = "registry.test:5000/busybox";

/// Lets nested pulls reach the world's registry.
const REGISTRY_SETTINGS: &str =
    "network.hosts.'registry.test' = '127.0.0.1'\nregistries.plain_http = ['registry.test:5000']\n";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Podman {
    /// Version 4, which is the host's.
    Debian,
    /// Version 5, in a prefix of its own.
    Conda,
}

impl Podman {
    /// Personal settings as dotted keys, so that more may follow.
    pub fn settings(self) -> String {
        let docker = format!("engine.docker_path = {}\n", json!(cached("docker")));
        let podman = match self {
            Self::Debian => String::new(),
            Self::Conda => format!("engine.path = {}\n", json!(cached("podman"))),
        };
        [REGISTRY_SETTINGS, &docker, &podman].concat()
    }

    /// A world whose boxes get this Podman.
    fn world(self) -> World {
        let world = World::new();
        world.settings(&self.settings());
        world
    }
}

/// Makes the tests `NAME::debian` and `NAME::conda` of each `fn NAME(Podman)`.
macro_rules! with_both {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn debian() {
                super::$name($crate::engine::Podman::Debian);
            }

            #[test]
            fn conda() {
                super::$name($crate::engine::Podman::Conda);
            }
        }
    )+};
}

/// A script in the box that stops at its first failure. `$IMAGE` is [`NESTED`].
fn script(project: &Project<'_>, text: &str) -> Run {
    project.sh(&format!("set -e; IMAGE={NESTED}\n{text}"))
}

/// The engine's main process, of every box in which the engine runs.
fn keepers(world: &World) -> Vec<Process> {
    world.processes_with("internal engine")
}

// Test files come last, so that they see the macro.
mod boxes;
mod commands;
mod containment;
mod life;
mod planted;
mod sharing;
mod sources;
mod testcontainers;
