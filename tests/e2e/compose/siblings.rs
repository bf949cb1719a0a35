//! The containers beside the dev container: their files, and what root in one cannot do.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use super::{project, project_with, write_compose};
use crate::containment::WITH_A_KEY_AND_A_DESCRIPTOR;
use crate::rig::*;

pub fn sh(project: &Project<'_>, service: &str, script: &str) -> Run {
    project.lbox(["exec", "--service", service, "--", "sh", "-c", script])
}

/// Two siblings, one of them privileged. The remote user is root, so their root is the host user, and file
/// modes protect nothing.
fn hostile_project(world: &World) -> Project<'_> {
    let compose = "
services:
  app: &base { image: BUSYBOX, command: sleep 7002, volumes: ['../shared:/opt/shared:ro'] }
  ordinary: { <<: *base, command: sleep 1000 }
  privileged: { <<: *base, command: sleep 1000, privileged: true }
";
    let project = project_with(world, compose, json!({ "remoteUser": "root" }));
    project.write("shared/file", "host");
    project
}

#[test]
fn p1_a_sibling_sees_nothing_of_the_host_or_of_the_dev_container() {
    let world = World::new();
    world.user.write(&world.user.home.join("canary-file"), "host");
    let _process = world.command("sleep").arg("7001").spawn();
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name("canary").unwrap()).unwrap();
    let project = hostile_project(&world);
    project.lbox(["up", "--trust"]).ok();

    let look =
        "find \"$@\" \\( -path /proc -o -path /sys \\) -prune -o \\( -name 'canary-*' -o -type s \\) -print
        cat /proc/[0-9]*/cmdline /proc/net/unix | tr '\\0' '\\n' | grep -e '^700.$' -e '@canar[y]$'; true";
    let outside = world.command("sh").args(["-c", look, "-", "."]).ok();
    outside.prints("canary-file").prints("control.sock").prints("7001").prints("@canary");
    project.lbox(["exec", "-w", "/", "touch", "/canary-box"]).ok();
    project.sh(look).args(["-", "/"]).ok().prints("canary-box").prints("agent.sock").prints("7002");

    for service in ["ordinary", "privileged"] {
        sh(
            &project,
            service,
            "for place in /dev/shm /.lbox/* /etc/hosts /opt/shared; do umount -l $place; done",
        )
        .output();
        assert_eq!(sh(&project, service, look).args(["-", "/", "/../.."]).ok().stdout, "", "{service}");
        assert_eq!(sh(&project, service, "ls /.lbox").ok().stdout, "ca\nlbox\n");
        for kind in ["cgroup", "ipc", "mnt", "net", "pid", "user", "uts"] {
            let script = format!("readlink /proc/self/ns/{kind}");
            let inside = sh(&project, service, &script).ok().stdout;
            assert_ne!(inside, world.command("sh").args(["-c", &script]).ok().stdout);
            assert_eq!(inside == project.sh(&script).ok().stdout, kind == "user", "{kind}");
        }
    }
}

#[test]
fn p4_a_sibling_inherits_nothing_and_lifts_no_read_only_mount() {
    let world = World::new();
    std::os::unix::fs::chown(world.binary(), Some(world.user.uid), Some(world.user.gid)).unwrap();
    let project = hostile_project(&world);
    let with_canaries = |words: &[&str]| {
        let caller = project.command("python3").args(["-c", WITH_A_KEY_AND_A_DESCRIPTOR]);
        caller.args(words).env("SECRET", "canary-variable").ok()
    };
    let look = "ls -l /proc/[0-9]*/fd/; env; cat /proc/[0-9]*/environ /proc/keys /proc/self/status; true";
    let outside = with_canaries(&["sh", "-c", &look.replace("[0-9]*", "self")]);
    outside.prints("canary-descriptor").prints("canary-variable").prints("canary-key").prints("Seccomp:\t0");
    with_canaries(&["lbox", "up", "--trust"]);

    let lift = r#"mkdir -p /again; folder=$(dirname "$0")
        for place in "$0" "$folder"; do mount -o remount,bind,rw "$place"; done
        mount -o bind "$folder" /again && mount -o remount,bind,rw /again
        chmod 700 "$0" || chmod 700 "/again/$(basename "$0")""#;
    for service in ["ordinary", "privileged"] {
        let inside = with_canaries(&["lbox", "exec", "--service", service, "sh", "-c", look]);
        let inside = inside.prints("Groups:\t0 \n").prints("Seccomp:\t2");
        assert!(!inside.stdout.contains("canary"), "{inside}");
        assert_eq!(inside.stdout.contains("CapEff:\t00000000800405fb"), service == "ordinary", "{inside}");
        for path in ["/opt/shared/file", "/.lbox/lbox"] {
            sh(&project, service, lift).arg(path).fails().says("Read-only file system");
        }
    }
    // The control: the same steps lift a mount that the service made itself.
    let own = "mkdir /own; touch /own/file; mount -o bind /own /own; mount -o remount,bind,ro /own";
    sh(&project, "privileged", &format!("{own}; touch /own/file && exit 1; {lift}")).arg("/own/file").ok();
}

