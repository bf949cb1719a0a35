//! When the engine runs, and how long its store lasts.

use nix::sys::signal::Signal;

use super::{Podman, keepers, script};
use crate::rig::{BUSYBOX, Process, Project, World, json, wait_for, wait_until};

with_both!(it_runs_only_while_needed, it_recovers_from_being_killed, the_store_lasts_until_rm);

fn services(world: &World) -> Vec<Process> {
    world.processes_with("system service")
}

fn it_runs_only_while_needed(podman: Podman) {
    let world = World::new();
    world.settings(&(podman.settings() + "engine.idle_seconds = 1\n"));
    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    project.lbox(["up"]).ok();
    project.sh("test -S /var/run/docker.sock").ok();
    assert_eq!((keepers(&world), services(&world)), (vec![], vec![]));

    // A quiet client is not an idle one.
    assert_eq!(script(&project, "docker run --rm $IMAGE sh -c 'sleep 3; exit 5'").output().code, 5);
    script(&project, "docker run -d --name nap $IMAGE sleep 7777").ok();
    let keeper = keepers(&world);
    assert_eq!(keeper.len(), 1);
    wait_until("the service to be idle", || services(&world).is_empty());
    project.sh("sleep 2; docker ps").ok().prints("nap");
    assert_eq!(keepers(&world), keeper);

    project.sh("docker kill nap").ok();
    wait_until("the engine to stop", || keepers(&world).is_empty());
    project.sh("docker start nap").ok();
    wait_until("the container", || !world.processes_with("sleep 7777").is_empty());
    project.lbox(["stop"]).ok();
    for text in ["sleep 7777", "conmon", "system service", "internal engine"] {
        assert_eq!(world.processes_with(text), []);
    }
}

fn it_recovers_from_being_killed(podman: Podman) {
    let world = podman.world();
    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    project.lbox(["up"]).ok();
    let serve = "docker network create net; docker run -d --name web --network net -p 8080:80 $IMAGE httpd -f -h /etc";
    script(&project, serve).ok();
    await_port(&project);

    kill(&world, &services(&world)[0]);
    project.sh("docker ps").ok().prints("web");
    await_port(&project);

    for kills_init in [false, true] {
        let keeper = keepers(&world).remove(0);
        let victim = if kills_init { keeper.parent } else { keeper.pid };
        kill(&world, &world.processes().into_iter().find(|process| process.pid == victim).unwrap());
        wait_until("the container to end", || world.processes_with("httpd").is_empty());
        project.sh("docker start web").ok();
        await_port(&project);
        script(&project, "docker run --rm --network net $IMAGE wget -qO- web/passwd").ok().prints("root:");
    }
}

fn kill(world: &World, victim: &Process) {
    victim.signal(Signal::SIGKILL);
    wait_until("its end", || !world.processes().contains(victim));
}

fn await_port(project: &Project<'_>) {
    let fetch = || project.sh("timeout 5 wget -qO- 127.0.0.1:8080/passwd").output();
    wait_for("the published port", || fetch().stdout.contains("root:").then_some(()));
}

fn the_store_lasts_until_rm(podman: Podman) {
    let world = podman.world();
    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    let size = || world.lbox(["ls", "--json"]).ok().json()[0]["engineSize"].as_u64();
    project.lbox(["up"]).ok();
    assert_eq!(size(), None);
    let fill = "docker run --name old -v kept:/v $IMAGE sh -c \
        'cd /v; touch 0 999 1000; chown 999 999; chown 1000 1000; head -c 5000000 /dev/urandom >0'";
    script(&project, fill).ok();

    let is_kept = || {
        let look = "docker ps -a --format '{{.Names}}'
            docker run --rm --pull=never -v kept:/v $IMAGE stat -c %u /v/0 /v/999 /v/1000 /bin/busybox";
        assert_eq!(script(&project, look).ok().stdout, "old\n0\n999\n1000\n0\n");
    };
    project.lbox(["stop"]).ok();
    assert!(size().unwrap() > 5_000_000);
    world.lbox(["ls"]).ok().prints("MiB");
    project.lbox(["up"]).ok();
    is_kept();
    for user in ["root", "dev"] {
        project.configure(json!({ "image": BUSYBOX, "remoteUser": user }));
        project.lbox(["rebuild"]).ok();
        is_kept();
    }

    let volumes = || world.command("find").args([".", "-name", "kept"]).by_root().ok().stdout;
    assert_ne!(volumes(), "");
    project.lbox(["rm", "--force"]).ok();
    assert_eq!(volumes(), "");
}
