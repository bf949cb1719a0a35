//! Commands, shells and terminals.

use nix::sys::signal::Signal;

use super::{Host, noise};
use crate::rig::*;

const SERVER: &str = "internal ssh-server";

#[test]
fn a_command_runs_as_the_remote_user_with_its_own_streams_and_status() {
    let world = World::new();
    let variables = json!({
        "image": BUSYBOX, "remoteUser": "dev", "containerEnv": { "A": "container" }, "remoteEnv": { "B": "remote" },
    });
    let host = Host::new(&world, "app", variables);

    let who =
        host.ssh_with(&["-l", "root", "-o", "SetEnv=C=client"]).arg("id -un; id -Gn; pwd; echo $A $B $C");
    assert_eq!(who.ok().stdout, "dev\ndev staff\n/home/dev\ncontainer remote client\n");
    let variables = host.ssh("env").env("HOST_SECRET", "1").ok().prints("SSH_CONNECTION=").stdout;
    assert!(!variables.contains("HOST_SECRET") && !variables.contains("HOST_KEY"), "{variables}");

    let ended = host.ssh("cat; echo err >&2; test -t 0 || exit 7").stdin("in\n").output();
    assert_eq!((ended.code, &*ended.stdout, &*ended.stderr), (7, "in\n", "err\n"));
    assert_eq!(host.ssh("no-such-program").output().says("not found").code, 127);
    host.ssh_with(&["-v"]).arg("kill -TERM $$").fails().says("rtype exit-signal");
    assert_eq!(host.ssh_with(&["-T"]).stdin("echo $((6 * 7))\nexit 3\n").output().prints("42\n").code, 3);
    host.ssh_with(&["-s"]).arg("netconf").fails().says("subsystem request failed");

    // What is left in the background counts as output, unless it lets go of the streams.
    assert_eq!(host.ssh("(sleep 0.1; echo late) &").ok().stdout, "late\n");
    host.ssh("sleep 4242 >/dev/null 2>&1 &").ok();
    wait_until("the daemon", || !world.processes_with("sleep 4242").is_empty());
    wait_until("the servers to end", || world.processes_with(SERVER).is_empty());
}

#[test]
fn large_streams_arrive_whole() {
    let world = World::new();
    let host = Host::busybox(&world);
    let data = noise(16 << 20);

    let renewing = host.ssh_with(&["-o", "RekeyLimit=3M"]).arg("tee /dev/stderr | cat").stdin(data.clone());
    assert!(renewing.ok().stdout_bytes == data);
    // More than the server takes in at full speed waits for a late reader.
    let late = host.ssh("sleep 1; cat").stdin(data.clone());
    assert!(late.ok().stdout_bytes == data);
    assert_eq!(host.ssh("head -c 5 | wc -c").stdin(data).ok().stdout.trim(), "5");
    let lines = host.ssh_with(&["-tt"]).arg("seq 50000").ok().stdout;
    assert!(lines.lines().eq((1..=50000).map(|number| number.to_string())));
}

#[test]
fn a_command_whose_reader_has_gone_ends_and_no_other_does() {
    let world = World::new();
    let host = Host::busybox(&world);
    let first_line = |options: &str, line: &str| {
        let pipeline = format!("ssh -F {} {options} {} '{line}' | head -1", host.config, host.name);
        host.command("sh").args(["-c", &pipeline]).ok()
    };
    assert_eq!(first_line("", "yes; echo $? > status").stdout, "y\n");
    assert_eq!(host.ssh("cat status").ok().stdout, "141\n");

    let mut master = host.ssh_with(&["-M", "-S", "../control"]).arg("echo ready; cat").spawn();
    master.expect("ready");
    first_line("-S ../control", "seq 500000");
    master.send("still read\n");
    master.wait().prints("still read");
}

