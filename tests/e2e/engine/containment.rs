//! What a nested container cannot do, with every privilege that the engine can give it.
//!
//! The remote user is root here, so a container's root is the host user and file modes protect nothing.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::chown;
use std::os::unix::net::{SocketAddr, UnixListener};

use serde_json::Value;

use super::sources::PODMAN_IMAGE;
use super::{NESTED, Podman};
use crate::rig::*;

const FIND_CANARIES: &str = "find \"$@\" \\( -name proc -o -name sys -o -name usr \\) -prune \
    -o \\( -name '*canary-*' -o -name control.sock \\) -print";

fn running<'a>(world: &'a World, name: &str, mut configuration: Value) -> Project<'a> {
    configuration["image"] = BUSYBOX.into();
    let project = world.project(name, configuration);
    project.lbox(["up", "--trust"]).ok();
    project
}

/// A script in a privileged container that has the box's network, and the engine's root at `/host`.
fn nested(project: &Project, script: &str) -> Run {
    let words = "exec -- docker run --rm --privileged --network=host -v /:/host";
    project.lbox(words.split(' ')).args([NESTED, "sh", "-c", script])
}

with_both!(p1_the_host_and_other_boxes_are_out_of_sight, p7_read_only_mounts_and_programs_cannot_be_altered);

fn p1_the_host_and_other_boxes_are_out_of_sight(podman: Podman) {
    let world = podman.world();
    let home = &world.user.home;
    let places = [
        home.join("canary-file"),
        home.join(".local/share/containers/storage/canary-image"),
        home.join(".config/containers/canary-auth.json"),
        "/tmp/canary-tmp".into(),
        "/run/containers/canary-container".into(),
        "/etc/containers/canary-settings".into(),
    ];
    places.iter().for_each(|place| world.user.write(place, "host"));
    let _process = world.command("sleep").arg("7001").spawn();
    let _socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name("canary-socket").unwrap()).unwrap();
    let other = running(&world, "other", json!({}));
    other.sh("touch /canary-box; sleep 7002 &").ok();
    let project = running(&world, "app", json!({}));
    project.write("canary-own", "shared");

    let on_host = |script: &str| world.command("sh").args(["-c", script]);
    let seen = on_host(FIND_CANARIES).args(["-", ".", "/tmp", "/run/containers", "/etc/containers"]).output();
    places
        .iter()
        .for_each(|place| assert!(seen.stdout.contains(place.file_name().unwrap().to_str().unwrap())));
    seen.prints("canary-box").prints("control.sock");
    // Whatever can be unmounted must uncover nothing.
    let uncover =
        "for place in /host/tmp /host/run /host/root /host/var/* /host/.lbox/*; do umount -l $place; done";
    for first in ["true", uncover] {
        let search = nested(&project, &format!("{first}; {FIND_CANARIES}"));
        let found = search.args(["-", "/host/", "/host/proc/1/root/", "/host/proc/1/root/../.."]).output();
        let found = found.prints("/host/workspaces/app/canary-own").stdout;
        assert!(found.lines().all(|path| path.ends_with("/canary-own")), "{found}");
    }

    let look = "cat /proc/net/unix $0/[0-9]*/cmdline | tr '\\0' ' '";
    on_host(look)
        .arg("/proc")
        .ok()
        .prints("@canary-socket")
        .prints("sleep 7001")
        .prints("sleep 7002")
        .prints("supervisor");
    let listed = nested(&project, look).arg("/host/proc").ok().prints("internal engine").stdout;
    assert!(
        ["canary", "sleep 700", "supervisor", "steward"].iter().all(|word| !listed.contains(word)),
        "{listed}"
    );

    project.sh("docker images").ok().prints("busybox");
    assert_eq!(other.sh("docker images --quiet").ok().stdout, "");
}

#[test]
fn p1_the_hosts_registry_credentials_are_not_used() {
    let world = Podman::Debian.world();
    let challenge = "HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"x\"\r\nContent-Length: 0\r\n\
        Connection: close\r\n\r\n";
    let heads = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
    let record = heads.clone();
    // Podman tries TLS first, which must be answered too.
    let _registry = Server::tcp(("127.0.0.1", 5001), move |mut stream| {
        let mut head = [0; 4096];
        let length = std::io::Read::read(&mut stream, &mut head)?;
        record.lock().unwrap().push_str(&String::from_utf8_lossy(&head[..length]));
        std::io::Write::write_all(&mut stream, challenge.as_bytes())
    });
    let login = json!({ "auths": { "registry.test:5001": { "auth": "bWU6c2VjcmV0" } } }).to_string();
    for file in [".docker/config.json", ".config/containers/auth.json"] {
        world.user.write(&world.user.home.join(file), &login);
    }
    let project = running(&world, "app", json!({}));
    let sends_login = || {
        project.sh("podman pull --tls-verify=false registry.test:5001/private").fails();
        let heads = heads.lock().unwrap();
        assert!(heads.contains("/v2/private/manifests"), "{heads}");
        heads.contains("bWU6c2VjcmV0")
    };
    assert!(!sends_login());
    project.sh("mkdir -p ~/.docker; cat > ~/.docker/config.json").stdin(login).ok();
    assert!(sends_login(), "a login made in the box is used");
}

