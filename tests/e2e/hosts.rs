//! Hosts that differ from the usual one, or that change while a box exists.

use std::fs;

use crate::rig::*;

fn project(world: &World) -> Project<'_> {
    world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }))
}

#[test]
fn a_binary_that_only_its_owner_may_run_starts_a_box() {
    let world = World::new();
    let private = world.user.home.join("lbox");
    world.user.write(&private, fs::read(world.binary()).unwrap());
    world.command("chmod").arg("700").arg(&private).ok();

    let project = project(&world);
    project.command(&private).arg("up").ok();
    assert_eq!(project.root_sh("id -u").ok().stdout, "0\n");
}

#[test]
fn proc_and_sys_may_keep_access_times_in_any_way() {
    for options in ["noatime,nodiratime", "strictatime"] {
        let world = World::new();
        for path in ["/proc", "/sys"] {
            Run::new("mount").args(["-o", &format!("remount,bind,{options}"), path]).ok();
        }
        let project = project(&world);
        project.lbox(["up"]).ok();
        project.sh("ls /proc/self /sys/class/net/eth0").ok();
    }
}

#[test]
fn doctor_fails_where_a_box_would() {
    let world = World::new();
    Run::new("mount").args(["-t", "tmpfs", "tmpfs", "/sys/class"]).ok();
    project(&world).lbox(["up"]).fails().says("parts of /sys are hidden");
    world.lbox(["doctor"]).fails().prints("parts of /sys are hidden");
}

#[test]
fn a_folder_that_was_replaced_is_noticed() {
    let world = World::new();
    let first = project(&world);
    first.lbox(["up"]).ok();
    world.command("mv").args(["app", "old"]).ok();

    let clone = project(&world);
    clone.write("fresh", "");
    clone.sh("true").fails().says("was replaced").says("lbox up");
    clone.lbox(["up"]).ok().says("was replaced");
    clone.sh("[ -e fresh ]").ok();
}

#[test]
fn changed_subordinate_ids_are_refused_until_they_are_back() {
    let world = World::new();
    let project = project(&world);
    project.lbox(["up"]).ok();
    project.lbox(["stop"]).ok();

    let before = fs::read_to_string("/etc/subuid").unwrap();
    fs::write("/etc/subuid", "tester:7000000:65536\n").unwrap();
    for command in [&["up"][..], &["pull", BUSYBOX], &["rm"]] {
        project.lbox(command).fails().says("subordinate ids have changed");
    }
    fs::write("/etc/subuid", before).unwrap();
    project.sh("true").ok();
}

#[test]
fn a_box_does_not_keep_the_hosts_other_mounts_busy() {
    let world = World::new();
    let disk = world.path().join("removable");
    fs::create_dir(&disk).unwrap();
    Run::new("mount").arg("--make-rshared").arg("/").ok();
    Run::new("mount").args(["-t", "tmpfs", "removable-disk"]).arg(&disk).ok();
    let project = project(&world);
    project.lbox(["up"]).ok();

    let supervisor = world.processes_with("internal supervisor")[0].pid;
    let is_held =
        || fs::read_to_string(format!("/proc/{supervisor}/mountinfo")).unwrap().contains("removable-disk");
    assert!(is_held());
    Run::new("umount").arg(&disk).ok();
    assert!(!is_held());
}

#[test]
fn a_folder_that_only_a_group_may_write_is_pointed_out() {
    let world = World::new();
    let project = project(&world);
    Run::new("chown").arg("0:0").arg(world.user.home.join("app")).ok();
    project.lbox(["up"]).ok().says("the box cannot write to");
}
