//! What lbox keeps on disk: freeing it, the versions of its formats, and input that is too large.

mod formats;
mod gc;
mod sizes;

use std::path::PathBuf;

use crate::rig::World;

fn data(world: &World) -> PathBuf {
    world.user.home.join(".local/share/lbox")
}
