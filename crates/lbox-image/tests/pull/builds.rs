//! Built layers and images.

use std::fs::{self, File};
use std::time::SystemTime;

use lbox_image::Config;

use crate::support::*;

#[test]
fn a_step_is_found_in_its_scope_and_outlives_a_reboot_once_flushed() {
    let user = User::new();
    let builds = user.store.builds();
    user.step("flushed", "echo old > file");
    builds.flush().unwrap();
    let newer = user.step("flushed", "echo new > file");
    assert_eq!(builds.find("project", "flushed").unwrap().path, newer.layer);
    builds.flush().unwrap();
    user.step("fresh", "true");
    assert!(builds.find("project", "fresh").is_some());
    assert_eq!(builds.find("other", "fresh"), None);

    let steps = user.home.join("images/v1/steps");
    let boot = user.names_in("steps").into_iter().find(|name| name != "synced").unwrap();
    fs::rename(steps.join(boot), steps.join("an-earlier-boot")).unwrap();
    assert_eq!(builds.find("project", "fresh"), None);
    assert_eq!(builds.find("project", "flushed").unwrap().path, newer.layer);
}

#[test]
fn only_the_drafts_of_dead_builds_are_swept() {
    let user = User::new();
    let live = user.store.builds().draft().unwrap();
    let dead = user.write("images/v1/drafts/dead/lock", "");
    for path in [&live.changes, &dead] {
        File::open(path.parent().unwrap()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    user.store.builds().flush().unwrap();
    assert!(live.changes.exists() && !dead.exists());
    drop(live);
    assert_eq!(user.names_in("drafts"), [""; 0]);
}

#[test]
fn a_built_image_is_recorded_once_and_cannot_pose_as_a_pulled_one() {
    let user = User::new();
    let steps = [user.step("a", "printf 123 > file")];
    let (layers, config) = ([steps[0].layer.clone()], Config::default());
    let add = |name: &str| user.store.add_built(&layers, &config, &steps, Some(&name.parse().unwrap()));
    let image = add("app").unwrap();
    assert_eq!((image.size, user.store.list().unwrap()), (3, vec![image.clone()]));
    assert_eq!(user.names_in("layers"), [""; 0]);

    let record = user.home.join(format!("images/v1/images/{}.json", image.id));
    File::open(&record).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(add("app").unwrap(), image);
    assert_eq!(record.metadata().unwrap().modified().unwrap(), SystemTime::UNIX_EPOCH);

    assert!(add(&format!("debian@{}", digest(b""))).unwrap_err().message.contains("cannot be named"));
    let outside = user.store.add_built(&[user.home.join(&image.id).join("fs")], &config, &[], None);
    assert!(outside.unwrap_err().message.contains("not a layer of the store"));
}
