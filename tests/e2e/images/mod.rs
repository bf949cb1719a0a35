//! `lbox pull` and `lbox images`, and what a box sees of an image's layers.

mod faults;
mod registries;

use std::fs;

use serde_json::Value;

use crate::rig::*;

fn stored(world: &World) -> Vec<Value> {
    world.lbox(["images", "--json"]).ok().json().as_array().unwrap().clone()
}

/// How many entries a folder of the store has.
fn count_in_store(world: &World, folder: &str) -> usize {
    fs::read_dir(world.user.home.join(".local/share/lbox/images/v1").join(folder)).map_or(0, Iterator::count)
}

#[track_caller]
fn box_of<'a>(world: &'a World, name: &str, image: &str) -> Project<'a> {
    let project = world.project(name, json!({ "image": image, "remoteUser": "dev" }));
    project.lbox(["up"]).ok();
    project
}

#[test]
fn u9_an_image_on_localhost_is_pulled_listed_and_used_without_the_registry() {
    let world = World::new();
    assert!(stored(&world).is_empty());

    let pull = world.lbox(["pull", "--json", BUSYBOX]).ok().says("Pulled localhost:5000/busybox");
    assert!(!pull.stderr.contains('\x1b'), "{pull}");
    let image = pull.json();
    let manifest = world.registry.digest_of(BUSYBOX);
    assert_eq!(image["id"], world.registry.blob_json(&manifest)["config"]["digest"]);
    assert_eq!(stored(&world), std::slice::from_ref(&image));
    world.lbox(["images"]).ok().prints(BUSYBOX).prints(&image["id"].as_str().unwrap()[7..19]);

    let by_digest = world.lbox(["pull", "--json", &format!("{BUSYBOX}@{manifest}")]).ok().json();
    assert_eq!(by_digest["id"], image["id"]);

    fs::remove_file(world.registry.blob_path(&manifest)).unwrap();
    box_of(&world, "app", BUSYBOX);
}

#[test]
fn a_box_sees_whiteouts_opaque_folders_links_and_modes() {
    let world = World::new();
    let lower = Layer::new()
        .file("data/kept", "")
        .file("data/deleted", "")
        .file("data/tree/leaf", "")
        .file("opaque/old", "");
    let upper = Layer::new()
        .file("data/.wh.deleted", "")
        .file("data/.wh.tree", "")
        .file("opaque/.wh..wh..opq", "")
        .file("opaque/new", "")
        .owner(1000, 50)
        .mode(0o4750)
        .hard_link("opaque/twin", "opaque/new")
        .owner(1000, 50)
        .mode(0o4750);
    let image = world.image(BUSYBOX).layer(lower).layer(upper).push("marks");

    let project = box_of(&world, "app", &image.reference);
    let seen = project.root_sh("find /data /opaque | sort | xargs; stat -c '%a %u:%g %h' /opaque/twin").ok();
    assert_eq!(seen.stdout, "/data /data/kept /opaque /opaque/new /opaque/twin\n4750 1000:50 2\n");
}

#[test]
fn an_image_of_130_layers_runs() {
    let world = World::new();
    let layer = |number: u8| Layer::new().file(&format!("deep/{number}"), "").file("top", number.to_string());
    let image = (2..=130).map(layer).fold(world.image(BUSYBOX), Image::layer).push("deep");
    assert_eq!(image.layers.len(), 130);
    assert_eq!(
        box_of(&world, "app", &image.reference).sh("ls /deep | wc -l; cat /top").ok().stdout,
        "129\n130"
    );
}

/// A zstd frame of one stored block, which may hold 128 KiB.
fn zstd(content: &[u8]) -> Vec<u8> {
    let last_block = u32::try_from(content.len() << 3 | 1).unwrap().to_le_bytes();
    [b"\x28\xb5\x2f\xfd\x00\x38", &last_block[..3], content].concat()
}

#[test]
fn an_index_gives_this_machines_image_with_its_zstd_layer() {
    let world = World::new();
    let archive = Layer::new().file("which", "ours").into_tar();
    let kind = "application/vnd.oci.image.layer.v1.tar+zstd";
    let ours = world.image(BUSYBOX).raw_layer(kind, &zstd(&archive), &archive).push("multi:ours");
    let foreign = world.image(BUSYBOX).architecture("s390x").push("multi:foreign");
    let index = json!({
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.index.v1+json",
        "manifests": [foreign.descriptor, ours.descriptor],
    });
    world.registry.publish("multi", &index);

    assert_eq!(box_of(&world, "app", "localhost:5000/multi").sh("cat /which").ok().stdout, "ours");
    world.lbox(["pull", &foreign.reference]).fails().says("s390x").says("built for this machine");
}

#[test]
fn pulling_a_tag_again_leaves_an_older_box_intact() {
    let world = World::new();
    let publish = |version| world.image(BUSYBOX).layer(Layer::new().file("version", version)).push("moving");
    let reference = publish("one").reference;
    let old = box_of(&world, "old", &reference);

    publish("two");
    world.lbox(["pull", &reference]).ok();
    assert_eq!(box_of(&world, "new", &reference).sh("cat /version").ok().stdout, "two");
    assert_eq!(old.sh("cat /version").ok().stdout, "one");
    old.lbox(["stop"]).ok();
    old.lbox(["up"]).ok();
    assert_eq!(old.sh("cat /version").ok().stdout, "one");
}

#[test]
fn u2_an_owner_outside_the_range_is_remapped_with_a_warning() {
    let world = World::new();
    let layer = Layer::new().file("far", "").owner(1_000_000, 2_000_000).file("near", "").owner(999, 998);
    let image = world.image(BUSYBOX).layer(layer).push("owners");

    world.lbox(["pull", &image.reference]).ok().says("note:").says("65534");
    let owners = box_of(&world, "app", &image.reference).sh("stat -c %u:%g /far /near").ok();
    assert_eq!(owners.stdout, "65534:65534\n999:998\n");
}

#[test]
fn p2_a_layer_changes_nothing_outside_itself() {
    let world = World::new();
    let canary = world.folder("outside");
    canary.write("canary", "intact");
    let outside = canary.path.to_str().unwrap();
    let (absolute, upward) = (format!("{outside}/canary"), format!("{}{outside}/canary", "/..".repeat(16)));
    let through_link = |name| Layer::new().symlink("link", outside).file(name, "spoilt");
    let pull = |layer| world.lbox(["pull", &world.image(BUSYBOX).layer(layer).push("hostile").reference]);

    pull(Layer::new().pax("path", &upward[1..]).file("name", "spoilt")).fails().says("..");
    pull(Layer::new().hard_link("twin", &absolute).file("twin", "spoilt")).fails().says("twin");
    assert!(stored(&world).is_empty());
    pull(through_link("link/.wh.canary")).ok();
    pull(Layer::new().file(&absolute, "spoilt")).ok();
    pull(through_link("link/canary")).ok();

    assert_eq!(canary.read("canary"), "intact");
    assert_eq!(canary.owner_of("canary"), (world.user.uid, world.user.gid));
    // The control: the write did happen, with the layer as its root.
    let project = box_of(&world, "app", "localhost:5000/hostile");
    assert_eq!(project.root_sh(&format!("cat {absolute}")).ok().stdout, "spoilt");
}
