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
    let key = keyring.attach(&home.path("link"), "a", None).unwrap();
    assert_eq!(seen(&home, project), ["a"]);
    assert_eq!(seen(&home, &home.path("other")), ["a", "b"]);
    assert_fails(keyring.detach(project, "b", None), "not a key that this project sees");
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

#[test]
fn a_subfolder_sees_what_the_nearest_folder_above_does() {
    let home = home_with(&["a", "b", "c"]);
    home.run("mkdir -p project/sub/deep elsewhere; ln -s ../elsewhere project/out");
    let [project, sub, deep] = &["project", "project/sub", "project/sub/deep"].map(|name| home.path(name));
    home.keyring.attach(project, "a", None).unwrap();
    for below in ["project/sub/deep", "link/sub", "project/out"] {
        assert_eq!(seen(&home, &home.path(below)), ["a"], "{below}");
    }
    home.keyring.attach(sub, "b", None).unwrap();
    assert_eq!(seen(&home, deep), ["a", "b"]);
    home.keyring.detach(deep, "a", None).unwrap();
    assert_eq!(seen(&home, deep), ["b"]);
    home.keyring.attach_all(sub).unwrap();
    assert_eq!(seen(&home, sub), ["a", "b", "c"]);
    assert_eq!(seen(&home, project), ["a"]);
}

#[test]
fn detaching_from_every_key_leaves_the_others_that_are_present() {
    let home = home_with(&["a", "b"]);
    home.run("ssh-keygen -q -s b -I id a.pub");
    let project = &home.path("project");
    assert_fails(home.keyring.detach(project, "typo", None), "lbox keys list");
    assert_eq!(home.keyring.visibility(project).unwrap(), Visibility::All);
    home.keyring.detach(project, "a", None).unwrap();
    home.keygen("id_ed25519", "");
    assert_eq!(seen(&home, project), ["b"]);
}

#[test]
fn a_project_cannot_choose_its_keys_and_those_in_it_are_found() {
    let home = home_with(&["a"]);
    ["unlisted", "project/inside"].iter().for_each(|name| home.keygen(name, ""));
    home.run(
        "echo 'IdentityFile ~/.ssh/unlisted' >project/config; cp a.pub project/public
        printf '%s\n' 'Include project/config' 'IdentityFile ~/.ssh/link/inside' \
            'IdentityFile ~/.ssh/project/public' >config",
    );
    assert_eq!(seen(&home, &home.path("other")), ["unlisted", "project/inside", "a"]);
    assert_eq!(seen(&home, &home.path("project")), ["a"]);
    let inside = home.keyring.private_files_in(&home.path("project")).unwrap();
    assert_eq!(inside, [home.path("project/inside").canonicalize().unwrap()]);
}
