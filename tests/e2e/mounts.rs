//! Binds, tmpfs and volumes.

use crate::properties::{busybox, on_busybox};
use crate::rig::*;

#[test]
fn mounts_work_in_both_forms() {
    let world = World::new();
    let mounts = json!([
        { "type": "bind", "source": "${localWorkspaceFolder}/data", "target": "/data" },
        "type=bind,source=${localWorkspaceFolder}/data/file,target=/home/dev/.config/tool/file,readonly",
        "type=tmpfs,target=/scratch,tmpfs-size=2m,tmpfs-mode=1770",
        "type=tmpfs,target=/fleeting",
        "type=volume,target=/anonymous",
    ]);
    let project = busybox(&world, "app", json!({ "mounts": mounts }));
    project.lbox(["up"]).fails().says("app/data, which devcontainer.json mounts at /data, does not exist");
    project.write("data/file", "one\n");
    project.lbox(["up"]).ok();

    assert_eq!(project.sh("echo two >> /data/file; cat ~/.config/tool/file").ok().stdout, "one\ntwo\n");
    project.sh("echo > ~/.config/tool/file").fails().says("Read-only");
    project.sh("touch ~/.config/beside /fleeting/x /anonymous/x").ok();
    project.sh("cp /bin/busybox /fleeting/true && /fleeting/true").fails().says("Permission denied");
    assert_eq!(
        project.root_sh("stat -c %a /scratch; df -k /scratch | awk 'END { print $2 }'").ok().stdout,
        "1770\n2048\n"
    );

    project.lbox(["stop"]).ok();
    project.sh("test ! -e /fleeting/x -a -e /anonymous/x").ok();
    project.lbox(["rebuild"]).ok();
    project.sh("test ! -e /anonymous/x").ok();
}

/// A volume's files keep their owners, as the box sees them, whoever the remote user is.
fn volumes_are_seeded_and_survive(no_idmap: &str) {
    let world = World::new();
    let seed = Layer::new()
        .folder("cache")
        .owner(1000, 1000)
        .file("cache/of-dev", "seed\n")
        .owner(1000, 1000)
        .file("cache/of-root", "")
        .folder("uncopied")
        .file("uncopied/file", "");
    let image = world.image(BUSYBOX).layer(seed).push("seeded").reference;
    let mounts = json!([
        { "type": "volume", "source": "cache", "target": "/cache" },
        "source=bare,target=/uncopied,type=volume,volume-nocopy",
        "source=${localWorkspaceFolderBasename}-modules,target=${containerWorkspaceFolder}/node_modules,type=volume",
    ]);
    let project = world.folder("app");
    let rebuild_as = |user: &str| {
        project.configure(json!({ "image": image, "remoteUser": user, "mounts": mounts }));
        project.lbox(["rebuild"]).env("LBOX_NO_IDMAP", no_idmap).ok();
    };
    // Made empty, for the next image to fill.
    project.configure(on_busybox(json!({ "mounts": mounts })));
    project.lbox(["up"]).env("LBOX_NO_IDMAP", no_idmap).ok();
    rebuild_as("dev");
    project.sh("echo more >> /cache/of-dev && touch node_modules/left-pad && test ! -e /uncopied/file").ok();
    assert!(!project.has("node_modules/left-pad"));
    assert_eq!(project.owner_of("node_modules"), (world.user.uid, world.user.gid));

    for user in ["dev", "root", "nobody", "dev"] {
        rebuild_as(user);
        let seen = project.sh("cat /cache/of-dev; stat -c %U:%G /cache /cache/* node_modules/left-pad").ok();
        assert_eq!(seen.stdout, "seed\nmore\ndev:dev\ndev:dev\nroot:root\ndev:dev\n", "as {user}");
    }
}

#[test]
fn volumes_are_seeded_and_survive_a_rebuild_as_another_user() {
    volumes_are_seeded_and_survive("");
}

#[test]
fn volumes_do_the_same_without_id_mapped_mounts() {
    volumes_are_seeded_and_survive("1");
}

#[test]
fn volumes_and_kept_paths_work_for_root_and_on_the_host_image() {
    let world = World::new();
    world.settings("keep_home = [\".history\"]\n");
    let config =
        on_busybox(json!({ "mounts": ["source=modules,target=/workspaces/app/node_modules,type=volume"] }));
    let cases = [(world.root_project("app", &config), BUSYBOX), (world.project("app", &config), "host")];
    for (project, image) in cases {
        project.lbox(["up", "--image", image]).ok();
        project.sh("echo one | tee node_modules/file ~/.history").ok();
        project.lbox(["rebuild"]).ok();
        let seen = project.sh(
            "echo two | tee -a node_modules/file ~/.history >/dev/null; cat node_modules/file ~/.history",
        );
        assert_eq!(seen.ok().stdout, "one\ntwo\none\ntwo\n", "{image}");
    }
}

