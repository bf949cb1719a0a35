//! What root in a box cannot do, in an ordinary box and in a privileged one.
//!
//! The remote user is root here, so the box's root is the host user and file modes protect nothing.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use serde_json::Value;

use crate::rig::*;

/// Runs its arguments with a session keyring of their own that holds a key, and with a ninth descriptor.
pub const WITH_A_KEY_AND_A_DESCRIPTOR: &str = "
import ctypes, os, sys
call = ctypes.CDLL(None).syscall
add_key, keyctl = {'x86_64': (248, 250), 'aarch64': (217, 219)}[os.uname().machine]
assert call(keyctl, 1, None) > 0
# Only a process that has this keyring may see the key.
assert call(keyctl, 5, call(add_key, b'user', b'canary-key', b'x', 1, -3), 0x3f000000) == 0
os.dup2(os.open('canary-descriptor', os.O_CREAT), 9)
os.execvp(sys.argv[1], sys.argv[1:])";

/// Runs `check` in a box of each kind, and tells it whether that one is privileged.
fn in_both_boxes(world: &World, mut configuration: Value, check: impl Fn(&Project, bool)) {
    for (name, privileged) in [("ordinary", false), ("privileged", true)] {
        eprintln!("in the {name} box");
        configuration["privileged"] = privileged.into();
        let project = world.project(name, &configuration);
        project.lbox(["up", "--trust"]).ok();
        check(&project, privileged);
    }
}

fn on_host(project: &Project, script: &str) -> Run {
    project.command("sh").args(["-c", script])
}

fn python(project: &Project, script: &str) -> Run {
    project.lbox(["exec", "python3", "-c", script])
}

#[test]
fn p1_host_files_processes_and_other_boxes_are_out_of_sight() {
    let world = World::new();
    let canary = world.user.home.join("canary-file");
    world.user.write(&canary, "host");
    world.user.write("/tmp/canary-tmp".as_ref(), "host");
    let _process = world.command("sleep").arg("7001").spawn();
    let other = world.project("other", json!({ "image": BUSYBOX }));
    other.lbox(["up"]).ok();
    other.sh("touch /canary-box; sleep 7002 &").ok();

    let files =
        "find \"$@\" \\( -path /proc -o -path /sys \\) -prune -o \\( -name 'canary-*' -o -type s \\) -print";
    let seen = world.command("sh").args(["-c", files, "-", ".", "/tmp"]).output();
    seen.prints("canary-file").prints("canary-tmp").prints("canary-box").prints("control.sock");
    let processes = "cat /proc/[0-9]*/cmdline | tr '\\0' ' '";
    other.sh(processes).ok().prints("sleep 7002");

    in_both_boxes(&world, json!({ "image": BUSYBOX }), |project, _| {
        // Whatever can be unmounted must uncover nothing.
        project
            .sh("for place in /dev/shm /dev/mqueue /.lbox/* /etc/hosts $PWD; do umount -l $place; done")
            .output();
        assert_eq!(
            project.sh(files).args(["-", "/", "/../..", "../.."]).output().stdout.matches("canary").count(),
            0
        );
        let sockets = project.sh(files).args(["-", "/"]).ok().stdout;
        assert!(sockets.lines().all(|socket| socket.starts_with("/.lbox/sockets/")), "{sockets}");
        let listed = project.sh(processes).ok().stdout;
        assert!(!listed.contains("sleep 700") && !listed.contains("supervisor"), "{listed}");

        project.command("ln").arg("-s").arg(&canary).arg("link").ok();
        on_host(project, "cat link").ok();
        for path in ["link", "../canary-file", &format!("/proc/1/root{}", canary.display())] {
            project.sh("cat \"$0\"").arg(path).fails();
            project.sh("echo box > \"$0\"").arg(path).output();
            project.sh("rm -f ../canary-file").ok();
        }
        assert_eq!(std::fs::read_to_string(&canary).unwrap(), "host");

        for kind in ["cgroup", "ipc", "mnt", "net", "pid", "user", "uts"] {
            let script = format!("readlink /proc/self/ns/{kind}");
            let inside = project.sh(&script).ok().stdout;
            assert_ne!(inside, on_host(project, &script).ok().stdout);
            assert_ne!(inside, other.sh(&script).ok().stdout);
        }
    });
}

#[test]
fn p1_the_hosts_sockets_are_out_of_reach() {
    let world = World::new();
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name("canary").unwrap()).unwrap();
    world.user.create_folder("/run/dbus".as_ref());
    let _bus = UnixListener::bind("/run/dbus/system_bus_socket").unwrap();
    Run::new("chmod").args(["666", "/run/dbus/system_bus_socket"]).ok();
    let script = r"
import socket
print([socket.socket(socket.AF_UNIX).connect_ex(name) == 0 for name in ('\0canary', '/run/dbus/system_bus_socket')])";
    assert_eq!(world.command("python3").args(["-c", script]).ok().stdout, "[True, True]\n");
    in_both_boxes(&world, json!({ "image": DEBIAN }), |project, _| {
        assert_eq!(python(project, script).ok().stdout, "[False, False]\n");
    });
}

