//! Desktop editors, played by a script.

mod attach;
mod launch;

use std::path::PathBuf;

use crate::rig::*;

/// Puts the stand-in at this path in the user's home.
fn stand_in(world: &World, path: &str) -> PathBuf {
    let path = world.user.home.join(path);
    world.user.write(&path, include_str!("stand-in.sh"));
    world.command("chmod").arg("+x").arg(&path).ok();
    path
}

/// `lbox open`, with `~/bin` on `PATH`.
fn open(world: &World, project: &Project, flags: &[&str]) -> Run {
    let path = format!("{}/bin:{}/bin:{}", world.user.home.display(), world.path().display(), Run::PATH);
    project.lbox(["open", "--json", "--add-ssh-include"]).args(flags).env("PATH", path)
}