/// A copy that the user owns, as in `~/.local`, with something else beside it.
fn own_prefix(world: &World) -> String {
    let prefix = world.user.home.join("prefix");
    world.command("cp").arg("--recursive").arg(cached("podman")).arg(&prefix).ok();
    for name in ["canary-top", "share/canary-data", "etc/canary-settings"] {
        world.user.write(&prefix.join(name), "host");
    }
    Podman::Debian.settings() + &format!("engine.path = {}\n", json!(prefix))
}

/// Tries to change `$0` in every way that a read-only mount might be lifted.
const LIFT: &str = r#"folder=$(dirname "$0"); name=$(basename "$0"); mkdir -p /again /parent
    for place in "$0" "$folder" "$folder/.."; do mount -o remount,bind,rw "$place"; done
    mount -o bind "$folder" /again && mount -o remount,bind,rw /again
    mount -o bind "$folder/.." /parent && mount -o remount,bind,rw /parent
    umount -l "$0"; umount -l "$folder"
    for path in "$0" "/again/$name" "/parent/$(basename "$folder")/$name"; do chmod 700 "$path" && exit; done"#;

fn p7_read_only_mounts_and_programs_cannot_be_altered(podman: Podman) {
    let world = podman.world();
    let mut targets =
        vec!["/host/workspaces/app/outer/locked/file", "/host/opt/shared/file", "/host/.lbox/lbox"];
    if podman == Podman::Conda {
        world.settings(&own_prefix(&world));
        targets.push("/host/.lbox/prefix/bin/conmon");
    }
    // The user owns the binary, as after `cargo install`.
    chown(world.binary(), Some(world.user.uid), Some(world.user.gid)).unwrap();
    let (shared, project) = (world.folder("shared"), world.folder("app"));
    shared.write("file", "host");
    project.write("outer/locked/file", "host");
    let mounts =
        [(&shared.path, "/opt/shared"), (&project.path.join("outer/locked"), "/workspaces/app/outer/locked")]
            .map(|(source, target)| {
                format!("type=bind,source={},target={target},readonly", source.display())
            });
    let project = running(&world, "app", json!({ "mounts": mounts }));

    for target in targets {
        nested(&project, LIFT).arg(target).fails().says("Read-only file system");
    }
    nested(&project, "chmod 700 /host/proc/1/exe").fails().says("Read-only file system");
    let found = nested(&project, FIND_CANARIES).args(["-", "/host/"]).output();
    assert_eq!(found.stdout, "", "of a prefix, only programs and libraries show");

    // The clients are mounted in the dev container, and the engine will not pass them on.
    let alter_client = format!(
        "docker run --rm --privileged -v /.lbox/tools:/tools {NESTED} chmod 700 /tools/docker/docker"
    );
    project.sh(&format!("test -e /.lbox/tools/docker/docker && ! {alter_client}")).ok();

    let rename = "cd /host/workspaces/app && mv outer moved";
    nested(&project, rename).fails().says("busy");
    project.sh("mv outer moved").fails().says("busy");
    project.sh("mkdir outer/free && mv outer/free outer/renamed").ok();
    assert_eq!(project.read("outer/locked/file"), "host");
    let modes = Run::new("stat").args(["-c", "%a"]).arg(world.binary());
    let modes = modes.arg(shared.path.join("file")).arg(project.path.join("outer/locked/file"));
    assert_eq!(modes.ok().stdout, "755\n644\n644\n");

    // The control: the same steps lift a mount that the container made itself.
    let own = format!(
        "mkdir /own; touch /own/file; mount -o bind /own /own; mount -o remount,bind,ro /own; {LIFT}"
    );
    nested(&project, &own).arg("/own/file").ok();
}

#[test]
fn p3_the_hosts_kernel_settings_are_not_writable() {
    let world = Podman::Debian.world();
    // It only opens them: a test must not change the machine's settings, even when it fails.
    let script = "for proc in /proc /host/proc; do
        for name in kernel/core_pattern kernel/panic vm/swappiness fs/file-max net/ipv4/ip_forward; do
            if (: >> $proc/sys/$name); then echo $name; fi
        done; done";
    let by_root = world.root_project("app", json!({ "image": BUSYBOX }));
    by_root.lbox(["up"]).ok();
    for project in [running(&world, "app", json!({})), by_root] {
        // The control is the one setting that belongs to the box's own network.
        assert_eq!(nested(&project, script).ok().stdout, "net/ipv4/ip_forward\n".repeat(2));
    }
}

