//! `runArgs`, and the notices for what lbox does not do.

use crate::properties::busybox;
use crate::rig::*;

#[test]
fn run_args_take_effect_in_every_spelling() {
    let world = World::new();
    let run_args = json!([
        "-it",
        "--rm",
        "--name",
        "x",
        "-eA=1",
        "--env",
        "B=2",
        "--env=C=3",
        "-e D=4",
        "--env-file",
        ".env",
        "-h",
        "shop",
        "--add-host=db.test:192.0.2.9",
        "--group-add",
        "tty",
        "--read-only",
        "--shm-size=3m",
        "--ulimit",
        "nofile=200:300",
        "--sysctl",
        "net.ipv4.ip_default_ttl=33",
        "--network=none",
        "--tmpfs",
        "/run:exec",
        "-v",
        "./data:/data:ro",
        "--mount",
        "type=volume,target=/anonymous",
    ]);
    let image = world.image(BUSYBOX).config("Volumes", json!({ "/state": {} })).push("stateful");
    let project = busybox(&world, "app", json!({ "image": image.reference, "runArgs": run_args }));
    project.write(".env", "# comment\nA=overridden\nE=5 5\n");
    project.write("data/file", "data\n");
    // The one note is about `.env` itself, and none about a flag.
    let up = project.lbox(["up"]).ok().says(".env");
    assert_eq!(up.stderr.matches("note:").count(), 1, "{up}");

    for (script, expected) in [
        ("echo $A $B $C $D $E", "1 2 3 4 5 5"),
        ("hostname", "shop"),
        ("grep db.test /etc/hosts", "192.0.2.9\tdb.test"),
        ("id -Gn | grep -o tty", "tty"),
        ("touch ~/x /data/x 2>&1 | grep -c Read-only", "2"),
        ("df -k /dev/shm | awk 'END { print $2 }'", "3072"),
        ("echo $(ulimit -Sn) $(ulimit -Hn)", "200 300"),
        ("cat /proc/sys/net/ipv4/ip_default_ttl", "33"),
        ("cp /bin/busybox /run/cat && touch /anonymous/x /state/x && /run/cat /data/file", "data"),
    ] {
        assert_eq!(project.sh(script).ok().stdout.trim(), expected, "{script}");
    }

    let _site = world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), "reached"));
    let fetch = format!("wget -qO- http://{PUBLIC_ADDRESS}/");
    project.sh(&fetch).fails();
    project.lbox(["up", "--net", "open"]).ok();
    project.sh(&fetch).ok().prints("reached");
}

#[test]
fn what_has_no_effect_is_named() {
    let world = World::new();
    let project = busybox(
        &world,
        "app",
        json!({
            "runArgs": ["--pid=host", "--ipc", "host", "--memory=1g", "--log-driver", "none", "--sysctl=vm.swappiness=1"],
            "hostRequirements": { "cpus": 4096, "memory": "900tb", "storage": "900tb", "gpu": true },
            "securityOpt": ["apparmor=strict"],
            "secrets": { "SHOP_KEY": { "description": "From the dashboard" } },
            "forwardPorts": ["db:5432"],
            "appPort": "53:53/udp",
        }),
    );
    let said = project.lbox(["up"]).ok().stderr;
    for name in [
        "--pid=host",
        "--ipc=host",
        "limits on memory",
        "--log-driver",
        "vm.swappiness",
        "4096 CPUs",
        "of memory",
        "of free storage",
        "GPU",
        "apparmor=strict",
        "SHOP_KEY",
        "From the dashboard",
        "db:5432",
        "port 53",
    ] {
        assert!(said.contains(name), "{name} is not named in:\n{said}");
    }
    for kind in ["pid", "ipc"] {
        let link = format!("/proc/self/ns/{kind}");
        let on_host = project.command("readlink").arg(&link).ok().stdout;
        assert_ne!(project.sh(&format!("readlink {link}")).ok().stdout, on_host);
    }
}

#[test]
fn a_compose_project_without_its_file_starts_with_an_image() {
    let world = World::new();
    let compose = json!({ "dockerComposeFile": "compose.yml", "service": "app", "workspaceFolder": "/code" });
    let project = world.project("composed", compose);
    project.lbox(["up"]).fails().says("compose.yml");
    project.lbox(["up", "--image", BUSYBOX]).ok().says("Compose");
    project.sh("test -d .devcontainer").ok();
}
