//! `lbox exec` and `lbox shell` behave like local processes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use nix::sys::signal::Signal;

use crate::rig::*;

fn started(world: &World) -> Project<'_> {
    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    project.lbox(["up"]).ok();
    project
}

fn on_host(project: &Project, script: &str) -> Run {
    project.command("bash").args(["-c", script])
}

/// An interactive shell on the host, with job control.
fn host_shell(project: &Project) -> Terminal {
    let mut terminal = project.command("bash").args(["--norc", "-i"]).env("PS1", "host> ").terminal();
    terminal.expect("host> ");
    terminal
}

/// The state letter of the one process with exactly this command line.
fn state_of(world: &World, command: &str) -> Option<char> {
    let process = world.processes().into_iter().find(|process| process.command == command)?;
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.pid)).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

#[test]
fn streams_carry_any_bytes_and_stay_apart() {
    let world = World::new();
    let project = started(&world);
    let bytes: Vec<u8> = (0..6_000_000u32).map(|n| n.wrapping_mul(2_654_435_761).to_be_bytes()[0]).collect();
    assert!(project.lbox(["exec", "cat"]).stdin(bytes.clone()).ok().stdout_bytes == bytes);
    assert_eq!(project.sh("echo unread").stdin(bytes).ok().stdout, "unread\n");

    let output = project.sh("cat /dev/stdin >/dev/stdout; echo err >/dev/stderr").stdin("out\n").ok();
    assert_eq!((&*output.stdout, &*output.stderr), ("out\n", "err\n"));

    let cut_short = on_host(&project, "lbox exec yes | head -n 1; echo ${PIPESTATUS[0]}").ok();
    assert_eq!((&*cut_short.stdout, &*cut_short.stderr), ("y\n141\n", ""));
    assert_eq!(on_host(&project, "lbox exec -- sh -c 'cat; echo closed' <&-").ok().stdout, "closed\n");
    on_host(&project, "lbox exec echo lost >/dev/full").fails().says("No space left");
}

#[test]
fn output_and_errors_that_go_to_one_place_keep_their_order() {
    let world = World::new();
    let project = started(&world);
    let script = "lbox exec -- sh -c 'for n in $(seq 500); do echo $n >&$((n % 2 + 1)); done' 2>&1";
    assert_eq!(on_host(&project, script).ok().stdout, on_host(&project, "seq 500").ok().stdout);
}

#[test]
fn the_exit_status_is_the_commands_or_says_why_it_did_not_run() {
    let world = World::new();
    let project = started(&world);
    project.write("plain.txt", "not a program\n");
    for (script, status) in [("exit 0", 0), ("exit 42", 42), ("exit 255", 255), ("kill -9 $$", 137)] {
        let output = project.sh(script).output();
        assert_eq!((output.code, &*output.stderr), (status, ""), "{script}");
    }
    for (arguments, status, message) in [
        (&["no-such-program"][..], 127, "no-such-program: command not found"),
        (&["./plain.txt"], 126, "Permission denied"),
        (&["-u", "ghost", "true"], 125, "no user \"ghost\""),
        (&["-u", "dev:ghosts", "true"], 125, "no group \"ghosts\""),
        (&["-w", "/nowhere", "true"], 125, "no folder /nowhere"),
        (&["-e", "UNSET", "true"], 125, "UNSET is not set"),
        (&["--no-such-flag", "true"], 125, "--no-such-flag"),
        (&[], 125, "CMD"),
    ] {
        assert_eq!(
            project.lbox(["exec"]).args(arguments).fails().says(message).code,
            status,
            "{arguments:?}"
        );
    }
    project.sh("echo '#!/bin/python9' > script && chmod +x script").ok();
    assert_eq!(project.lbox(["exec", "./script"]).fails().says("interpreter").code, 126);
    assert_eq!(world.lbox(["exec", "true"]).fails().says("has no box").says("lbox up").code, 125);
}

