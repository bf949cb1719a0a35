//! `lbox net lock` and `lbox net check`.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::{assert_closed, assert_open, running, sites};
use crate::rig::*;

const FILE: &str = ".devcontainer/devcontainer.json";

fn net(project: &Project, arguments: &str) -> Run {
    project.lbox(["net"]).args(arguments.split(' '))
}

#[test]
fn after_a_review_only_the_hosts_that_were_kept_are_reachable() {
    let world = World::new();
    let _site = sites(&world, &["mirror.example", "tracker.example", "new.example"]);
    let project = running(&world, "app", "open");
    net(&project, "lock --yes").fails().says("no host");
    assert_open(&project, "mirror.example");
    assert_open(&project, "tracker.example");

    net(&project, "lock --dry-run").ok().prints("mirror.example:80").prints("tracker.example:80");
    net(&project, "lock").fails().says("--yes");
    net(&project, "lock --yes --drop typo.example").fails().says("typo.example");
    net(&project, "check tracker.example:80").ok().prints("open");

    let mut review = net(&project, "lock").terminal();
    review.expect("tracker.example:80").expect("cancel:").send("7\r").expect("cancel:").send("2\r");
    assert_eq!(review.expect("dropped").expect("cancel:").send("y\r").wait(), 0);
    for _restarted in [false, true] {
        assert_open(&project, "mirror.example");
        assert_closed(&project, "tracker.example");
        assert_closed(&project, "new.example");
        project.lbox(["stop"]).ok();
        net(&project, "check mirror.example:80").ok().prints("mirror.example:80").prints("your settings");
        net(&project, "check tracker.example:80").fails().prints("lbox net allow tracker.example:80");
        project.lbox(["up"]).ok();
    }

    // Neither what was dropped nor what was only refused gets in by locking again.
    assert_eq!(net(&project, "lock --yes --json").ok().json()["allow"], json!(["mirror.example:80"]));
    project.lbox(["up", "--net", "open"]).ok();
    assert_open(&project, "new.example");
    net(&project, "lock --yes").ok();
    assert_open(&project, "mirror.example");
    assert_open(&project, "new.example");
    assert_closed(&project, "tracker.example");

    net(&project, "deny *.example").ok();
    let verdict = net(&project, "check MIRROR.example.:80 --json").fails().json();
    assert_eq!((&verdict["verdict"], &verdict["rule"]), (&json!("deny"), &json!("*.example")));
    assert_eq!(net(&project, "check *.example").output().code, 2);
}

#[test]
fn a_profile_carries_the_list_to_another_project() {
    let world = World::new();
    let _site = sites(&world, &["mirror.example", "other.example"]);
    let project = running(&world, "app", "open");
    assert_open(&project, "mirror.example");
    net(&project, "lock --yes --profile ../out").fails().says("../out");
    assert_open(&project, "other.example");
    net(&project, "lock --yes --profile web --drop other.example").ok();
    assert_closed(&project, "other.example");
    net(&project, "check mirror.example:80").ok().prints("profile web");

    world.settings("[network]\nprofiles = ['web']\n");
    let other = running(&world, "other", "allowlist");
    assert_open(&other, "mirror.example");
    assert_closed(&other, "other.example");
}

#[test]
fn the_projects_file_gets_the_list_and_keeps_its_comments() {
    let world = World::new();
    let _site = sites(&world, &["mirror.example", "other.example"]);
    let text = |more: &str| format!("// Ours\n{{\n\t\"image\": \"{BUSYBOX}\", // small\n{more}}}\n");
    let project = world.project("app", text(""));
    std::fs::set_permissions(project.path.join(FILE), PermissionsExt::from_mode(0o664)).unwrap();
    project.lbox(["up", "--net", "open"]).ok();
    assert_open(&project, "mirror.example");

    project.write("elsewhere.json", text(""));
    std::fs::rename(project.path.join(FILE), project.path.join("real")).unwrap();
    symlink("../elsewhere.json", project.path.join(FILE)).unwrap();
    net(&project, "lock --yes --project").fails().says("link");
    assert_eq!(project.read("elsewhere.json"), text(""));
    std::fs::rename(project.path.join("real"), project.path.join(FILE)).unwrap();

    net(&project, "lock --yes --project").ok();
    let saved = project.read(FILE);
    assert!(saved.starts_with(text("").trim_end_matches("}\n")), "{saved}");
    assert!(saved.contains("\n\t\t\t\t\t\"mirror.example:80\""), "{saved}");
    assert_eq!(project.path.join(FILE).metadata().unwrap().permissions().mode() & 0o777, 0o664);
    assert_closed(&project, "other.example");
    project.lbox(["stop"]).ok();
    assert!(!project.lbox(["up"]).ok().stderr.contains("rebuild"));
    assert_open(&project, "mirror.example");
    assert_closed(&project, "other.example");

    // The box can edit the file, and locking again does not make that edit count.
    project.sh(&format!(r#"sed -i 's/"mirror/"other.example", &/' {FILE}"#)).ok();
    net(&project, "lock --yes --project").ok().says("lbox rebuild");
    assert_closed(&project, "other.example");
    project.lbox(["up"]).ok().says("the configuration has changed");
}

#[test]
fn a_lock_into_the_project_grants_public_hosts_and_nothing_private() {
    let world = World::new();
    let _site = sites(&world, &["mirror.example", "late.example"]);
    world.dns.add("db.internal", NEIGHBOUR_ADDRESS);
    let _neighbour = world.on_internet(|| Server::http((NEIGHBOUR_ADDRESS, 80), super::GREETING));
    world.settings("[network]\nmode = 'allowlist'\n");
    let project = running(&world, "app", "open");
    assert_open(&project, "mirror.example");
    net(&project, "allow db.internal").ok();
    assert_open(&project, "db.internal");

    net(&project, "lock --yes --project").ok().says("db.internal:80 could open a private");
    assert_open(&project, "mirror.example");
    assert_open(&project, "db.internal");
    net(&project, "allow --remove db.internal").ok();
    assert_closed(&project, "db.internal");
    project.lbox(["audit", "--kind", "grant"]).ok().prints("approved: Let the box connect to mirror.example");

    assert_closed(&project, "late.example");
    net(&project, "lock --yes --project --keep late.example --keep db.internal").ok().says("stays closed");
    assert_open(&project, "late.example");
    assert_closed(&project, "db.internal");
    project.lbox(["stop"]).ok();
    project.lbox(["up"]).fails().says("even on a private network");
}

#[test]
fn a_host_that_would_be_asked_about_is_kept_only_by_choice() {
    let world = World::new();
    let _site = sites(&world, &["wanted.example", "other.example"]);
    let project = running(&world, "app", "ask");
    assert_eq!(net(&project, "check wanted.example:80").output().prints("would ask you").code, 3);
    assert_closed(&project, "wanted.example");
    assert_closed(&project, "other.example");
    net(&project, "allow *.earlier.example").ok();
    net(&project, "lock --yes --keep wanted.example").ok().says("also allow: *.earlier.example\n");
    assert_open(&project, "wanted.example");
    assert_eq!(net(&project, "check other.example:80").output().code, 1);
}
