//! The engine in every kind of box, and in those that ask for none or for the host's.

use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use super::{NESTED, Podman, keepers, script};
use crate::rig::{BUSYBOX, Layer, Project, World, json};

with_both!(
    it_works_on_the_host_image,
    it_works_for_the_remote_user_root,
    it_works_without_idmapped_mounts,
    it_works_when_root_starts_it
);

/// Builds, binds and publishes, with all three clients.
fn assert_works(project: &Project<'_>) {
    project.write("Dockerfile", format!("FROM {NESTED}\nRUN touch /built && chown 999 /built\n"));
    let all = r#"docker compose version; docker build -t localhost/mine .
        docker run -d --pull=never --name web -p 8080:80 -v "$PWD:/x" localhost/mine httpd -f -h /x
        podman exec -u "$(id -u):$(id -g)" web sh -c 'stat -c %u /built >/x/owner'
        docker run --rm --network host $IMAGE sh -c 'until wget -qO- 127.0.0.1:8080/owner; do sleep 0.1; done'"#;
    assert!(script(project, all).ok().stdout.ends_with("\n999\n"));
    assert_eq!(project.owner_of("owner"), project.owner_of("Dockerfile"));
}

fn it_works_on_the_host_image(podman: Podman) {
    let world = podman.world();
    let project = world.folder("app");
    project.lbox(["up", "--image", "host"]).ok();
    assert_works(&project);
}

fn it_works_for_the_remote_user_root(podman: Podman) {
    let world = podman.world();
    let project = world.project("app", json!({ "image": BUSYBOX }));
    project.lbox(["up"]).ok();
    assert_works(&project);
}

fn it_works_without_idmapped_mounts(podman: Podman) {
    let world = podman.world();
    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    project.lbox(["up"]).env("LBOX_NO_IDMAP", "1").ok();
    assert_works(&project);
}

fn it_works_when_root_starts_it(podman: Podman) {
    let world = podman.world();
    let project = world.root_project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    project.lbox(["up"]).ok();
    assert_works(&project);
}

#[test]
fn the_project_or_the_user_can_switch_it_off() {
    let world = World::new();
    let project = world.project("app", json!({ "image": BUSYBOX }));
    project.lbox(["up"]).ok();
    for (personal, team) in [(true, false), (false, true), (true, true)] {
        world.settings(&format!("engine.enabled = {personal}\n"));
        project.configure(json!({ "image": BUSYBOX, "customizations": { "lbox": { "engine": team } } }));
        project.lbox(["rebuild"]).ok();
        let found =
            project.sh("ls /var/run/docker.sock; command -v docker; command -v podman").output().stdout;
        assert_eq!(found.lines().count(), if personal && team { 3 } else { 0 }, "{found}");
    }
}

#[test]
fn a_mount_of_the_hosts_socket_gives_the_private_one() {
    let world = Podman::Debian.world();
    // The world has a /run of its own.
    std::fs::create_dir("/run/podman").unwrap();
    let hosts = ["/run/docker.sock", "/run/podman/podman.sock"].map(|path| UnixListener::bind(path).unwrap());
    symlink("/run/docker.sock", world.user.home.join("link")).unwrap();
    let project = world.project(
        "app",
        json!({
            "image": BUSYBOX,
            "mounts": [
                "source=/var/run/docker.sock,target=/var/run/docker.sock,type=bind",
                { "type": "bind", "source": "/run/podman/podman.sock", "target": "/s/podman" },
                "type=bind,src=${localEnv:HOME}/link,dst=/s/link",
            ],
            "runArgs": ["-v", "/var/run/../run//docker.sock:/var/run/docker-host.sock"],
        }),
    );
    let up = project.lbox(["up"]).ok();
    assert!(!up.stderr.contains("grant"), "{up}");
    for target in ["/var/run/docker.sock", "/s/podman", "/s/link", "/var/run/docker-host.sock"] {
        assert!(up.stderr.contains(&format!("{target} is the box's private Podman")), "{up}");
        project.sh(&format!("docker -H unix://{target} version")).ok().prints("Podman Engine");
    }
    assert_eq!(keepers(&world).len(), 1);
    for host in hosts {
        host.set_nonblocking(true).unwrap();
        assert!(host.accept().is_err());
    }
}

#[test]
fn an_images_own_client_wins() {
    let world = Podman::Debian.world();
    let own = ["usr/bin/docker", "usr/local/bin/podman", "bin/docker-compose"]
        .into_iter()
        .fold(Layer::new(), |layer, path| layer.file(path, "#!/bin/sh\necho own\n").mode(0o755));
    let image = world.image(BUSYBOX).layer(own).push("with-clients");
    let project = world.project("app", json!({ "image": image.reference }));
    project.lbox(["up"]).ok();
    assert_eq!(project.sh("docker -v; podman -v; docker-compose -v").ok().stdout, "own\nown\nown\n");
}