#[test]
fn user_variables_folder_and_arguments_arrive_as_given() {
    let world = World::new();
    let project = started(&world);
    project.write("src/deep/file", "");
    let run =
        |options: &[&str], script: &str| project.lbox(["exec"]).args(options).args(["sh", "-c", script]);
    let who = "echo $(id -u) $(id -g) $HOME";
    assert_eq!(run(&[], who).ok().stdout, "1000 1000 /home/dev\n");
    assert_eq!(run(&["-u", "root"], who).ok().stdout, "0 0 /root\n");
    assert_eq!(run(&["-u", "4242:staff"], who).ok().stdout, "4242 50 /\n");

    let variables = run(&["-e", "A=x=é y", "-e", "B", "-e", "C="], r#"echo "$A|$B|${C-unset}""#);
    assert_eq!(variables.env("B", "host").ok().stdout, "x=é y|host|\n");

    assert_eq!(run(&[], "pwd").ok().stdout, "/workspaces/app\n");
    assert_eq!(run(&[], "pwd").dir("src/deep").ok().stdout, "/workspaces/app/src/deep\n");
    assert_eq!(run(&["-w", "deep"], "pwd").dir("src").ok().stdout, "/workspaces/app/src/deep\n");
    assert_eq!(run(&["-w", "/tmp"], "pwd").ok().stdout, "/tmp\n");

    let latin = OsStr::from_bytes(b"caf\xe9");
    let printed = project.lbox(["exec", "printf", "%s|", "", "-C", "--help", "a b"]).arg(latin).ok();
    assert_eq!(printed.stdout_bytes, b"|-C|--help|a b|caf\xe9|");
    world.user.create_folder(&project.path.join(latin));
    assert_eq!(run(&[], "pwd").dir(latin).ok().stdout_bytes, b"/workspaces/app/caf\xe9\n");
    let many = project.sh("echo $#").args((0..=50_000).map(|n| format!("src/file-{n}.rs")));
    assert_eq!(many.ok().stdout, "50000\n");
}

#[test]
fn signals_reach_the_command_unless_the_caller_ignores_them() {
    let world = World::new();
    let project = started(&world);
    let script = "for s in HUP INT QUIT USR1 USR2; do trap \"echo got SIG$s\" $s; done
        trap 'exit 7' TERM; echo ready; while :; do sleep 0.05; done";
    let running = project.lbox(["exec", "sh", "-c", script]).spawn();
    running.expect("ready");
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGUSR1, Signal::SIGUSR2] {
        running.signal(signal);
        running.expect(&format!("got {signal}"));
    }
    running.signal(Signal::SIGTERM);
    assert_eq!(running.wait().code, 7);

    let running = project.command("nohup").args(["lbox", "exec", "sh", "-c", script]).spawn();
    running.expect("ready");
    running.signal(Signal::SIGHUP);
    running.signal(Signal::SIGUSR1);
    running.expect("got SIGUSR1");
    assert!(!running.stdout().contains("SIGHUP"));
}

#[test]
fn a_killed_caller_leaves_no_orphan_but_a_finished_one_leaves_its_background() {
    let world = World::new();
    let project = started(&world);
    assert_eq!(project.sh("sleep 7001 & echo done").ok().stdout, "done\n");

    let running = project.sh("trap '' HUP TERM; sleep 7002 & sleep 7003").spawn();
    let alive = || ["sleep 7002", "sleep 7003"].map(|command| state_of(&world, command).is_some());
    wait_until("both to start", || alive() == [true; 2]);
    running.signal(Signal::SIGKILL);
    wait_until("both to end", || alive() == [false; 2]);
    assert!(state_of(&world, "sleep 7001").is_some());
}

#[test]
fn what_a_background_process_prints_later_goes_to_the_log() {
    let world = World::new();
    let project = started(&world);
    project
        .sh("(until [ -e go ]; do sleep 0.05; done; echo late-output; echo late-error >&2; touch lived) &")
        .ok();
    project.write("go", "");
    wait_until("it to outlive its output", || project.has("lived"));
    wait_until("both lines", || project.lbox(["logs"]).ok().stdout.matches("late-").count() == 2);
}

