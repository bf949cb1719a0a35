//! `lbox run` and `lbox home`.

use nix::sys::signal::Signal;

use super::{on_host, repository};
use crate::rig::{BUSYBOX, PUBLIC_ADDRESS, Project, Run, Server, World, json, wait_until};

fn run(project: &Project, flags: &[&str], script: &str) -> Run {
    project.lbox(["run"]).args(flags).args(["--", "sh", "-c", script])
}

/// The folders and locks of boxes.
fn stored(project: &Project) -> String {
    on_host(
        project,
        "cd ~/.local/share/lbox; find boxes locks -mindepth 1 -maxdepth 1; find . -maxdepth 1 -name '*run.*'",
    )
}

fn wait_for_no_process(world: &World) {
    wait_until("the run's processes to end", || {
        ["lbox internal", "sleep 600"].iter().all(|text| world.processes_with(text).is_empty())
    });
}

#[test]
fn a_run_sees_its_folder_alone_and_acts_like_a_local_command() {
    let world = World::new();
    let project = world.folder("app");
    world.user.write(&world.user.home.join("private"), "canary\n");
    project.write("extra/file", "extra\n");
    world.settings("mounts = ['~/private:/private']\n[env]\nPERSONAL = 'canary'\n");
    let offline = ["--net", "none"];

    let output = run(&project, &offline, "tr a-z A-Z | tee made; touch ~/gone").stdin("in\n").ok();
    assert_eq!((&*output.stdout, &*output.stderr, &*project.read("made")), ("IN\n", "", "IN\n"));
    let script = "echo $A,$B,$HOST_ONLY,$PERSONAL; ls ~ /sys/class/net /private; cat /more/file";
    let flags = ["--net", "none", "-e", "A=1", "--env", "B", "--mount", "./extra:/more:ro"];
    let output = run(&project, &flags, script).env("B", "2").env("HOST_ONLY", "canary").ok();
    assert!(output.stdout.starts_with("1,2,,\n") && !output.stdout.contains("gone"), "{output}");
    output.prints("/sys/class/net:\nlo\nextra\n").says("cannot access '/private'");
    run(&project, &["--read-only"], "rm made").fails().says("Read-only file system");
    run(&project, &["--image", BUSYBOX], "touch /made; busybox | head -1; cat made").ok().prints("BusyBox");

    assert_eq!(run(&project, &offline, "exit 7").fails().code, 7);
    for (words, code) in [
        (&["no-such-program"][..], 127),
        (&["./made"], 126),
        (&["--mount", "/missing:/there", "true"], 125),
        (&["--home", "../up", "true"], 125),
    ] {
        assert_eq!(project.lbox(["run"]).args(words).fails().code, code, "{words:?}");
    }
    let in_home = || project.lbox(["run"]).dir(&world.user.home);
    run(&project, &["--mount", "/missing:/there"], "true").fails().says("which --mount mounts at /there");
    assert!(!in_home().arg("true").fails().says("--trust").stderr.contains("--without-grants"));
    in_home().args(["--trust", "cat", "private"]).ok().prints("canary");
    assert_eq!(stored(&project), "");
    wait_for_no_process(&world);
}

#[test]
fn a_configuration_limits_a_run_and_gives_it_nothing() {
    let world = World::new();
    let _server = world.on_internet(|| Server::echo((PUBLIC_ADDRESS, 7000)));
    let dial =
        format!("bash -c 'exec 3<>/dev/tcp/{PUBLIC_ADDRESS}/7000; echo pong >&3; head -1 <&3 | grep pong'");
    let config = json!({
        "image": BUSYBOX,
        "remoteUser": "dev",
        "containerEnv": { "TOKEN": "${localEnv:TOKEN}" },
        "postStartCommand": "echo >> started",
        "customizations": { "lbox": { "network": { "mode": "allowlist" } } },
    });
    let project = world.project("app", config);
    project.write("sub/own", "");
    run(&project, &[], &dial).fails().says(PUBLIC_ADDRESS).says("lbox net allow");
    run(&project, &["--net", "open"], &dial).ok().prints("pong");
    run(&project, &[], "echo {} > .devcontainer/devcontainer.json").fails().says("Read-only");
    run(&project, &[], "mv .devcontainer old").fails().says("busy");
    assert!(!project.has("started"));

    // A new rule reaches a run that has started, and a secret shows only as its placeholder.
    project.lbox(["secret", "add", "KEY", "--host", "api.example.org"]).stdin("canary-canary").ok();
    let mut waiting = run(&project, &[], &format!("echo key=${{KEY:?}}; read _; {dial}")).spawn();
    waiting.expect("key=");
    project.lbox(["net", "allow", PUBLIC_ADDRESS]).ok();
    waiting.send("\n");
    assert!(!waiting.wait().prints("pong").stdout.contains("canary"));
    world.settings("");

    // The project's own box runs, has its grant, and edits the file.
    project.lbox(["up", "--trust"]).env("TOKEN", "canary").ok();
    let before = stored(&project);
    project.configure(json!({ "image": BUSYBOX }));
    assert_eq!(run(&project, &[], "echo $TOKEN").env("TOKEN", "canary").ok().stdout, "\n");
    run(&project, &[], &format!("ls . ..; {dial}")).dir("sub").fails().prints(".:\nown\n\n..:\nsub\n");
    project.sh("echo $TOKEN").ok().prints("canary");
    project.lbox(["trust"]).env("TOKEN", "canary").ok().prints("TOKEN");
    assert_eq!((stored(&project), project.read("started")), (before, "\n".into()));
}

