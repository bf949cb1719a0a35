use std::path::Path;
use std::{fs, thread};

use lbox_keys::Visibility;

use crate::rig::{Home, assert_fails};

fn home_with(names: &[&str]) -> Home {
    let home = Home::new();
    for name in names {
        home.keygen(name, "");
        home.keyring.register_file(&home.path(name)).unwrap();
    }
    home.run("mkdir project; ln -s project link");
    home
}

fn seen(home: &Home, project: &Path) -> Vec<String> {
    home.keyring.visible_to(Some(project), None).unwrap().into_iter().map(|key| key.comment).collect()
}

#[test]
fn attaching_narrows_and_only_an_explicit_step_widens_again() {
    let home = home_with(&["a", "b"]);
    let (keyring, project) = (&home.keyring, &home.path("project"));
    assert_fails(keyring.detach(project, "a", None), "no attachments");
    let key = keyring.attach(&home.path("link"), "a", None).unwrap();
    assert_eq!(seen(&home, project), ["a"]);
    assert_eq!(seen(&home, &home.path("other")), ["a", "b"]);
    assert_fails(keyring.detach(project, "b", None), "not attached");
    keyring.detach(project, &key.fingerprint, None).unwrap();
    assert!(seen(&home, project).is_empty());
    keyring.attach_all(project).unwrap();
    assert_eq!(seen(&home, project), ["a", "b"]);
    keyring.detach_all(project).unwrap();
    assert!(seen(&home, project).is_empty());
}

#[test]
fn a_deleted_key_or_an_unreadable_record_shows_no_other_key() {
    let home = home_with(&["a"]);
    let (keyring, project) = (&home.keyring, &home.path("project"));
    home.keygen("own", "-N secret");
    keyring.import("work", &home.path("own"), || panic!("asked")).unwrap();
    keyring.attach(project, "work", None).unwrap();
    keyring.delete("work").unwrap();
    assert!(seen(&home, project).is_empty());
    keyring.detach(project, "work", None).unwrap();
    assert_eq!(keyring.visibility(project).unwrap(), Visibility::Only(Vec::new()));
    for (content, words) in [("{", "damaged"), (r#"{"version":2}"#, "format version 2")] {
        fs::write(home.data("attachments.json"), content).unwrap();
        assert_fails(keyring.visible_to(Some(project), None), words);
    }
}

#[test]
fn a_comment_must_mean_one_key() {
    let home = home_with(&["a"]);
    home.keygen("id_ed25519", "-C a");
    assert_fails(home.keyring.attach(&home.path("project"), "a", None), "several keys");
    assert_fails(home.keyring.attach(&home.path("project"), "b", None), "no key has");
}

#[test]
fn concurrent_writers_lose_no_attachment() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let home = &home_with(&names);
    thread::scope(|scope| {
        for name in names {
            scope.spawn(move || home.keyring.attach(&home.path("project"), name, None).unwrap());
        }
    });
    assert_eq!(seen(home, &home.path("project")), names);
}