#[test]
fn p3_an_images_symlinks_cause_no_read_write_or_mount_on_the_host() {
    let world = World::new();
    let outside = world.user.home.join("outside");
    world.user.write(&outside.join("passwd"), "root:x:0:0::/:/bin/sh\ncanary:x:1000:1000::/:/bin/sh\n");
    let look = || Run::new("find").arg(&outside).args(["-printf", "%P %s %U %m %C@\n"]).ok().stdout;
    let before = look();
    let (folder, file) = (outside.to_str().unwrap(), &*format!("{}/passwd", outside.display()));
    let climbing = &*format!("../../../../..{folder}");
    let links = [
        &[("proc", folder), ("sys", climbing), ("dev", folder), (".lbox", folder), ("workspaces", climbing)]
            [..],
        &[
            ("dev/null", file),
            ("etc/passwd", file),
            ("etc/hosts", file),
            ("etc/resolv.conf", file),
            ("data", folder),
        ],
        &[("etc", folder), ("workspaces", folder), ("data", climbing), ("root", folder)],
    ];
    for links in links {
        let layer = links.iter().fold(Layer::new(), |layer, (name, target)| layer.symlink(name, target));
        let image = world.image(BUSYBOX).layer(layer).push(&format!("links-{}", links[0].0.len())).reference;
        let configuration = json!({ "image": image, "mounts": ["type=volume,target=/data/volume"] });
        in_both_boxes(&world, configuration, |project, _| {
            project.sh("echo box > /dev/null && echo box >> /etc/hosts && touch made /data/volume/made").ok();
            project.sh("[ -c /dev/null ] && [ -e /proc/1 ] && ! grep -rs canary /etc/ /data/").ok();
            project.lbox(["exec", "-u", "canary", "true"]).fails().says("no user");
            assert!(project.has("made"));
            assert_eq!(look(), before);
            project.lbox(["rm", "--force"]).ok();
            std::fs::remove_file(project.path.join("made")).unwrap();
        });
    }
    assert_eq!(look(), before);
    world.command("touch").arg(file).ok();
    assert_ne!(look(), before, "the user, and so lbox, could have changed it");
}

#[test]
fn p3_the_hosts_kernel_settings_are_not_writable() {
    let world = World::new();
    // It only asks: a test must not change the machine's settings, even when it fails.
    let script = "
import os
names = 'sys/kernel/core_pattern', 'sys/kernel/panic', 'sys/vm/swappiness', 'sys/fs/file-max', 'sys/net/ipv4/ip_forward'
print(*[name for name in names if os.access('/proc/' + name, os.W_OK)])";
    in_both_boxes(&world, json!({ "image": DEBIAN }), |project, privileged| {
        // The control is the one setting that belongs to the box's own network.
        assert_eq!(
            python(project, script).ok().stdout,
            if privileged { "sys/net/ipv4/ip_forward\n" } else { "\n" }
        );
    });
    let by_root = world.root_project("app", json!({ "image": DEBIAN, "privileged": true }));
    by_root.lbox(["up"]).ok();
    assert_eq!(python(&by_root, script).ok().stdout, "sys/net/ipv4/ip_forward\n");
}

#[test]
fn p4_no_descriptor_variable_group_or_keyring_is_inherited() {
    let world = World::new();
    let look =
        "ls -l /proc/self/fd/; env; cat /proc/1/environ /proc/keys; grep Groups /proc/self/status; true";
    in_both_boxes(&world, json!({ "image": BUSYBOX }), |project, _| {
        project.lbox(["stop"]).ok();
        let with_canaries = |words: &[&str]| {
            let caller = project.command("python3").args(["-c", WITH_A_KEY_AND_A_DESCRIPTOR]);
            caller.args(words).env("SECRET", "canary-variable").ok()
        };
        let outside =
            with_canaries(&["sh", "-c", look]).prints("canary-descriptor").prints("canary-variable");
        outside.prints("canary-key").prints(&world.user.extra_gid.to_string());
        let inside = with_canaries(&["lbox", "exec", "sh", "-c", look]).prints("Groups:\t0 \n");
        assert!(!inside.stdout.contains("canary"), "{inside}");

        assert_eq!(project.lbox(["exec", "ls", "/proc/self/fd"]).ok().stdout, "0\n1\n2\n3\n");
        let init = world.processes_with("internal init").remove(0).pid;
        let held = Run::new("ls").args(["-l", &format!("/proc/{init}/fd/")]).ok().stdout;
        let is_harmless =
            |line: &str| ["socket:[", "pipe:[", "/dev/null"].iter().any(|kind| line.contains(kind));
        assert!(held.lines().skip(1).all(is_harmless), "{held}");
    });
}

