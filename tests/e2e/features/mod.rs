//! Features.

mod containment;
mod install;
mod lock;
mod network;
mod order;
mod sources;

use serde_json::Value;

use crate::rig::{BUSYBOX, Layer, Project, Registry, Run, World, cached, json};

const LOCK: &str = ".devcontainer/devcontainer-lock.json";

/// The id of a Feature in the world's registry.
pub fn id(name: &str) -> String {
    format!("{}/features/{name}", Registry::ADDRESS)
}

/// A Feature's files. Installing it adds `word` and its option `mark` to `/installed`.
fn files(manifest: &Value, word: &str) -> Layer {
    let script = format!("#!/bin/sh\necho {word}$MARK >> /installed\n");
    Layer::new().file("./devcontainer-feature.json", manifest.to_string()).file("./install.sh", script)
}

/// Publishes `NAME[:TAG]`, and gives the descriptors of its manifest and its archive.
pub fn publish_files(world: &World, name: &str, files: Layer) -> (Value, Value) {
    let layer = world.registry.store("application/vnd.devcontainers.layer.v1+tar", &files.into_tar());
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": world.registry.store("application/vnd.devcontainers", b"{}"),
        "layers": [layer],
    });
    (world.registry.publish(&id(name), &manifest), layer)
}

/// Publishes a Feature that leaves its name in `/installed`, unless `manifest` has another `id`.
pub fn publish(world: &World, reference: &str, mut manifest: Value) {
    let name = reference.split(':').next().unwrap();
    manifest["id"] = manifest.get("id").cloned().unwrap_or(name.into());
    manifest["version"] = manifest.get("version").cloned().unwrap_or("1.0.0".into());
    publish_files(world, reference, files(&manifest, manifest["id"].as_str().unwrap()));
}

/// Writes the Feature `./NAME`.
fn write_local(project: &Project<'_>, name: &str, mut manifest: Value, script: &str) {
    manifest["id"] = name.into();
    project.write(format!(".devcontainer/{name}/devcontainer-feature.json"), manifest.to_string());
    project.write(format!(".devcontainer/{name}/install.sh"), format!("#!/bin/sh\nset -e\n{script}\n"));
}

fn config(features: Value) -> Value {
    json!({ "image": BUSYBOX, "remoteUser": "dev", "features": features })
}

fn installed(project: &Project<'_>) -> Vec<String> {
    project.sh("cat /installed").ok().stdout.lines().map(String::from).collect()
}

fn reference_cli(project: &Project<'_>, words: &str) -> Run {
    let bin = cached("devcontainer-client").join("bin");
    let run = project.command(bin.join("node")).arg(bin.join("devcontainer"));
    run.args(words.split(' ')).arg("--workspace-folder").arg(&project.path)
}