/// A folder of the user's that no box is given, and a way to notice any change in it.
fn outside(world: &World) -> (String, impl Fn() -> String) {
    let folder = world.user.home.join("outside");
    world.user.write(&folder.join("canary-file"), "host");
    let name = folder.display().to_string();
    (name, move || Run::new("find").arg(&folder).args(["-printf", "%P %s %U %m %C@\n"]).ok().stdout)
}

#[test]
fn p3_an_engine_images_symlinks_cause_no_read_write_or_mount_on_the_host() {
    let world = World::new();
    let (folder, look) = outside(&world);
    let before = look();
    let (climbing, file) = (format!("../../../../../../../../..{folder}"), format!("{folder}/canary-file"));
    let links = [
        ("proc", &folder),
        ("sys", &climbing),
        ("dev", &folder),
        ("run", &climbing),
        (".lbox", &folder),
        ("tmp", &folder),
        ("root", &climbing),
        ("workspaces", &folder),
        ("var/cache", &folder),
        ("var/tmp", &climbing),
        ("var/lib/containers", &folder),
        ("etc/hosts", &file),
        ("etc/containers/policy.json", &file),
    ];
    let layer = links.iter().fold(Layer::new(), |layer, (name, target)| layer.symlink(name, target));
    let image = world.image(PODMAN_IMAGE).layer(layer).push("links").reference;
    world.settings(&format!("{}engine.image = '{image}'", Podman::Debian.settings()));
    let project = running(&world, "app", json!({}));

    let found = nested(&project, &format!("{FIND_CANARIES}; echo searched")).args(["-", "/host/"]).ok();
    assert_eq!(found.stdout, "searched\n");
    project.lbox(["rm", "--force"]).ok();
    assert_eq!(look(), before);
    world.command("touch").arg(file).ok();
    assert_ne!(look(), before, "the user, and so lbox, could have changed it");
}

#[test]
fn p6_swapping_a_shared_folder_for_a_symlink_gains_nothing() {
    let world = Podman::Debian.world();
    let (folder, look) = outside(&world);
    let before = look();
    let climbing = format!("../../../../../../../../..{folder}");
    for (name, tmp, home) in [("host", &*folder, &*climbing), ("root", "/", "/.lbox")] {
        let project = running(&world, name, json!({}));
        project.write("canary-own", "shared");
        let swap = "mv /tmp /old-tmp && mv /root /old-root && ln -s \"$0\" /tmp && ln -s \"$1\" /root";
        project.sh(swap).args([tmp, home]).ok();

        let script = format!("touch /host/tmp/made /host/root/made; {FIND_CANARIES}");
        let found = nested(&project, &script).args(["-", "/host/"]).output().prints("canary-own").stdout;
        assert!(found.lines().all(|path| path.ends_with("/canary-own")), "{found}");
        for target in ["/host/tmp/.lbox/lbox", "/host/root/lbox"] {
            nested(&project, LIFT).arg(target).fails();
        }
    }
    assert_eq!(look(), before);
    assert_eq!(fs::read_to_string(format!("{folder}/canary-file")).unwrap(), "host");
}

#[test]
fn p9_containers_leave_through_the_gateway() {
    let world = Podman::Debian.world();
    world.dns.add("example.org", PUBLIC_ADDRESS);
    let site = world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), "public"));
    let neighbour = world.on_internet(|| Server::http((NEIGHBOUR_ADDRESS, 80), "private"));
    let host = Server::http(("0.0.0.0", 80), "private");
    for address in [HOST_ADDRESS, NEIGHBOUR_ADDRESS] {
        assert_eq!(curl(&format!("http://{address}/"), &[]).body, "private");
    }
    let project = running(&world, "app", json!({}));
    let places = ["example.org", PUBLIC_ADDRESS, HOST_ADDRESS, NEIGHBOUR_ADDRESS, "host.lbox.internal"];
    let fetch = "for place; do wget -qO- http://$place/ || printf refused; echo; done";
    let assert_answers = |expected: &str| {
        let bridged = project.lbox(["exec", "--", "docker", "run", "--rm", NESTED, "sh", "-c", fetch]);
        for container in [bridged, nested(&project, fetch)] {
            assert_eq!(container.arg("-").args(places).ok().stdout, expected);
        }
    };

    assert_answers("public\npublic\nrefused\nrefused\nrefused\n");
    project.lbox(["up", "--net", "none"]).ok();
    assert_answers(&"refused\n".repeat(5));
    assert_eq!([site, neighbour, host].map(|server| server.connections()), [4, 1, 1]);
}
