//! The binary is replaced while a box runs.

use std::fs;

use super::scene::Scene;
use crate::engine::{NESTED, Podman};
use crate::rig::{World, json};

#[test]
fn a_running_box_starts_its_helpers_from_the_binary_that_started_it() {
    let world = World::new();
    let scene = Scene::new(&world);
    let (site, installed) = (&scene.live, world.path().join("installed"));
    // A link, so that the world still knows the processes for its own.
    fs::hard_link(world.binary(), &installed).unwrap();
    site.project.write("mounted", "");
    let mounts = [format!("type=bind,source={}/mounted,target=/mounted", site.project.path.display())];
    world.settings(&format!("{}mounts = {}", Podman::Debian.settings(), json!(mounts)));
    site.project.command(&installed).arg("up").ok();
    site.add_files();

    // As packages and `cargo install` do it. Whatever runs the new one fails.
    let draft = world.path().join("draft");
    world.command("install").by_root().arg("/bin/false").arg(&draft).ok();
    fs::rename(draft, &installed).unwrap();
    site.project.command(&installed).arg("ls").fails();
    // The same can happen to any file that is mounted.
    site.project.command("sh").args(["-c", "touch new && mv new mounted"]).ok();

    site.project.sh("ssh-add -l").fails().prints("no identities");
    site.project.sh(&format!("docker run --rm {NESTED} echo nested")).ok().prints("nested");
    site.project.sh("git log && lbox status").ok().prints("open");
    site.project.sh("lbox ls").fails().says("belongs on the host");
    site.project.lbox(["up"]).ok();
    scene.finish();
}
