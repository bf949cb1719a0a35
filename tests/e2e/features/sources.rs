//! Where Features come from, and when they are fetched again.

use super::{LOCK, config, files, id, installed, publish, publish_files, write_local};
use crate::rig::{BUSYBOX, PUBLIC_ADDRESS, TlsRegistry, World, json};

#[test]
fn a_fetched_feature_is_kept_until_pull_asks_again() {
    let world = World::new();
    publish(&world, "tool:1", json!({ "id": "first" }));
    let project = world.project("app", config(json!({ id("tool:1"): {} })));
    project.lbox(["rebuild", "--no-lockfile"]).ok();
    publish(&world, "tool:1", json!({ "id": "second" }));

    project.lbox(["rebuild", "--no-lockfile"]).ok();
    assert_eq!(installed(&project), ["first"]);
    assert_eq!(world.registry.log().matches("/features/tool/manifests/").count(), 1);
    project.lbox(["rebuild", "--no-lockfile", "--pull"]).ok();
    assert_eq!(installed(&project), ["second"]);
    assert!(!project.has(LOCK));
}

#[test]
fn a_tarball_comes_over_https_and_must_match_the_lock() {
    let world = World::new();
    let server = TlsRegistry::start(&world, json!({}));
    world.dns.add(TlsRegistry::NAME, PUBLIC_ADDRESS);
    let (_, archive) =
        publish_files(&world, "tool", files(&json!({ "id": "tool", "version": "1.0.0" }), "tool"));
    let digest = archive["digest"].as_str().unwrap();
    let url = format!("https://{}/v2/features/tool/blobs/{digest}", TlsRegistry::NAME);
    let project = world.project("app", config(json!({ &url: {} })));
    let lbox = |verb: &str| project.lbox([verb]).env("SSL_CERT_FILE", &server.ca);

    lbox("up").ok();
    assert_eq!(installed(&project), ["tool"]);
    let locked =
        json!({ "features": { &url: { "version": "1.0.0", "resolved": url, "integrity": digest } } });
    assert_eq!(project.read(LOCK), format!("{locked:#}\n"));

    std::fs::write(world.registry.blob_path(digest), files(&json!({ "id": "tool" }), "swapped").into_tar())
        .unwrap();
    std::fs::remove_dir_all(world.user.home.join(".cache/lbox/features-v1")).unwrap();
    lbox("build").fails().says(&format!("locked to {digest}"));
}

#[test]
fn old_ids_lead_to_the_official_features_and_personal_ones_stay_out_of_the_lock() {
    let world = World::new();
    world.settings(&format!(
        "features = {{ \"{}\" = {{}} }}\n[registries.mirrors]\n\"ghcr.io\" = [\"localhost:5000/features\"]",
        id("mine")
    ));
    publish(&world, "mine", json!({}));
    publish(&world, "devcontainers/features/go:1", json!({ "id": "go" }));
    let project = world.project("app", config(json!({ "golang": "latest" })));
    project.lbox(["up"]).ok();
    assert_eq!(installed(&project), ["go", "mine"]);
    let lock = project.read(LOCK);
    assert!(lock.contains("ghcr.io/devcontainers/features/go@sha256:") && !lock.contains("mine"), "{lock}");
}

#[test]
fn what_is_not_a_feature_gets_a_clear_error() {
    let world = World::new();
    let project = world.folder("app");
    project.write(".devcontainer/bare/devcontainer-feature.json", "{}");
    write_local(&project, "typo", json!({ "mounts": 3 }), "");
    write_local(&project, "windows", json!({}), "");
    project.write(".devcontainer/windows/install.sh", "#!/bin/sh\r\ntrue\r\n");
    project.write(".devcontainer/blank/devcontainer-feature.json", "");
    for (feature, cause) in [
        ("./blank", "is empty"),
        ("./windows", "Windows line endings"),
        ("fish", "not the id of a Feature"),
        (BUSYBOX, "which is not a Feature"),
        (&id("unpublished"), "cannot fetch"),
        ("./nowhere", "does not exist"),
        ("./bare", "it has no install.sh"),
        ("./typo", "devcontainer-feature.json:1:"),
    ] {
        project.configure(config(json!({ feature: {} })));
        project.lbox(["build"]).fails().says(feature.trim_start_matches("./")).says(cause);
    }
}