#[test]
fn a_run_has_the_guard_and_the_masks() {
    let world = World::new();
    let project = repository(&world, "app");
    project.write("sub/key", "canary\n");
    let read_key = || run(&project, &["--net", "none"], "cat key").dir("sub").output().stdout;
    assert_eq!(read_key(), "canary\n");
    project.write(".lboxignore", "/sub/key\n");
    assert!(!read_key().contains("canary"));

    let script = "git config core.pager planted && git commit -q --allow-empty -m Second && touch .envrc";
    run(&project, &["--net", "none"], script).ok().says(".envrc");
    assert_eq!(on_host(&project, "git log -1 --format=%s"), "Second\n");
    assert!(!project.read(".git/config").contains("planted"));
    assert_eq!(stored(&project), "");

    on_host(&project, "rm -rf .devcontainer .lboxignore");
    run(&project, &["--net", "none"], "test -e key && ! grep canary key").dir("sub").ok();
}

#[test]
fn a_run_says_that_it_is_not_reviewed() {
    let world = World::new();
    let project = world.project("app", json!({ "image": BUSYBOX }));
    project.lbox(["up"]).ok();
    project.lbox(["up", "--name", "agent", "--review"]).ok();
    run(&project, &["--net", "none"], "touch made").ok().says("writes to the real folder");
    assert!(project.has("made"));
    assert_eq!(run(&project, &["--net", "none", "--read-only"], "true").ok().stderr, "");
}

#[test]
fn root_can_run() {
    let world = World::new();
    let project = world.root_project("app", json!({ "image": BUSYBOX }));
    project.write(".env", "canary\n");
    project.write(".lboxignore", ".env\n");
    for flags in [&["--net", "none"][..], &["--image", BUSYBOX, "--home", "tools"]] {
        let script = "echo run >>made && touch ~/note && ! grep canary .env";
        run(&project, flags, script).ok();
    }
    assert_eq!(on_host(&project, "cat made; stat -c %u made"), "run\nrun\n0\n");
    assert_eq!(stored(&project), "");
}

#[test]
fn a_named_home_lasts_and_nothing_else_does() {
    let world = World::new();
    let project = world.folder("app");
    let (kept, forever) = (["--home", "tools"], "sleep 600 & echo ready; exec sleep 600");
    run(&project, &kept, "echo kept > ~/note; sleep 600 &").ok();

    let first = run(&project, &kept, forever).spawn();
    first.expect("ready");
    run(&world.folder("other"), &kept, "cat ~/note").ok().prints("kept");
    run(&project, &[], "cat ~/note").fails();
    assert_eq!(world.lbox(["home", "ls", "--json"]).ok().json(), json!(["tools"]));
    world.lbox(["home", "rm", "tools"]).fails().says("a run is using");
    assert_ne!(stored(&project), "");
    first.signal(Signal::SIGKILL);
    first.wait();
    wait_for_no_process(&world);
    assert_eq!(on_host(&project, "cd ~/.local/share/lbox; find boxes locks -mindepth 1"), "");

    let mut terminal = run(&project, &[], &format!("test -t 0 && {{ {forever}; }}")).terminal();
    assert_eq!(terminal.expect("ready").send("\x03").wait(), 130);
    assert_eq!(stored(&project), "");
    wait_for_no_process(&world);

    // With its supervisor gone too, the next run sweeps.
    let last = run(&project, &["--image", BUSYBOX], forever).spawn();
    last.expect("ready");
    last.signal(Signal::SIGSTOP);
    world.processes_with("internal supervisor").iter().for_each(|it| it.signal(Signal::SIGKILL));
    last.signal(Signal::SIGKILL);
    last.wait();
    wait_for_no_process(&world);
    assert_ne!(stored(&project), "");
    run(&project, &[], "true").ok();
    assert_eq!(stored(&project), "");

    world.lbox(["home", "rm", "tools"]).ok();
    world.lbox(["home", "rm", "tools"]).fails().says("no home called");
    run(&project, &kept, "cat ~/note").fails();
}
