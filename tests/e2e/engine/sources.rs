//! Where Podman and its clients come from, and what is said when they cannot be had.

use std::fs;

use nix::mount::{MsFlags, mount};

use super::{REGISTRY_SETTINGS, script};
use crate::rig::*;

/// Equivalents of the official images, made by `scripts/lib/engine.sh`.
pub(super) const PODMAN_IMAGE: &str = "localhost:5000/podman/stable";
const DOCKER_IMAGE: &str = "localhost:5000/library/docker";

/// Covers the host's programs with something that is none, in this world only.
fn hide(programs: &[&str]) {
    for program in programs.iter().filter(|program| fs::exists(program).unwrap()) {
        mount(Some("/dev/null"), *program, None::<&str>, MsFlags::MS_BIND, None::<&str>).unwrap();
    }
}

fn world_without_container_tools() -> World {
    let world = World::new();
    hide(&[
        "/usr/bin/podman",
        "/usr/bin/conmon",
        "/usr/bin/crun",
        "/usr/bin/docker",
        "/usr/bin/docker-compose",
    ]);
    hide(&["/usr/local/bin/podman", "/usr/local/bin/crun", "/usr/local/bin/docker"]);
    world
}

fn running<'a>(world: &'a World, image: &str, user: &str) -> Project<'a> {
    let project = world.project("app", json!({ "image": image, "remoteUser": user }));
    project.lbox(["up"]).ok();
    project
}

/// What a library gets, which has no client to say more.
fn raw_request(project: &Project) -> String {
    project.sh("curl -sS --unix-socket /var/run/docker.sock http://engine/version").ok().stdout
}

#[test]
fn a_host_without_tools_gets_them_from_the_official_images() {
    let world = world_without_container_tools();
    let _ = world.image(DOCKER_IMAGE).push("library/docker:cli");
    let mirrors = "registries.mirrors = { 'quay.io' = ['localhost:5000'], 'docker.io' = ['localhost:5000'] }";
    world.settings(&format!("{REGISTRY_SETTINGS}{mirrors}"));
    world.lbox(["doctor"]).output().prints("comes from the image quay.io/podman/stable");
    let project = running(&world, BUSYBOX, "dev");
    assert!(!world.registry.log().contains("podman/stable"), "nothing is pulled before it is needed");

    let compose = json!({ "services": {
        "web": { "image": super::NESTED, "command": "httpd -f -h /site", "volumes": [".:/site"], "ports": ["8080:80"] },
        "client": { "image": super::NESTED, "command": "sh -c 'until wget -qO- web/page; do sleep 1; done'", "init": true },
    } });
    project.write("compose.yaml", compose.to_string());
    project.write("page", "served\n");
    script(&project, "docker compose up --detach web; docker compose run --rm -T client")
        .ok()
        .prints("served");
    script(&project, "wget -qO- localhost:8080/page").ok().prints("served");
    script(&project, "podman ps").ok().prints("httpd");
    let log = world.registry.log();
    assert!(
        log.contains("podman/stable/manifests/latest") && log.contains("library/docker/manifests/cli"),
        "{log}"
    );
}

#[test]
fn images_in_the_settings_outrank_the_hosts_podman_and_serve_a_root_user() {
    let world = World::new();
    let marked =
        world.image(PODMAN_IMAGE).layer(Layer::new().file("marker", "from the image")).push("marked");
    let images = format!("engine.image = '{}'\nengine.docker_image = '{DOCKER_IMAGE}'", marked.reference);
    world.settings(&format!("{REGISTRY_SETTINGS}{images}"));
    world.lbox(["doctor"]).output().prints("comes from the image localhost:5000/marked");
    let project = running(&world, BUSYBOX, "root");

    script(&project, "docker run --rm -v /:/host $IMAGE cat /host/marker").ok().prints("from the image");
    script(&project, "podman run --rm -v $PWD:/x $IMAGE touch /x/made").ok();
    assert_eq!(project.owner_of("made"), (world.user.uid, world.user.gid));
    // The image's own configuration would share this namespace.
    let look = "readlink /proc/self/ns/net";
    assert_ne!(
        script(&project, &format!("podman run --rm $IMAGE {look}")).ok().stdout,
        project.sh(look).ok().stdout
    );
}

#[test]
fn without_any_source_the_first_command_says_what_to_install() {
    let world = world_without_container_tools();
    let project = running(&world, DEBIAN, "vscode");

    project.sh("docker ps").fails().says("the host has no Podman").says("install podman");
    project.sh("podman ps").fails().says("the host has no Podman").says("install podman");
    let answer = raw_request(&project);
    assert!(answer.contains("the host has no Podman") && answer.contains("install podman crun"), "{answer}");

    // Neither half is enough alone.
    world.settings(&format!("engine.path = {}", json!(cached("podman"))));
    project.sh("docker ps").fails().says("the host has no docker").says("install docker");
    world.settings(&format!("engine.docker_path = {}", json!(cached("docker"))));
    project.sh("docker ps").fails().says("install podman crun");
    // The cure needs no restart.
    world.settings(&super::Podman::Conda.settings());
    project.sh("docker ps").ok().prints("CONTAINER ID");
}

#[test]
fn a_podman_that_cannot_work_is_explained_in_the_box_and_by_doctor() {
    let world = World::new();
    let project = running(&world, DEBIAN, "vscode");
    let assert_explained = |words: &[&str]| {
        let doctor = world.lbox(["doctor"]).output().stdout;
        let answer = raw_request(&project);
        for word in words {
            assert!(doctor.contains(word) && answer.contains(word), "no {word:?} in:\n{doctor}\n{answer}");
        }
    };
    world.lbox(["doctor"]).output().prints("/usr/bin/podman");

    world.settings("engine.path = '/nowhere/podman'");
    assert_explained(&["/nowhere/podman", "under [engine]"]);
    world.settings("");
    hide(&["/usr/bin/crun", "/usr/local/bin/crun"]);
    assert_explained(&["/usr/bin/podman has no crun", "install the package crun"]);

    world.settings(&format!("engine.image = '{BUSYBOX}'"));
    let answer = raw_request(&project);
    assert!(answer.contains("has no Podman") && answer.contains("name another"), "{answer}");
}