#[test]
fn a_terminal_gets_a_shell_with_size_keys_and_jobs_and_is_restored() {
    let world = World::new();
    let project = started(&world);
    let mut terminal = on_host(&project, "lbox shell; echo status-$?; read").terminal();
    terminal.expect("$ ").send("tty; stty size; echo $TERM $(id -un)\r");
    terminal.expect("/dev/pts/").expect("24 80").expect("xterm-256color dev").expect("$ ");
    assert!(terminal.is_raw());
    terminal.resize(132, 43).send("until stty size | grep '^43 '; do sleep 0.05; done\r").expect("43 132");

    terminal.expect("$ ").send("sleep 7004\r");
    wait_until("the job to start", || state_of(&world, "sleep 7004").is_some());
    terminal.send("\x1a").expect("Stopped").expect("$ ").send("fg\r");
    wait_until("the job to go on", || state_of(&world, "sleep 7004") == Some('S'));
    terminal.send("\x03").expect("$ ").send("echo ended-$?; exit 3\r").expect("ended-130").expect("status-3");
    assert!(!terminal.is_raw());

    let mut terminal = on_host(&project, "lbox exec -- sh -c 'tty; echo apart >&2' 2>errors").terminal();
    assert_eq!(terminal.expect("/dev/pts/").wait(), 0);
    assert_eq!(project.read("errors"), "apart\n");
    assert_eq!(project.lbox(["shell", "-u", "root"]).stdin("id -un\n").ok().stdout, "root\n");
}

#[test]
fn stopping_the_box_ends_a_shell_and_restores_the_terminal() {
    let world = World::new();
    let project = started(&world);
    let mut terminal = on_host(&project, "lbox shell; echo status-$?; read").terminal();
    terminal.expect("$ ");
    project.lbox(["stop"]).ok();
    terminal.expect("status-12");
    assert!(!terminal.is_raw());
}

#[test]
fn in_a_pipeline_the_hosts_job_control_works() {
    let world = World::new();
    let project = started(&world);
    let mut terminal = host_shell(&project);
    terminal.send("lbox exec sed s/a/b/g | cat\r");
    wait_until("the job to start", || state_of(&world, "sed s/a/b/g").is_some());
    terminal.send("\x1a").expect("Stopped").expect("host> ");
    wait_until("the job to stop", || state_of(&world, "sed s/a/b/g") == Some('T'));

    // While `sleep` runs, the typed line lies where the job in the background can see it.
    terminal.send("bg; sleep 0.5\recho typed-$((1 + 1))\r").expect("typed-2").expect("host> ");
    terminal.send("fg\r").expect("| cat").send("aaaa\r\x04").expect("bbbb").expect("host> ");

    terminal.send("bash -c 'lbox exec sleep 7005 </dev/null; echo went-$((1 + 1))'; echo\r");
    wait_until("the script to start", || state_of(&world, "sleep 7005").is_some());
    terminal.send("\x03").expect("host> ");
    assert!(!terminal.text().contains("went-2"), "Ctrl-C must end the script too");
}

#[test]
fn in_a_pipeline_a_pager_gets_its_keys() {
    let world = World::new();
    let project = started(&world);
    let pager = "read; stty -icanon -F /dev/tty; exec cat /dev/tty";
    let script = format!("lbox exec -- sh -c 'echo; cat > stolen' | {{ {pager}; }}");
    let mut terminal = on_host(&project, &script).terminal();
    wait_until("the pager to wait for keys", || state_of(&world, "cat /dev/tty") == Some('S'));
    for key in "ABCDEFGHIJKLMNOPQRST".split_inclusive(|_| true) {
        // Once by echo, and once from the pager.
        terminal.send(key).expect(key).expect(key);
    }
    assert_eq!(project.read("stolen"), "");
}

#[test]
fn many_commands_at_once_start_a_stopped_box_once() {
    let world = World::new();
    let project = started(&world);
    project.lbox(["stop"]).ok();
    let running: Vec<_> = (0..30).map(|n| project.sh(&format!("echo {n}; exit {n}")).spawn()).collect();
    for (n, running) in (0..).zip(running) {
        let output = running.wait();
        assert_eq!((output.code, &*output.stdout), (n, &*format!("{n}\n")), "{output}");
    }
    assert_eq!(project.lbox(["logs"]).ok().stdout.matches("lbox: started").count(), 2);
}
