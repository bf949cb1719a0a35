//! The steps of VS Code's Remote-SSH, with a real editor server and Chromium as its window.

use std::net::TcpStream;

use super::Host;
use crate::rig::*;

const SOCKS_PORT: u16 = 1080;
/// The tour would take the focus from the terminal.
const SKIP_TOUR: &str = r#"payload=[["skipWelcome","true"]]"#;

/// Like the extension's script, it reuses a live server and leaves it running.
const START_SERVER: &str = r#"
log=~/server.log
if ! kill -0 "$(cat ~/server.pid)"; then
    /opt/editor/bin/node /opt/editor/share/openvscode-server/out/server-main.js --host 127.0.0.1 --port 0 \
        --connection-token secret --disable-workspace-trust >$log 2>&1 </dev/null &
    echo $! >~/server.pid
fi
until grep -q 'listening on' $log; do sleep 0.1; done
echo "port==$(sed -n 's/.*listening on //p' $log)==end"
"#;

/// Gives the connection, whose input stays open, and the editor's port in the box.
fn connect(host: &Host) -> (Running, u16) {
    let options = ["-v", "-T", "-D", &SOCKS_PORT.to_string(), "-o", "ConnectTimeout=120"];
    let mut ssh = host.ssh_with(&options).arg("bash").spawn();
    ssh.send(START_SERVER);
    ssh.expect("==end");
    let port = ssh.stdout().split("==").nth(1).unwrap().parse().unwrap();
    (ssh, port)
}

#[test]
fn a_window_works_through_the_tunnel_and_survives_its_loss() {
    let world = World::new();
    world.settings(&format!("mounts = ['{}:/opt/editor:ro']\n", cached("openvscode-server").display()));
    // With no network, no port is forwarded, and the tunnel is the only way in.
    let configuration = json!({ "image": DEBIAN, "remoteUser": "vscode", "runArgs": ["--network=none"] });
    let host = Host::new(&world, "app", configuration);
    host.write("notes.txt", "");

    let (first, port) = connect(&host);
    let window = Workbench { browser: Browser::through_socks(&world, SOCKS_PORT) };
    window.browser.open(&format!("http://127.0.0.1:{port}/?tkn=secret&folder=/workspaces/app&{SKIP_TOUR}"));
    window.browser.wait_for(".explorer-folders-view .monaco-list-row", "notes.txt");
    window.open_terminal();
    window.run("kept=$(id -un); echo $kept >notes.txt; echo wrote-$kept", "wrote-vscode");
    assert_eq!(host.read("notes.txt"), "vscode\n");
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
    assert!(
        !host.lbox(["logs"]).ok().stdout.contains("refused"),
        "only the editor is reached through the tunnel"
    );

    drop(first);
    let (_second, same_port) = connect(&host);
    assert_eq!(same_port, port);
    host.write("later.txt", "");
    window.browser.wait_for(".explorer-folders-view .monaco-list-row", "later.txt");
    window.focus_terminal();
    window.run("echo still-$kept", "still-vscode");
    window.browser.screenshot("remote-ssh");
}
