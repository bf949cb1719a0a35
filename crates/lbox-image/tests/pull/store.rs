//! What the store holds after pulls that succeed, race or die.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use lbox_image::{Config, Reference};
use serde_json::json;

use crate::support::*;

fn tar(name: &str) -> Vec<u8> {
    Tar::default().file(name, "12345").finish()
}

#[test]
fn a_pulled_image_is_found_with_its_configuration() {
    let [a, b, c] = ["a", "b", "c"].map(tar);
    let two_members = [gzip(&a[..100]), gzip(&a[100..])].concat();
    let blobs =
        [(gzip(&c), &c), (two_members, &a), (zstd::encode_all(&b[..], 1).unwrap(), &b), (c.clone(), &c)];
    let server = Server::of(Content::build(&blobs.map(|(blob, tar)| (blob, digest(tar))), |file| {
        file["config"] =
            json!({"User": "me", "Env": ["A=b"], "Cmd": null, "WorkingDir": "", "Volumes": {"/v": {}}});
    }));
    let (user, reference) = (User::new(), server.image().parse::<Reference>().unwrap());
    assert_eq!((user.store.find(&reference), user.store.list()), (Ok(None), Ok(vec![])));
    assert!(!user.home.join("images").exists());

    let image = user.pull(&server.image()).unwrap();
    let names = image.layers.iter().flat_map(|layer| fs::read_dir(layer).unwrap());
    assert_eq!(names.map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>(), ["a", "b", "c"]);
    let (user_name, env, volumes) = (Some("me".into()), vec!["A=b".into()], vec!["/v".into()]);
    assert_eq!(image.config, Config { user: user_name, env, volumes, ..Config::default() });
    assert_eq!((image.size, user.events.with("started"), user.events.with("finished")), (15, 3, 3));
    assert_eq!(user.store.find(&reference), Ok(Some(image.clone())));
    assert_eq!(user.store.list(), Ok(vec![image]));
    assert_eq!(user.store.get("../references"), Ok(None));
    assert_eq!(user.home.join("images").metadata().unwrap().mode() & 0o7777, 0o700);
}

#[test]
fn a_moved_tag_leaves_the_old_image_and_reuses_its_layers() {
    let content = Arc::new(Mutex::new(Content::of(&[tar("a")])));
    let served = Arc::clone(&content);
    let (user, server) = (User::new(), Server::new(move |request| served.lock().unwrap().serve(request)));
    let old = user.pull(&server.image()).unwrap();
    *content.lock().unwrap() = Content::of(&[tar("a"), tar("b")]);
    let new = user.pull(&server.image()).unwrap();

    assert_eq!(user.store.find(&old.references[0]), Ok(Some(new)));
    let kept = user.store.get(&old.id).unwrap().unwrap();
    assert_eq!((kept.layers, kept.references), (old.layers, vec![]));
    assert_eq!(server.count(|request| request.name() == digest(&gzip(&tar("a")))), 1);
}

#[test]
fn an_opaque_root_hides_the_layers_below() {
    let server = Server::of(Content::of(&[tar("a"), tar(".wh..wh..opq"), tar("c")]));
    let user = User::new();
    let layers = user.pull(&server.image()).unwrap().layers;
    assert!(layers.len() == 2 && layers.iter().all(|layer| !layer.join("a").exists()));
}

#[test]
fn a_lost_layer_is_a_miss_that_a_pull_mends() {
    let (user, server) = (User::new(), Server::of(Content::sample()));
    let image = user.pull(&server.image()).unwrap();
    fs::remove_dir_all(&image.layers[0]).unwrap();
    assert_eq!(user.store.get(&image.id), Ok(None));
    user.pull(&server.image()).unwrap();
    assert!(image.layers[0].join("hello").exists());
}

#[test]
fn a_file_in_the_store_s_place_is_reported() {
    let user = User::new();
    user.write("images", "mine");
    let report = user.pull(&Server::of(Content::sample()).image()).unwrap_err();
    assert!(report.message.contains("cannot create") && report.hint.is_some(), "{report:?}");
    assert_eq!(fs::read(user.home.join("images")).unwrap(), b"mine");
}

#[test]
fn concurrent_pulls_fetch_each_layer_once_and_keep_every_name() {
    let (user, server) = (User::new(), Server::of(Content::of(&["a", "b", "c", "d", "e"].map(tar))));
    std::thread::scope(|scope| {
        for number in 0..6 {
            let (user, name) = (&user, format!("{}{number}", server.image()));
            scope.spawn(move || user.pull(&name).unwrap());
        }
    });
    assert_eq!((user.events.with("started"), user.events.with("warning")), (5, 0));
    assert_eq!(user.store.list().unwrap()[0].references.len(), 6);
}

#[test]
fn what_a_killed_pull_left_is_swept_but_not_while_it_lives() {
    if pulled_as_child() {
        return;
    }
    let (content, first) = (Content::of(&[tar("a")]), AtomicBool::new(true));
    let (stalling, stalled) = mpsc::channel();
    let server = Server::new(move |request| {
        if request.name() == digest(&gzip(&tar("a"))) && first.swap(false, Ordering::Relaxed) {
            stalling.send(()).unwrap();
            return content.serve(request).stall_at(20);
        }
        content.serve(request)
    });
    let (user, other) = (User::new(), Server::of(Content::sample()));
    let mut command = Command::new(std::env::current_exe().unwrap());
    let mut child = as_child(&mut command, &user, &server.image()).stdout(Stdio::null()).spawn().unwrap();
    stalled.recv().unwrap();
    user.pull(&other.image()).unwrap();
    let store_lock = fs::File::open(user.home.join("images/v1/lock")).unwrap();
    let locked = store_lock.try_lock().is_err();
    child.kill().unwrap();
    child.wait().unwrap();

    assert!(locked);
    assert_eq!(user.names_in("scratch").len(), 1);
    assert_eq!(user.store.find(&server.image().parse().unwrap()), Ok(None));
    user.pull(&other.image()).unwrap();
    assert_eq!(user.names_in("scratch").len(), 0);
    assert!(user.pull(&server.image()).unwrap().layers[0].join("a").exists());
}
