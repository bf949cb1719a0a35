//! A box chooses when the host looks for Podman, so it must not choose what is found.

use super::{Podman, script};
use crate::rig::*;

#[test]
fn p6_programs_and_certificates_that_a_box_plants_are_not_used() {
    let world = Podman::Debian.world();
    let secrets = world.folder("secrets");
    secrets.write("key", "canary");
    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    let path = format!("{}:{}", project.path.join(".venv/bin").display(), Run::PATH);
    project.lbox(["up"]).env("PATH", path).env("SSL_CERT_FILE", project.path.join("ca.pem")).ok();

    let secrets = secrets.path.display();
    let plant = format!(
        "mkdir -p .venv/bin; cp /bin/busybox .venv/bin/podman; ln -s {secrets} .venv/lib; ln -s {secrets}/key ca.pem"
    );
    script(&project, &plant).ok();
    // The control: on the host, both links lead to the secret.
    assert_eq!([project.read(".venv/lib/key"), project.read("ca.pem")], ["canary"; 2]);

    let look =
        "docker run --rm -v /.lbox:/l $IMAGE sh -c 'cat /l/engine/ca.crt; cat /l/prefix/lib/key || true'";
    let seen = script(&project, look).ok().stdout;
    assert!(seen.contains("BEGIN CERTIFICATE") && !seen.contains("canary"));
}

#[test]
fn a_setting_that_names_a_place_in_a_workspace_is_refused() {
    let world = World::new();
    let project = world.project("app", json!({ "image": BUSYBOX }));
    world.settings(&format!("engine.path = {}", json!(project.path.join("podman"))));
    project.lbox(["up"]).ok();
    project.sh("podman ps").fails().says("a box can write to");
}

#[test]
fn an_error_in_the_settings_is_not_quoted_to_the_box() {
    let world = World::new();
    let project = world.project("app", json!({ "image": BUSYBOX }));
    project.lbox(["up"]).ok();
    world.settings("env.TOKEN = \"canary");

    world.lbox(["doctor"]).fails().prints("canary");
    let seen = project.sh("podman ps").fails();
    assert!(seen.stderr.contains("config.toml has an error") && !seen.stderr.contains("canary"));
}
