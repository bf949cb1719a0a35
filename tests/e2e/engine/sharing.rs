//! Binds of less usual places, and how containers end.

use super::{Podman, script};
use crate::rig::*;

with_both!(a_workspace_under_usr_and_shared_memory_are_the_boxs_own);

fn a_workspace_under_usr_and_shared_memory_are_the_boxs_own(podman: Podman) {
    let world = podman.world();
    let mount = "type=bind,source=${localWorkspaceFolder},target=/usr/src/app";
    let project = world.project(
        "app",
        json!({ "image": BUSYBOX, "workspaceMount": mount, "workspaceFolder": "/usr/src/app" }),
    );
    project.write("data/file", "workspace\n");
    project.lbox(["up"]).ok();

    let both = "echo memory > /dev/shm/file; docker run --rm -v $PWD:/x -v /dev/shm:/y $IMAGE cat /x/data/file /y/file";
    assert_eq!(script(&project, both).ok().stdout, "workspace\nmemory\n");

    let through_volume = |name: &str, folder: &str| {
        let create =
            format!("docker volume create -o type=none -o o=bind -o device={folder} {name} >/dev/null");
        script(&project, &format!("{create}; docker run --rm -v {name}:/x $IMAGE ls /x"))
    };
    assert_eq!(through_volume("good", "$PWD/data").ok().stdout, "file\n");
    through_volume("bad", "/var/tmp").fails().says("cannot be shared");

    let waits = "trap 'touch /x/interrupted; exit' INT; touch /x/ready; while :; do sleep 0.1; done";
    script(&project, &format!("docker run -d --stop-signal INT -v $PWD:/x $IMAGE sh -c \"{waits}\"")).ok();
    wait_until("the container to be ready", || project.has("ready"));
    project.lbox(["stop"]).ok();
    assert!(project.has("interrupted"));
}
