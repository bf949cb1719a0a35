//! A disk that runs full, of bytes or of inodes, before or during each operation.

use std::time::Duration;

use nix::mount::{MsFlags, mount};
use rustix::fs::statvfs;

use super::operation::{Kind, Operation, interrupt};
use super::rounds::{Round, rounds};
use super::scene::{ROOMY, Scene, Site};
use crate::rig::{World, wait_until};

#[derive(Debug, Clone, Copy)]
enum Lack {
    Blocks,
    Inodes,
}

#[test]
fn seeded_full_disks_lose_nothing_and_leave_nothing() {
    let world = World::new();
    let scene = Scene::new(&world);
    rounds(16).for_each(|mut round| play(&scene, &mut round));
    scene.finish();
}

fn play<'a>(scene: &'a Scene<'a>, round: &mut Round) {
    let (kind, lack) = (round.cycle(&Kind::ALL), round.pick(&[Lack::Blocks, Lack::Inodes]));
    // The live box's image is slow to pull, so only a long run gets to it.
    let site = (round.number < 16).then_some(&scene.reviewed);
    let operation = Operation::prepare(scene, round, kind, site);
    let most = 1 << round.below(10);
    let room = round.below(most);
    let output = if round.pick(&["before", "before", "during"]) == "before" {
        leave_room(scene.world, lack, round.note(room));
        interrupt(operation.command(), Duration::ZERO, |_, _| ())
    } else {
        interrupt(operation.command(), operation.moment(round), |_, _| leave_room(scene.world, lack, 0))
    };
    if round.note(output.code) != 0 {
        assert!(output.stderr.contains("No space left on device"), "the cause is not named: {output}");
    }

    // What a user does about it must work while the disk is full.
    leave_room(scene.world, lack, 0);
    scene.world.lbox(["images"]).ok();
    if round.pick(&["stops", "goes on"]) == "stops" {
        scene.stop_and_expect_no_leftover();
    }

    assert!(resize(scene.world, ROOMY));
    operation.carry_on(round);
    scene.stop_and_expect_no_leftover();
}

#[test]
fn a_disk_that_a_box_has_filled_can_be_cleared() {
    let world = World::new();
    let scene = Scene::new(&world);
    let flood = |site: &Site<'_>, file: &str| {
        assert!(resize(&world, ROOMY));
        site.add_files();
        leave_room(&world, Lack::Blocks, 100);
        site.project.sh(&format!("cat /dev/zero > {file}")).fails().says("No space left");
        site.project.lbox(["stop"]).ok();
        leave_room(&world, Lack::Blocks, 0);
    };
    let (live, reviewed) = (&scene.built, &scene.reviewed);

    flood(reviewed, "flood");
    reviewed.project.lbox(["up"]).fails().says("lbox gc");
    reviewed.project.lbox(["discard", "--force", "flood"]).ok();
    reviewed.expect_no_loss();
    scene.stop_all();

    // A box that starts on a full disk is still watched.
    flood(live, "/volume/flood");
    live.project.sh("rm /volume/flood && touch .envrc").ok();
    live.project.lbox(["stop"]).ok();
    live.project.lbox(["audit"]).ok().prints(".envrc");
    live.expect_no_loss();

    flood(live, "/flood");
    world.lbox(["gc"]).ok();
    leave_room(&world, Lack::Blocks, 0);
    live.project.lbox(["rm"]).ok();
    live.project.lbox(["up"]).ok();
    scene.finish();
}

/// Shrinks the home to what is in use, and `room` more.
fn leave_room(world: &World, lack: Lack, room: u32) {
    // It is refused if more has been written meanwhile.
    wait_until("the disk to shrink", || {
        let (disk, room) = (statvfs(&world.user.home).unwrap(), u64::from(room));
        resize(
            world,
            &match lack {
                Lack::Blocks => format!("nr_blocks={}", disk.f_blocks - disk.f_bfree + room),
                Lack::Inodes => format!("nr_inodes={}", disk.f_files - disk.f_ffree + room),
            },
        )
    });
}

fn resize(world: &World, options: &str) -> bool {
    mount(None::<&str>, &world.user.home, None::<&str>, MsFlags::MS_REMOUNT, Some(options)).is_ok()
}
