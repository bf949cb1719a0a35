//! `devcontainer-lock.json`.

use super::{LOCK, config, id, installed, publish, reference_cli};
use crate::rig::{World, json};

#[test]
fn the_lock_is_what_the_reference_cli_writes() {
    let world = World::new();
    publish(&world, "a_b:1", json!({ "version": "1.2.3", "dependsOn": { id("a1"): {} } }));
    publish(&world, "a1", json!({}));
    let project = world.project("app", config(json!({ id("a_b:1"): {} })));
    reference_cli(&project, "upgrade --docker-path true").ok();
    let theirs = project.read(LOCK);
    project.lbox(["build", "--frozen-lockfile"]).ok();

    std::fs::remove_file(project.path.join(LOCK)).unwrap();
    project.lbox(["build"]).ok();
    assert_eq!(project.read(LOCK), theirs);
}

#[test]
fn review_mode_writes_no_lock() {
    let world = World::new();
    publish(&world, "tool:1", json!({ "id": "first" }));
    let project = world.project("app", config(json!({ id("tool:1"): {} })));
    project.lbox(["up", "--review"]).ok();
    assert_eq!(installed(&project), ["first"]);
    assert!(!project.has(LOCK));
    project.lbox(["rebuild", "--no-review"]).ok();
    assert!(project.has(LOCK));
}

#[test]
fn a_lock_holds_a_moved_tag_until_it_is_updated() {
    let world = World::new();
    publish(&world, "tool:1", json!({ "id": "first" }));
    let project = world.project("app", config(json!({ id("tool:1"): {} })));
    project.lbox(["build", "--frozen-lockfile"]).fails().says("devcontainer-lock.json does not exist");
    project.lbox(["build"]).ok();
    let lock = project.read(LOCK);

    publish(&world, "tool:1", json!({ "id": "second" }));
    std::fs::remove_dir_all(world.user.home.join(".cache/lbox/features-v1")).unwrap();
    project.lbox(["rebuild", "--pull", "--frozen-lockfile"]).ok();
    assert_eq!(installed(&project), ["first"]);

    publish(&world, "more", json!({}));
    for features in [json!({}), json!({ id("tool:1"): {}, id("more"): {} })] {
        project.configure(config(features));
        project.lbox(["build", "--frozen-lockfile"]).fails().says("does not match the configuration");
    }
    assert_eq!(project.read(LOCK), lock);

    project.configure(config(json!({ id("tool:1"): {} })));
    project.lbox(["rebuild", "--update-lockfile"]).ok();
    assert_eq!(installed(&project), ["second"]);
    assert_ne!(project.read(LOCK), lock);

    project.write(LOCK, lock.replace("sha256:", "../"));
    project.lbox(["build"]).fails().says("is damaged");
    project.lbox(["build", "--update-lockfile"]).ok();

    project.write(LOCK, format!("\u{feff}{}", project.read(LOCK).replace('\n', "\r\n")));
    project.lbox(["build", "--frozen-lockfile"]).ok();
}
