//! Windows, sound and devices in a box: real servers on the host, and their real clients in the host image.

use std::path::PathBuf;

use nix::sys::signal::Signal;

use crate::rig::{Project, Run, Running, World, json, wait_until};

/// The user's login session.
struct Session<'a> {
    world: &'a World,
    folder: PathBuf,
}

impl<'a> Session<'a> {
    fn log_in(world: &'a World) -> Self {
        let folder = PathBuf::from(format!("/run/user/{}", world.user.uid));
        world.user.create_folder(&folder);
        Run::new("chmod").arg("700").arg(&folder).ok();
        Self { world, folder }
    }

    fn start(&self, command: &str, socket: &str) -> Running {
        let server = self.world.command("sh").args(["-c", &format!("exec {command}")]);
        let server = server.env("XDG_RUNTIME_DIR", &self.folder).spawn();
        wait_until(socket, || std::os::unix::net::UnixStream::connect(self.folder.join(socket)).is_ok());
        server
    }

    /// Its one screen is `width` wide, by which a client can tell it from another.
    fn weston(&self, display: &str, width: u32) -> Running {
        let options = "--no-config --backend=headless-backend.so --use-pixman";
        self.start(&format!("weston {options} --socket={display} --width={width}"), display)
    }

    fn run(&self, command: Run, display: &str) -> Run {
        command.env("XDG_RUNTIME_DIR", &self.folder).env("WAYLAND_DISPLAY", display)
    }

    fn log_out(self, compositor: Running) {
        compositor.signal(Signal::SIGTERM);
        compositor.wait();
        std::fs::remove_dir_all(self.folder).unwrap();
    }
}

fn up(project: &Project<'_>, flags: &[&str]) -> Run {
    project.lbox(["up", "--image", "host"]).args(flags)
}

#[test]
fn a_granted_box_draws_on_whichever_compositor_runs_until_that_is_revoked() {
    let world = World::new();
    let session = Session::log_in(&world);
    let weston = session.weston("wayland-3", 777);
    // As projects write it by hand.
    let mount =
        "type=bind,source=${localEnv:XDG_RUNTIME_DIR}/${localEnv:WAYLAND_DISPLAY},target=/tmp/display";
    let project = world.project("app", json!({ "image": "unused", "mounts": [mount] }));

    session.run(up(&project, &[]), "wayland-3").fails().says("open windows on your Wayland desktop");
    session.run(up(&project, &["--without-grants"]), "wayland-3").ok();
    project.sh("test -e /tmp/display -o -e /.lbox/sockets/wayland-0").fails();
    assert!(!project.sh("wayland-info").output().stdout.contains("wl_compositor"));
    project.lbox(["stop"]).ok();

    session.run(up(&project, &["--trust"]), "wayland-3").ok();
    project.sh("test -O $XDG_RUNTIME_DIR && wayland-info").ok().prints("width: 777 px");
    project.root_sh("WAYLAND_DISPLAY=/tmp/display wayland-info").ok().prints("width: 777 px");
    project.lbox(["logs"]).ok().prints("no security contexts");
    // A buffer comes back only once the compositor has read it, through a descriptor from the box.
    let window = project.sh("WAYLAND_DEBUG=1 weston-simple-shm 2>&1").spawn();
    window.expect(".release()");
    session.log_out(weston);
    window.wait();
    wait_until("the relays' end", || world.processes_with("internal relay").is_empty());
    project.lbox(["stop"]).ok();

    // From SSH, with nobody logged in.
    let started = up(&project, &[]).env("XDG_RUNTIME_DIR", format!("/run/user/{}", world.user.uid));
    started.ok().says("no Wayland compositor is running");
    assert!(!project.sh("wayland-info").output().stdout.contains("wl_compositor"));
    let session = Session::log_in(&world);
    let _weston = session.weston("wayland-4", 888);
    session.run(project.sh("wayland-info"), "wayland-4").ok().prints("width: 888 px");

    project.lbox(["trust", "revoke", "--all"]).ok();
    assert!(!project.sh("wayland-info").output().stdout.contains("wl_compositor"));
    project.lbox(["logs"]).ok().prints("it was revoked");

    project.lbox(["run", "--desktop", "wayland", "--", "wayland-info"]).ok().prints("width: 888 px");
    world.settings("desktop = ['wayland']");
    project.lbox(["run", "--", "test", "-e", "/.lbox/sockets/wayland-0"]).fails();
}

