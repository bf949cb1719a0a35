//! Registries and images that are wrong.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::*;

fn tar(text: &str) -> Vec<u8> {
    Tar::default().file("file", text).finish()
}

#[test]
fn an_unknown_image_is_named() {
    let (user, server) = (User::new(), Server::of(Content::sample()));
    let name = format!("{}:missing", server.image());
    let report = user.assert_failed(user.pull(&name), "has no such image");
    assert!(report.message.starts_with(&format!("cannot pull {name}: ")));
}

#[test]
fn every_digest_is_checked() {
    let (user, good) = (User::new(), Content::build(&[(tar("good"), digest(&tar("good")))], |_| {}));
    let manifest: serde_json::Value = serde_json::from_slice(&good.0["latest"]).unwrap();
    let config = manifest["config"]["digest"].as_str().unwrap();
    let pinned = digest(&good.0["latest"]);
    for (name, swapped, suffix, cause) in [
        (digest(&tar("good")), tar("evil"), String::new(), "the layer has digest"),
        (config.to_owned(), b"{}".to_vec(), String::new(), "the image configuration has digest"),
        (pinned.clone(), b"{}".to_vec(), format!("@{pinned}"), "the manifest has digest"),
    ] {
        let mut content = good.clone();
        content.0.insert(name, swapped);
        user.assert_failed(user.pull(&(Server::of(content).image() + &suffix)), cause);
    }
}

#[test]
fn one_image_cannot_plant_a_layer_for_another() {
    let user = User::new();
    let liar = Server::of(Content::build(&[(gzip(&tar("evil")), digest(&tar("good")))], |_| {}));
    user.assert_failed(user.pull(&liar.image()), "the inflated layer has digest");

    let image = user.pull(&Server::of(Content::of(&[tar("good")])).image()).unwrap();
    assert_eq!(std::fs::read(image.layers[0].join("file")).unwrap(), b"good");
}

#[test]
fn a_corrupt_layer_leaves_nothing() {
    let (user, whole, noise) = (User::new(), gzip(&tar("text")), vec![b'x'; 2000]);
    for layer in [(whole[..whole.len() - 9].to_vec(), digest(&tar("text"))), (gzip(&noise), digest(&noise))] {
        let server = Server::of(Content::build(&[layer], |_| {}));
        user.assert_failed(user.pull(&server.image()), "a layer is corrupt");
    }
}

#[test]
fn the_layer_that_failed_is_the_one_reported() {
    let tars: Vec<_> = (0..9).map(|number| tar(&number.to_string())).collect();
    let mut content = Content::of(&tars);
    content.0.remove(&digest(&gzip(&tars[2])));
    let user = User::new();
    let report = user.pull(&Server::of(content).image()).unwrap_err();
    assert!(report.message.contains("has no such layer"), "{report}");
    assert!(user.names_in("scratch").is_empty() && user.store.list().unwrap().is_empty());
}

#[test]
fn documents_that_are_not_images_are_refused() {
    let user = User::new();
    let mut chart = Content::default();
    let config = chart.add("chart", b"{}");
    chart.tag(&json!({"config": config, "layers": []}));
    let layer = [(tar(""), digest(&tar("")))];
    let only = |bytes: &[u8]| Content([("latest".to_owned(), bytes.to_vec())].into());
    for (content, cause) in [
        (only(b"<html>"), "the manifest is malformed"),
        (only(&vec![b' '; 5 << 20]), "larger than the limit"),
        (only(br#"{"schemaVersion": 1, "fsLayers": []}"#), "neither an index nor an image"),
        (chart, "an artifact of type"),
        (Content::build(&layer, |config| config["architecture"] = "mips".into()), "is for linux/mips"),
        (Content::build(&layer, |config| config["rootfs"]["diff_ids"] = json!([])), "lists 0 layers"),
        (Content::build(&[(tar(""), "sha256:../x".into())], |_| {}), "not a sha256 digest"),
    ] {
        user.assert_failed(user.pull(&Server::of(content).image()), cause);
    }
}

#[test]
fn an_index_is_read_by_platform() {
    let mut content = Content::sample();
    let ours = content.add("manifest.v1+json", &content.0["latest"].clone());
    let other = content.add("manifest.v1+json", b"{}");
    let entry = |descriptor: &serde_json::Value, os, architecture: &str, variant: Option<&str>| {
        let mut entry = descriptor.clone();
        entry["platform"] = json!({"os": os, "architecture": architecture, "variant": variant});
        entry
    };
    let mut entries =
        vec![entry(&other, "linux", "mips", None), entry(&other, "windows", &architecture(), None)];
    let user = User::new();
    content.tag(&json!({"manifests": entries}));
    user.assert_failed(user.pull(&Server::of(content.clone()).image()), "is for linux/mips, windows/");

    entries.push(entry(&other, "linux", &architecture(), Some("v3")));
    entries.push(entry(&ours, "linux", &architecture(), None));
    content.tag(&json!({"manifests": entries}));
    assert!(user.pull(&Server::of(content).image()).unwrap().layers[0].join("hello").exists());
}

#[test]
fn a_stalling_registry_is_given_up_on() {
    std::thread::scope(|scope| {
        for stalled in ["latest".to_owned(), digest(&gzip(&tar("text")))] {
            scope.spawn(move || {
                let (mut user, content, name) = (User::new(), Content::of(&[tar("text")]), stalled.clone());
                user.registries.timeout = NonZeroU32::new(2);
                let server = Server::new(move |request| match content.serve(request) {
                    reply if request.name() == name => reply.stall_at(20),
                    reply => reply,
                });
                user.assert_failed(user.pull(&server.image()), "sent nothing for 2 s");
                assert_eq!(server.count(|request| request.name() == stalled), 3);
            });
        }
    });
}

#[test]
fn a_broken_download_goes_on_where_it_stopped() {
    for honours_range in [true, false] {
        let (content, blob) = (Content::of(&[tar("text")]), gzip(&tar("text")));
        let (attempts, size) = (AtomicUsize::new(0), blob.len() as u64);
        let server = Server::new(move |request| {
            if request.name() != digest(&blob) {
                return content.serve(request);
            }
            match (attempts.fetch_add(1, Ordering::Relaxed), request.header("range")) {
                (0, _) => content.serve(request).cut_at(20),
                (1, _) => Reply::status(503),
                (_, Some("bytes=20-")) if honours_range => Reply::new(206, &blob[20..]),
                _ => content.serve(request),
            }
        });
        let user = User::new();
        user.pull(&server.image()).unwrap();
        assert_eq!((user.events.with("retrying"), *user.events.bytes.lock().unwrap()), (2, size));
        assert_eq!(server.count(|request| request.header("range") == Some("bytes=20-")), 2);
    }
}

#[test]
fn the_registry_s_explanation_is_passed_on_as_text() {
    let server = Server::new(|_| Reply::new(429, r#"{"errors": [{"message": "slow\u001b[2J down"}]}"#));
    let user = User::new();
    user.assert_failed(user.pull(&server.image()), r"429 Too Many Requests: slow\u{1b}[2J down");
    assert_eq!(server.count(|_| true), 3);
}
