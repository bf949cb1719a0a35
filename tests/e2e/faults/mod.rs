//! Faults at random moments, and what must hold after each: the next command works, no file is lost, and no
//! process or mount remains. `scripts/faults` runs more rounds.

mod disk;
mod kills;
mod moved;
mod operation;
mod reboot;
mod rounds;
mod scene;
mod upgrade;

use nix::mount::{MsFlags, mount};

use self::scene::Scene;
use crate::rig::{Running, World};

#[test]
fn the_checks_notice_a_lost_file_a_process_and_a_mount() {
    let world = World::new();
    let scene = Scene::new(&world);
    let site = &scene.reviewed;
    site.add_files();
    assert_eq!(site.losses(), [""; 0]);
    for place in site.places {
        site.project.sh(&format!("mv {place}/ledger /tmp")).ok();
        assert_eq!(site.losses(), [*place]);
        site.project.sh(&format!("mv /tmp/ledger {place}")).ok();
    }

    for role in ["supervisor", "steward", "gateway", "init"] {
        assert!(scene.leftovers().iter().any(|left| left.ends_with(role)), "{role}");
    }
    scene.stop_and_expect_no_leftover();
    mount(Some("stray"), &site.project.path, Some("tmpfs"), MsFlags::empty(), None::<&str>).unwrap();
    assert!(matches!(&scene.leftovers()[..], [left] if left.contains("stray")));
}

#[test]
fn ten_ups_at_once_run_each_command_once_and_lose_nothing() {
    let world = World::new();
    let scene = Scene::new(&world);
    let site = &scene.built;
    for log in ["created\nstarted\n", "created\nstarted\nstarted\n"] {
        let crowd: Vec<_> = (0..10).map(|_| site.project.lbox(["up"]).spawn()).collect();
        for output in crowd.into_iter().map(Running::wait) {
            assert_eq!(output.code, 0, "{output}");
        }
        assert_eq!(site.project.read("log"), log);
        assert_eq!(world.processes_with("internal supervisor").len(), 1);
        site.add_files();
        site.expect_no_loss();
        scene.stop_and_expect_no_leftover();
    }
}