#[test]
fn p4_a_box_cannot_type_into_the_hosts_terminal() {
    let world = World::new();
    let typist = r"
import fcntl, os, termios
for open_terminal in lambda: 1, lambda: 2, lambda: os.open('/dev/tty', os.O_RDWR):
    try: [fcntl.ioctl(open_terminal(), termios.TIOCSTI, bytes([key])) for key in b'box\n']
    except OSError: pass";
    let first_line_after = |shell: Run, command: &str| {
        let script = format!("{command} -c \"$0\" </dev/null; echo ready; read line; echo \"read <$line>\"");
        let mut terminal = shell.args(["-c", &script, typist]).terminal();
        terminal.expect("ready");
        terminal.send("user\r").wait();
        terminal.text().split(['<', '>']).nth(1).unwrap().to_owned()
    };
    // Newer kernels keep this call for root.
    assert_eq!(first_line_after(world.command("sh").by_root(), "python3"), "box");
    in_both_boxes(&world, json!({ "image": DEBIAN }), |project, _| {
        assert_eq!(first_line_after(project.command("sh"), "lbox exec python3"), "user");
    });
}

#[test]
fn p4_the_filter_and_the_capabilities_hold_and_debuggers_work() {
    let world = World::new();
    let script = r"
import ctypes, errno, os, socket
libc = ctypes.CDLL(None, use_errno=True)
if os.fork(): os.wait(); exit()  # As under a debugger, the parent is the tracer.
keyctl = {'x86_64': 250, 'aarch64': 219}[os.uname().machine]
for name, call in dict(
    keyctl=lambda: libc.syscall(keyctl, 0, -2, 1),
    io_uring=lambda: libc.syscall(425, 1, ctypes.create_string_buffer(120)),
    vsock=lambda: libc.socket(socket.AF_VSOCK, socket.SOCK_STREAM, 0),
    personality=lambda: libc.personality(0x40000),
    ptrace=lambda: libc.ptrace(0, 0, 0, 0),
    unshare=lambda: libc.unshare(0x10020000),
).items():
    print(name, 'ok' if call() >= 0 else errno.errorcode[ctypes.get_errno()], end=', ')";
    let allowed = "personality ok, ptrace ok, unshare ok, ";
    let outside = world.command("python3").args(["-c", script]).ok().stdout;
    assert_eq!(outside, format!("keyctl ok, io_uring ok, vsock ok, {allowed}"));
    in_both_boxes(&world, json!({ "image": DEBIAN }), |project, privileged| {
        for user in ["root", "vscode"] {
            let inside = project.lbox(["exec", "-u", user, "python3", "-c", script]).ok().stdout;
            assert_eq!(inside, format!("keyctl ENOSYS, io_uring ENOSYS, vsock EAFNOSUPPORT, {allowed}"));
        }
        let status = project.sh("cat /proc/self/status").ok().prints("Seccomp:\t2").prints("NoNewPrivs:\t0");
        assert_eq!(status.stdout.contains("CapEff:\t00000000800405fb"), !privileged, "{status}");
        assert_eq!(project.sh("mount -t tmpfs none /mnt").output().code == 0, privileged);
        project.sh("mknod /tmp/zero c 1 5").fails().says("not permitted");
        project
            .lbox(["exec", "-u", "vscode", "cat", "/proc/self/status"])
            .ok()
            .prints("CapEff:\t0000000000000000");
    });
}

#[test]
fn p4_read_only_mounts_and_lboxs_own_files_stay_read_only() {
    let world = World::new();
    let shared = world.folder("shared");
    shared.write("file", "host");
    // The user owns the binary, as after `cargo install`.
    std::os::unix::fs::chown(world.binary(), Some(world.user.uid), Some(world.user.gid)).unwrap();
    let mount = format!("type=bind,source={},target=/opt/shared,readonly", shared.path.display());
    let lift = r#"folder=$(dirname "$0"); mkdir -p /again
        for place in "$0" "$folder"; do mount -o remount,bind,rw "$place"; done
        mount -o bind "$folder" /again && mount -o remount,bind,rw /again
        chmod 700 "$0" || chmod 700 "/again/$(basename "$0")" || touch "$folder/new" /again/"$(basename "$0")"/new"#;
    in_both_boxes(&world, json!({ "image": BUSYBOX, "mounts": [mount] }), |project, privileged| {
        for path in ["/opt/shared/file", "/.lbox/lbox", "/.lbox/tools"] {
            project.sh(lift).arg(path).fails().says("Read-only file system");
            let nested = project.lbox(["exec", "unshare", "-Urm", "sh", "-c", lift, path]);
            nested.fails().says("Read-only file system");
        }
        project.sh("chmod 700 /proc/1/exe").fails();
        project.sh("umount -l /opt/shared || umount -l /.lbox/lbox || umount -l /.lbox").fails();
        assert_eq!(project.sh("cat /opt/shared/file").ok().stdout, "host");

        // The control: the same steps lift a mount that the box made itself.
        let own = format!(
            "mkdir /own; touch /own/file; mount -o bind /own /own; mount -o remount,bind,ro /own; {lift}"
        );
        let wrapper: &[&str] = if privileged { &[] } else { &["unshare", "-Urm"] };
        project.lbox(["exec"]).args(wrapper).args(["sh", "-c", &own, "/own/file"]).ok();
    });
    let modes = Run::new("stat").args(["-c", "%a"]).arg(world.binary()).arg(shared.path.join("file"));
    assert_eq!(modes.ok().stdout, "755\n644\n");
}