#[test]
fn a_terminal_has_the_clients_size_and_keys() {
    let world = World::new();
    let host = Host::busybox(&world);

    let mut terminal = host.ssh_with(&[]).terminal();
    terminal.expect("$ ").send("echo \"$TERM in $PWD\"; stty size; test $SSH_TTY = $(tty) && echo sa''me\r");
    terminal.expect("xterm-256color in /workspaces/app").expect("24 80").expect("same").expect("$ ");
    terminal.send("until stty size | grep '50 132'; do sleep 0.05; done\r").expect("done");
    terminal.resize(132, 50).expect("50 132").expect("$ ");
    terminal.send("sh -c 'echo wait''ing; exec sleep 999'\r").expect("waiting");
    terminal.send("\x03").expect("$ ").send("echo status $?\r").expect("status 130");
    assert_eq!(terminal.send("exit 5\r").wait(), 5);

    let line = format!("stty erase ^H; ssh -F {} -t {} stty -a", host.config, host.name);
    assert_eq!(host.command("sh").args(["-c", &line]).terminal().expect("erase = ^H").wait(), 0);
    // A process that still holds the terminal does not hold the connection.
    host.ssh_with(&["-tt"]).arg("trap '' HUP; sleep 999 & echo left").ok().prints("left");
}

#[test]
fn the_shell_is_the_users_own() {
    let world = World::new();
    let passwd = "root:x:0:0::/root:/bin/sh\ndev:x:1000:1000::/no/home:/bin/ash\n";
    let image = world.image(BUSYBOX).layer(Layer::new().file("etc/passwd", passwd)).push("ash");
    let host = Host::new(&world, "app", json!({ "image": image.reference, "remoteUser": "dev" }));
    assert_eq!(host.ssh("echo $0 $SHELL").ok().stdout, "/bin/ash /bin/ash\n");

    host.root_sh("rm /bin/ash").ok();
    assert_eq!(host.ssh("true").output().says("cannot run /bin/ash").code, 126);
}

/// OpenSSH's client cannot send a signal, nor name the one that ended a command.
#[test]
fn signals_travel_both_ways() {
    let world = World::new();
    let host = Host::busybox(&world);
    let client = host.command("/usr/bin/python3").args(["-W", "ignore", "-"]);
    let seen = client.stdin(include_str!("signals.py")).ok().stdout;
    assert_eq!(seen, "caught USR1\nstatus 9\nsignal TERM\nsignal KILL\n");
}

#[test]
fn a_dropped_connection_leaves_the_box_and_the_others_running() {
    let world = World::new();
    let host = Host::busybox(&world);
    let mut other = host.ssh("cat").spawn();
    other.send("before\n");
    other.expect("before");

    for victim in ["ssh -F", "ssh --stdio", SERVER] {
        let known: Vec<_> = world.processes().iter().map(|process| process.pid).collect();
        let line = "setsid sh -c 'echo started; exec sleep 4242' & exec sleep 777";
        let dropped = host.ssh_with(&["-tt"]).arg(line).spawn();
        dropped.expect("started");
        let mut victims = world.processes_with(victim);
        victims.retain(|process| !known.contains(&process.pid));
        assert!(!victims.is_empty(), "no {victim}");
        victims.iter().for_each(|process| process.signal(Signal::SIGKILL));
        assert_ne!(dropped.wait().code, 0);
        wait_until("the hang-up", || world.processes_with("sleep 777").is_empty());
        wait_until("one server", || world.processes_with(SERVER).len() == 1);
    }

    assert_eq!(world.processes_with("sleep 4242").len(), 3);
    other.send("after\n");
    assert_eq!(other.wait().stdout, "before\nafter\n");
    host.lbox(["ssh", "--stdio"])
        .stdin("SSH-2.0-x\r\nnot a packet, and long enough to be read as one")
        .fails();
    host.ssh("true").ok();
}

#[test]
fn sessions_on_one_connection_do_not_hold_each_other_up() {
    let world = World::new();
    let host = Host::busybox(&world);
    let master = host.ssh_with(&["-M", "-S", "../control"]).arg("echo ready; cat").spawn();
    master.expect("ready");
    let shared = |options: &str, line: &str| host.ssh_with(&["-S", "../control", options]).arg(line);

    let mut deaf = shared("-T", "sleep 999").spawn();
    deaf.send(noise(6 << 20));
    let unread = format!("ssh -F {} -S ../control {} yes | sleep 999", host.config, host.name);
    let _unread = host.command("sh").args(["-c", &unread]).spawn();
    for status in 0..20 {
        assert_eq!(shared("-T", &format!("exit {status}")).output().code, status);
    }

    let closed = shared("-tt", "echo started; exec sleep 777").spawn();
    closed.expect("started");
    assert_eq!(world.processes_with(SERVER).len(), 1);
    drop(closed);
    wait_until("the hang-up", || {
        // The master closes the channel only when something else wakes it.
        shared("-T", "true").ok();
        world.processes_with("sleep 777").is_empty()
    });
}
