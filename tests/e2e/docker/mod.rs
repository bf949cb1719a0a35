//! The Docker shim, under the calls of Dev Containers and of its reference CLI.

mod extension;
mod reference_cli;

use std::os::unix::fs::symlink;

use crate::rig::{Run, World};

/// A world in which `lbox-docker` is installed beside lbox.
fn world() -> World {
    let world = World::new();
    symlink("lbox", world.binary().with_file_name("lbox-docker")).unwrap();
    world
}

/// Takes the arguments that hold no space.
fn docker(world: &World, words: &str) -> Run {
    world.command("lbox-docker").args(words.split(' '))
}
