//! Ports and sockets, and the agent and display that stay outside.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;

use super::{Host, noise};
use crate::rig::*;

/// A connection whose forwardings are in place.
#[track_caller]
fn connect(host: &Host<'_>, options: &[&str]) -> Running {
    let options = [&["-o", "ExitOnForwardFailure=yes"], options].concat();
    let connection = host.ssh_with(&options).arg("echo ready; cat").spawn();
    connection.expect("ready");
    connection
}

fn dial(port: u16) -> TcpStream {
    let stream = TcpStream::connect(std::net::SocketAddr::from(([127, 0, 0, 1], port))).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// Sends `data`, ends its own half, and reads to the end.
fn exchange(mut stream: &TcpStream, data: &[u8]) -> Vec<u8> {
    let mut answer = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(move || stream.write_all(data).and_then(|()| stream.shutdown(Shutdown::Write)));
        let _ = stream.read_to_end(&mut answer);
    });
    answer
}

#[test]
fn local_forwarding_dials_from_the_box_under_its_policy() {
    let world = World::new();
    let _public = world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), "public"));
    world.dns.add("public.test", PUBLIC_ADDRESS);
    let private = Server::http((HOST_ADDRESS, 8080), "private");
    let host = Host::busybox(&world);
    host.write("index.html", "inside");
    host.sh("httpd -p 127.0.0.1:3000 && httpd -p [::1]:3001").ok();

    let _connection = connect(&host, &["-L", "7000:localhost:3000", "-L", "7001:localhost:9", "-D", "1080"]);
    let fetch = |url: &str| host.command("curl").args(["-sS", "--socks5-hostname", "127.0.0.1:1080", url]);
    assert_eq!(exchange(&dial(7001), b"anyone?"), b"");
    fetch("http://missing.test").fails();
    assert!(exchange(&dial(7000), b"GET / HTTP/1.0\r\n\r\n").ends_with(b"inside"));
    fetch("http://localhost:3001").ok().prints("inside");
    fetch("http://public.test").ok().prints("public");

    let url = format!("http://{HOST_ADDRESS}:8080");
    fetch(&url).ok().prints("lbox refused");
    assert_eq!(private.connections(), 0);
    host.command("curl").args(["-sS", &url]).ok().prints("private");
    host.ssh_with(&["-W", "localhost:9"]).fails().says("connect failed");
}

#[test]
fn remote_forwarding_listens_on_the_boxs_loopback_while_it_is_wanted() {
    let world = World::new();
    let _server = Server::http(("127.0.0.1", 7000), "outside");
    let host = Host::busybox(&world);
    let fetch = |port: &str| host.sh(&format!("wget -qO- http://127.0.0.1:{port}"));
    let forwarding = "*:4000:127.0.0.1:7000";

    let connection = connect(&host, &["-M", "-S", "../control", "-R", forwarding]);
    fetch("4000").ok().prints("outside");
    host.sh("netstat -ltn").ok().prints("127.0.0.1:4000");
    // It is not forwarded back to the host, as another listener is.
    host.sh("httpd -p 127.0.0.1:4001").ok();
    let ports = host.lbox(["ports"]).ok().prints("4001").stdout;
    assert!(!ports.contains("4000"), "{ports}");
    let again = host.ssh_with(&["-o", "ExitOnForwardFailure=yes", "-R", forwarding]).arg("true");
    again.fails().says("remote port forwarding failed");

    let control = |verb, what| host.ssh_with(&["-S", "../control", "-O", verb, "-R", what]).ok().stdout;
    let chosen = control("forward", "0:127.0.0.1:7000");
    control("cancel", forwarding);
    wait_until("the cancelled port to close", || fetch("4000").output().code != 0);
    fetch(chosen.trim()).ok().prints("outside");
    connection.wait();
    wait_until("the other port to close", || fetch(chosen.trim()).output().code != 0);
}

#[test]
fn sockets_are_forwarded_both_ways_and_each_half_ends_by_itself() {
    let world = World::new();
    let _echo = Server::echo(("127.0.0.1", 7000));
    let host = Host::busybox(&world);
    let near = world.user.home.join("near.sock");
    let outward = ["-R", "/tmp/far.sock:127.0.0.1:7000"];
    let data = noise(6 << 20);

    let first = connect(&host, &outward);
    host.sh("stat -c %a /tmp/far.sock").ok().prints("600");
    let inward = format!("{}:/tmp/far.sock", near.display());
    let _inward = connect(&host, &["-L", &inward, "-L", "7001:/tmp/far.sock"]);
    assert!(exchange(&dial(7001), &data) == data);

    // A live socket and a file are never replaced. A dead socket is.
    host.sh("echo mine >/tmp/file").ok();
    for taken in [outward[1], "/tmp/file:127.0.0.1:7000"] {
        host.ssh_with(&["-o", "ExitOnForwardFailure=yes", "-R", taken]).arg("true").fails().says("failed");
    }
    host.sh("cat /tmp/file").ok().prints("mine");
    drop(first);
    wait_until("the server to end", || world.processes_with("internal ssh-server").len() == 1);
    let _second = connect(&host, &outward);

    let mut socket = UnixStream::connect(near).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(b"there and back").unwrap();
    socket.shutdown(Shutdown::Write).unwrap();
    assert_eq!(std::io::read_to_string(socket).unwrap(), "there and back");
}

#[test]
fn the_agent_and_the_display_are_refused_even_when_asked_for() {
    let world = World::new();
    let host = Host::busybox(&world);
    let socket = world.user.home.join("agent.sock").display().to_string();
    let agent = world.command("ssh-agent").args(["-D", "-a", &socket]).spawn();
    agent.expect("SSH_AUTH_SOCK");
    let probe = "echo agent=$SSH_AUTH_SOCK display=$DISPLAY; netstat -lxtn | sort";
    let unasked = host.ssh(probe).ok().prints("display=\n").stdout;

    let asking = host.ssh_with(&["-v", "-A", "-Y", "-o", &format!("IdentityAgent={socket}")]).arg(probe);
    let asked = asking.env("DISPLAY", ":7").ok().says("Requesting authentication agent forwarding");
    assert_eq!(asked.says("X11 forwarding request failed").stdout, unasked);

    // The probe does see a socket that leads to the agent.
    host.ssh_with(&["-R", &format!("/tmp/agent.sock:{socket}")]).arg(probe).ok().prints("/tmp/agent.sock");
}
