//! The editor server's life: reuse, restarts, extensions, and the end of its box.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::door::Door;
use super::{OPEN, project, url_from, use_editor};
use crate::rig::*;

const SERVER: &str = "--socket-path";

#[test]
fn open_reuses_a_live_server_replaces_a_dead_one_and_keeps_the_origin() {
    let world = World::new();
    let project = project(&world, BUSYBOX, "dev");
    use_editor(&world, "openvscode-server");

    let url = url_from(project.lbox(OPEN));
    let door = Door::enter(&url);
    let servers = world.processes_with(SERVER);
    assert_eq!(servers.len(), 1, "{servers:?}");
    assert_eq!(servers[0].uid, world.user.uid);
    assert_eq!(url_from(project.lbox(OPEN)), url);
    assert_eq!(world.processes_with(SERVER), servers);

    servers[0].signal(Signal::SIGKILL);
    wait_until("the door to miss the editor", || door.status(&[&door.cookie]) == 502);
    assert_eq!(url_from(project.lbox(OPEN)), url);
    assert_eq!(door.status(&[&door.cookie]), 200);

    project.lbox(["stop"]).ok();
    let next = url_from(project.lbox(OPEN));
    assert_eq!(next.split_once('?').unwrap().0, url.split_once('?').unwrap().0);
    // Whoever had the port meanwhile may have been sent the old cookie.
    assert!((400..500).contains(&door.status(&[&door.cookie])));
    let door = Door::enter(&next);
    assert_eq!(door.status(&[&door.cookie]), 200);
}

#[test]
fn an_extension_is_installed_even_though_others_fail() {
    for editor in ["code-server", "openvscode-server"] {
        let world = World::new();
        let project = project(&world, DEBIAN, "vscode");
        project.write("broken.vsix", "no archive");
        let path = cached(editor);
        world.settings(&format!(
            "extensions = ['tests.unreachable', 'broken.vsix', 'Hello.vsix']\neditor.path = {path:?}\n"
        ));
        project.lbox(["up"]).ok();
        project.lbox(["exec", "--", "python3", "-c", include_str!("make_vsix.py")]).ok();

        let door = Door::enter(&url_from(project.lbox(OPEN)));
        assert_eq!(door.status(&[&door.cookie]), 200);
        let logs = wait_for("the installer to end", || {
            Some(project.lbox(["logs"]).ok().stdout)
                .filter(|logs| logs.contains("installer of extensions ended"))
        });
        let failed =
            logs.lines().filter_map(|line| Some(line.split_once("cannot install the extension ")?.1));
        assert_eq!(failed.collect::<Vec<_>>(), ["tests.unreachable", "broken.vsix"]);
        project.sh("cat /.lbox/editor/extensions/extensions.json").ok().prints("tests.hello");
    }
}

/// A box with an editor, to which one WebSocket is open.
fn with_window<'a>(world: &'a World, name: &str, action: Option<&str>) -> (Project<'a>, Door, TcpStream) {
    let mut configuration = json!({ "image": BUSYBOX, "remoteUser": "dev" });
    if let Some(action) = action {
        configuration["shutdownAction"] = action.into();
    }
    open_window(world.project(name, configuration), name)
}

fn open_window<'a>(project: Project<'a>, name: &str) -> (Project<'a>, Door, TcpStream) {
    let door = Door::enter(&url_from(project.lbox(OPEN)));
    let Door { host, port, cookie } = &door;
    let mut socket = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    let request = format!(
        "GET /?reconnectionToken={name} HTTP/1.1\r\nHost: {host}:{port}\r\n{cookie}\r\nConnection: Upgrade\r\n\
         Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    );
    socket.write_all(request.as_bytes()).unwrap();
    let status = BufReader::new(&socket).lines().next().unwrap().unwrap();
    assert!(status.contains(" 101 "), "{status}");
    (project, door, socket)
}

#[test]
fn a_box_stops_after_its_last_window_unless_it_is_in_use_or_told_not_to() {
    let world = World::new();
    use_editor(&world, "openvscode-server");
    let (_watched, watched_door, _window) = with_window(&world, "watched", None);
    let (_kept, kept_door, _) = with_window(&world, "kept", Some("none"));
    let (busy, busy_door, _) = with_window(&world, "busy", None);
    let command = busy.sh("echo started; cat").spawn();
    command.expect("started");
    let (left, left_door, _) = with_window(&world, "left", None);
    let configuration = json!({
        "dockerComposeFile": "compose.yml", "service": "app", "remoteUser": "dev", "shutdownAction": "stopCompose",
    });
    let composed = world.project("composed", configuration);
    let service =
        |seconds| json!({ "image": BUSYBOX, "command": ["sleep", seconds], "stop_grace_period": "0s" });
    let services = json!({ "services": { "app": service("1000"), "db": service("4321") } });
    composed.write(".devcontainer/compose.yml", services.to_string());
    let (_composed, _, window) = open_window(composed, "composed");
    assert!(!world.processes_with("sleep 4321").is_empty());
    drop(window);

    // Asking lbox would count as using the box.
    wait_until("the box to stop", || TcpStream::connect(format!("127.0.0.1:{}", left_door.port)).is_err());
    // Each box checks every three seconds, so by now the others have had their turn.
    std::thread::sleep(Duration::from_secs(4));
    for door in [watched_door, kept_door, busy_door] {
        assert_eq!(door.status(&[&door.cookie]), 200);
    }
    assert_eq!(command.wait().code, 0);
    wait_until("the services to stop", || world.processes_with("sleep 4321").is_empty());
    left.lbox(["logs"]).ok().prints("its editor was closed");
}