#[test]
fn each_sound_server_is_a_grant_of_its_own() {
    let world = World::new();
    let session = Session::log_in(&world);
    let _pipewire = session.start("pipewire", "pipewire-0");
    let _pulse = session.start("pipewire-pulse", "pulse/native");
    let asks = json!({ "lbox": { "desktop": ["pipewire", "pulseaudio"] } });
    let project = world.project("app", json!({ "image": "unused", "customizations": asks }));
    let reach =
        || ["pw-cli info 0", "pactl info"].map(|it| project.sh(it).output().stdout.contains("PipeWire"));

    up(&project, &[]).fails().says("use PipeWire").says("DANGER").says("use PulseAudio");
    up(&project, &["--without-grants"]).ok();
    assert_eq!(reach(), [false, false]);
    project.lbox(["stop"]).ok();

    world.settings("desktop = ['pipewire']");
    up(&project, &["--without-grants"]).ok();
    assert_eq!(reach(), [true, false]);
    project.lbox(["stop"]).ok();
    up(&project, &["--trust"]).ok();
    assert_eq!(reach(), [true, true]);
}

/// Gives the world a `/dev` of its own. Every node that is added to it is another `/dev/zero`.
const OWN_DEV: &str = r#"
    mkdir /run/dev && mount -t tmpfs -o mode=755 tmpfs /run/dev && cd /run/dev
    cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/fuse /dev/fd .
    mkdir pts shm dri serial input && mount --bind /dev/pts pts
    for node in dri/renderD128 dri/card0 by-acl by-group closed input/event0; do mknod -m 660 $node c 1 5; done
    chmod 666 dri/* input/* && setfacl -m u:tester:rw by-acl && chgrp extra by-group
    ln -s ../by-acl serial/board
    mount --rbind /run/dev /dev
"#;

#[test]
fn devices_are_there_only_if_granted_and_some_never() {
    let world = World::new();
    Run::new("sh").args(["-ec", OWN_DEV]).ok();
    let configure = |devices: &[&str]| {
        let arguments: Vec<_> = devices.iter().map(|device| format!("--device={device}")).collect();
        json!({ "image": "unused", "runArgs": arguments, "hostRequirements": { "gpu": "optional" } })
    };
    let devices = ["/dev/serial/board:/dev/board", "/dev/closed", "/dev/unplugged", "/dev/input/event0"];
    let project = world.project("app", configure(&devices));
    let usable = || {
        let all = "dri/renderD128 dri/card0 board by-group closed input/event0";
        let try_each = "[ -c $it ] && head -c1 $it >/dev/null && echo >$it && echo $it";
        project.sh(&format!("cd /dev; echo $(for it in {all}; do {try_each}; done)")).ok().stdout
    };
    let groups = || project.sh("grep Groups /proc/self/status").ok().stdout;

    let asked = up(&project, &[]).fails().says("/dev/serial/board").says("GPUs").stderr;
    assert!(!asked.contains("event0"), "{asked}");
    up(&project, &["--without-grants"]).ok();
    assert_eq!(usable(), "\n");
    project.lbox(["stop"]).ok();

    let started = up(&project, &["--trust"]).ok().says("/dev/input/event0 is never given");
    started.says("no such device").says("setfacl -m u:tester:rw /dev/closed");
    assert_eq!(usable(), "dri/renderD128 board\n");
    assert!(!groups().contains("65534"), "{}", groups());

    project.configure(configure(&["/dev/by-group"]));
    project.lbox(["rebuild", "--trust"]).ok().says("keep your groups");
    assert_eq!(usable(), "dri/renderD128 by-group\n");
    assert!(groups().contains("65534"), "{}", groups());

    project.lbox(["trust", "revoke", "--all"]).ok();
    project.lbox(["stop"]).ok();
    world.settings("devices = ['/dev/serial/board:/dev/board']");
    up(&project, &["--without-grants"]).ok();
    assert_eq!(usable(), "board\n");
    project.lbox(["run", "--device", "gpu", "--", "ls", "/dev/dri"]).ok().prints("renderD128");
}