#[test]
fn services_share_volumes_and_owners_both_ways_of_mapping_ids() {
    for no_idmap in [None, Some("1")] {
        let world = World::new();
        let seeds = Layer::new().folder("data").owner(70, 70).file("data/seed", "from db").owner(1000, 1000);
        let image = world.image(BUSYBOX).layer(seeds).config("Volumes", json!({ "/own": {} })).push("db");
        let compose = "
services:
  app: { image: BUSYBOX, command: sleep 1000, volumes: ['..:/workspace', 'data:/shared'] }
  db: { image: IMAGE, command: sleep 1000, hostname: store, volumes: ['..:/code', 'data:/data'] }
volumes: { data: }
";
        let project = project(&world, &compose.replace("IMAGE", &image.reference));
        let start = |command| {
            let run = project.lbox([command, "--trust"]);
            no_idmap.into_iter().fold(run, |run, value| run.env("LBOX_NO_IDMAP", value)).ok();
        };
        start("up");
        let owners = "stat -c %u:%g \"$@\"";
        assert_eq!(
            project.sh(owners).args(["-", "/shared", "/shared/seed"]).ok().stdout,
            "70:70\n1000:1000\n"
        );
        let in_db = sh(&project, "db", owners).args(["-", "/", "/own", "/home/dev", "/code", "/data/seed"]);
        assert_eq!(in_db.ok().stdout, "0:0\n0:0\n1000:1000\n1000:1000\n1000:1000\n");
        project.sh("echo ' and app' >> /shared/seed").ok();
        sh(&project, "db", "su dev -c 'touch /code/made' && touch /changed /own/kept").ok();
        assert_eq!(project.owner_of("made"), (world.user.uid, world.user.gid));
        sh(&project, "db", "grep -w $(hostname) /etc/hosts").ok().prints("store");

        project.lbox(["stop"]).ok();
        start("up");
        sh(&project, "db", "test -e /changed").ok();
        start("rebuild");
        let survivors = "test ! -e /changed && test -e /own/kept && cat /data/seed";
        assert_eq!(sh(&project, "db", survivors).ok().stdout, "from db and app\n");
    }
}

#[test]
fn started_by_root_a_sibling_writes_the_workspace_without_being_root() {
    let world = World::new();
    let config = json!({ "dockerComposeFile": "compose.yml", "service": "app", "workspaceFolder": "/code" });
    let project = world.root_project("shop", config);
    write_compose(
        &project,
        "services: { app: &all { image: BUSYBOX, command: sleep 7003, volumes: ['..:/code'] }, db: *all }",
    );
    project.lbox(["up", "--trust"]).ok();
    sh(&project, "db", "touch /code/made").ok();
    assert_eq!(project.owner_of("made"), (0, 0));
    let sleepers = world.processes_with("sleep 7003");
    assert_eq!(sleepers.len(), 2);
    assert!(sleepers.iter().all(|process| process.uid != 0), "{sleepers:?}");
}

#[test]
fn a_sibling_that_mounts_the_docker_socket_gets_the_private_engine() {
    let world = World::new();
    let compose = "
services:
  app: { image: BUSYBOX, command: sleep 1000, volumes: ['..:/workspace'] }
  proxy: { image: DEBIAN, command: sleep 1000, volumes: ['/var/run/docker.sock:/var/run/docker.sock:ro'] }
";
    let project = project(&world, &compose.replace("DEBIAN", DEBIAN));
    project.lbox(["up", "--trust"]).ok();
    let ask = "curl --silent --show-error --unix-socket /var/run/docker.sock http://localhost/version";
    sh(&project, "proxy", ask).ok().prints("Podman Engine");
    assert_eq!(world.processes_with("internal engine").len(), 1);
}