#[test]
fn a_volume_belongs_to_its_project_until_it_is_removed() {
    let world = World::new();
    let config = json!({ "mounts": ["source=cache,target=/cache,type=volume"] });
    let [one, two] = ["one", "two"].map(|name| busybox(&world, name, config.clone()));
    let content = |project: &Project| {
        project.lbox(["up"]).ok();
        project.sh("ls /cache").ok().stdout
    };
    assert_eq!(content(&one), "");
    one.sh("touch /cache/mine").ok();
    one.root_sh("mkdir -m 700 /cache/.private && touch /cache/.private/file").ok();
    assert_eq!(content(&two), "");

    one.lbox(["rm", "--force"]).ok().says("kept the volumes cache");
    assert_eq!(content(&one), "mine\n");
    one.lbox(["rm", "--force", "--volumes"]).ok();
    assert_eq!(content(&one), "");
}

#[test]
fn a_shared_volume_serves_the_projects_that_are_granted_it() {
    let world = World::new();
    let mounts = json!(["source=cache,target=/cache,type=volume,volume-label=lbox.shared"]);
    let [one, two, declined] =
        ["one", "two", "declined"].map(|name| busybox(&world, name, json!({ "mounts": mounts })));
    one.lbox(["up", "--trust"]).ok();
    one.sh("touch /cache/common").ok();
    two.lbox(["up", "--trust"]).ok();
    declined.lbox(["up", "--without-grants"]).ok();
    assert_eq!(declined.sh("ls /cache").ok().stdout, "");
    one.lbox(["rm", "--force", "--volumes"]).ok();
    assert_eq!(two.sh("ls /cache").ok().stdout, "common\n");

    one.configure(on_busybox(json!({ "mounts": mounts, "remoteUser": "root" })));
    one.lbox(["up", "--trust"]).fails().says("another remote user");
    two.lbox(["stop"]).ok();
    one.lbox(["up", "--trust"]).ok();
    assert_eq!(one.sh("stat -c %U /cache/common").ok().stdout, "dev\n");
}

#[test]
fn a_project_that_wants_the_hosts_devices_and_display_starts() {
    let world = World::new();
    let wayland = "${localEnv:XDG_RUNTIME_DIR}/${localEnv:WAYLAND_DISPLAY}";
    let volumes = [
        "/dev:/dev",
        "/dev/bus/usb:/dev/bus/usb",
        "/sys/fs/cgroup:/sys/fs/cgroup:ro",
        "/tmp/.X11-unix:/tmp/.X11-unix",
        "/var/run/docker.sock:/var/run/docker.sock",
        &format!("{wayland}:{wayland}"),
    ];
    let project =
        busybox(&world, "app", json!({ "runArgs": volumes.map(|volume| format!("--volume={volume}")) }));
    let up = project.lbox(["up", "--trust"]).ok();
    up.says("at /dev is left out").says("/sys/fs/cgroup").says("no such display").says("private Podman");
    project.sh("test -c /dev/null -a ! -e /dev/bus -a ! -e /tmp/.X11-unix").ok();

    world.user.write("/tmp/.X11-unix/X0".as_ref(), "");
    project.lbox(["rebuild"]).fails().says("DANGER");
    project.lbox(["rebuild", "--trust"]).ok();
    project.sh("test -e /tmp/.X11-unix/X0").ok();
}

#[test]
fn p6_a_source_that_the_box_turned_into_a_link_stops_the_start() {
    let world = World::new();
    let outside = world.folder("outside");
    outside.write("data/file", "SECRET=outside\n");
    let configs = [
        ("bind", json!({ "mounts": ["type=bind,source=${localWorkspaceFolder}/sub/data,target=/data"] })),
        ("env", json!({ "runArgs": ["--env-file", "sub/data/file"] })),
    ];
    for (name, config) in configs {
        let project = busybox(&world, name, config);
        project.write("sub/data/file", "SECRET=inside\n");
        project.lbox(["up"]).ok();
        project.sh(&format!("mv sub real && ln -s {} sub", outside.path.display())).ok();
        project.lbox(["stop"]).ok();
        for command in [&["exec", "true"][..], &["up"], &["up", "--trust"], &["rebuild", "--trust"]] {
            project.lbox(command).fails().says("symbolic link").says("/sub");
        }

        project.command("sh").args(["-c", "rm sub && mv real sub"]).ok();
        project.sh("env; cat /data/file; true").ok().prints("SECRET=inside");
    }
}

#[test]
fn a_shared_volume_is_made_by_two_boxes_at_once_and_outlives_its_record() {
    let world = World::new();
    let config = json!({ "mounts": ["source=common,target=/usr/share,external=true"], "runArgs": ["-v", "./new/deep:/x"] });
    let projects = ["one", "two"].map(|name| busybox(&world, name, config.clone()));
    std::thread::scope(|scope| {
        for up in projects.iter().map(|project| project.lbox(["up", "--trust"])) {
            scope.spawn(|| up.ok());
        }
    });
    let [one, two] = &projects;
    one.root_sh("echo data > /usr/share/file").ok();
    one.sh("touch /x/file").ok();
    assert!(one.has("new/deep/file"));

    two.lbox(["stop"]).ok();
    let found = world.command("find").arg(&world.user.home).args(["-name", "volume.json"]).output().stdout;
    std::fs::remove_file(found.trim()).unwrap();
    two.sh("cat /usr/share/file").ok().prints("data");
}
