//! `up`, `ls`, `stop`, `rm` and `logs`, the host image, and awkward input.

use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::rig::*;

fn busybox() -> Value {
    json!({ "image": BUSYBOX, "remoteUser": "dev" })
}

fn boxes(world: &World) -> Vec<Value> {
    world.lbox(["ls", "--json"]).ok().json().as_array().unwrap().clone()
}

/// Every path below a folder, with owner, mode and time of last change.
fn listing(folder: &Path) -> String {
    Run::new("find").arg(folder).args(["-printf", "%P %U:%G %m %C@\n"]).ok().stdout
}

/// What lbox keeps in the user's data folder, apart from images and the copies that an older kernel needs.
fn kept(world: &World) -> String {
    let data = world.user.home.join(".local/share/lbox");
    let apart = ["-not", "-path", "*/lbox/images/*", "-not", "-path", "*/lbox/reowned-v1/*"];
    Run::new("find").arg(data).args(["-mindepth", "2"]).args(apart).ok().stdout
}

fn lbox_processes(world: &World) -> Vec<Process> {
    world.processes().into_iter().filter(|process| process.uid != 0).collect()
}

#[test]
fn u4_a_box_is_listed_stopped_and_started_with_no_session_and_keeps_its_files() {
    let world = World::new();
    assert_eq!(boxes(&world), [] as [Value; 0]);
    let project = world.project("app", busybox());
    project.command("sh").args(["-c", "[ ! -e /run/systemd ] && ! env | grep -e XDG_ -e DBUS"]).ok();
    let up = project.lbox(["up", "--json"]).ok().json();
    assert_eq!(
        [&up["name"], &up["remoteUser"], &up["remoteWorkspaceFolder"]],
        ["app", "dev", "/workspaces/app"]
    );
    world.lbox(["ls"]).ok().prints("app   running").prints(BUSYBOX).prints(project.path.to_str().unwrap());
    project.root_sh("echo kept > /etc/note; rm /bin/yes; sleep 7000 &").ok();

    assert_eq!(project.lbox(["stop"]).ok().says("app is stopped").stdout, "");
    assert_eq!(lbox_processes(&world), []);
    assert_eq!(boxes(&world)[0]["status"], "stopped");
    project.lbox(["stop"]).ok();
    project.lbox(["up"]).env("XDG_RUNTIME_DIR", "/run/user/gone").ok();
    assert_eq!(project.sh("cat /etc/note && [ ! -e /bin/yes ]").ok().stdout, "kept\n");
}

#[test]
fn u4_a_limit_that_cannot_be_enforced_is_named() {
    let world = World::new();
    let project = world.project("app", json!({ "image": BUSYBOX, "runArgs": ["--memory=64m"] }));
    project.lbox(["up"]).ok().says("limits on memory are not enforced");
}

#[test]
fn commands_find_the_nearest_box_or_the_one_that_is_named() {
    let world = World::new();
    let (outer, inner) = (world.project("app", busybox()), world.project("app/vendor/app", busybox()));
    inner.write("src/file", "");
    outer.lbox(["up"]).ok();
    assert_eq!(inner.sh("pwd").ok().stdout, "/workspaces/app/vendor/app\n");
    let name = world.lbox(["up", "--json", "--trust", "app/vendor/app"]).ok().json()["name"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_ne!(name, "app");
    assert_eq!(world.lbox(["-C", "app/vendor/app/src", "exec", "pwd"]).ok().stdout, "/workspaces/app/src\n");

    world.command("ln").args(["-s", "app/vendor", "link"]).ok();
    world.lbox(["stop", "-C", "link"]).ok().says("Box app is stopped");
    world.lbox(["rm", "--force", &name]).ok();
    assert_eq!(boxes(&world).len(), 1);
    world.lbox(["stop", "ghost"]).fails().says("no box called \"ghost\"").says("lbox ls");
    world.lbox(["-C", "nowhere", "ls"]).fails().says("cannot enter nowhere");
    for command in ["stop", "rm", "logs"] {
        world.lbox([command]).fails().says("has no box");
    }

    // The box of a project that is gone can still be removed, even from where the project was.
    outer.command("sh").args(["-c", "rm -r \"$PWD\" && lbox ls && lbox rm app"]).ok().prints("stopped");
    assert_eq!(boxes(&world).len(), 0);
}

#[test]
fn rm_leaves_nothing_and_never_touches_the_workspace() {
    let world = World::new();
    let project = world.project("app", busybox());
    project.lbox(["up"]).ok();
    let litter = "touch by-root; ln -s /workspaces/app /link; ln -s \"$0\" /host-link
        mkdir -p /locked/in; touch /locked/in/file; chown -R 999:999 /locked; chmod -R 0 /locked";
    project.root_sh(litter).arg(&project.path).ok();
    let before = listing(&project.path);

    project.lbox(["rm"]).fails().says("is running").says("--force");
    assert_ne!(kept(&world), "");
    project.lbox(["rm", "--force"]).ok();
    assert_eq!(listing(&project.path), before);
    assert_eq!(kept(&world), "");
    assert_eq!(lbox_processes(&world), []);

    project.lbox(["up"]).ok();
    project.sh("[ ! -e /locked ] && [ -e by-root ]").ok();
}

#[test]
fn logs_show_the_images_command_as_text_and_follow_until_the_stop() {
    let world = World::new();
    let script =
        r"printf 'hello\033[2J\n'; until [ -e /go ]; do sleep 0.05; done; echo later >&2; sleep 7000";
    let image = world.image(BUSYBOX).config("Cmd", ["sh", "-c", script]).push("talker");
    let project = world.project("app", json!({ "image": image.reference, "overrideCommand": false }));
    project.lbox(["up"]).ok();
    let follow = project.lbox(["logs", "--follow"]).spawn();
    follow.expect("box: hello");
    project.sh("touch /go").ok();
    follow.expect("box: later");
    project.lbox(["stop"]).ok();
    assert!(!follow.wait().prints("lbox: stopped").stdout.contains('\x1b'));

    let lines = world.lbox(["logs", "--json", "app"]).ok().stdout;
    let entries: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(entries.iter().any(|entry| entry["source"] == "box" && entry["text"] == "later"), "{lines}");
}

#[test]
fn help_gives_every_command_a_summary() {
    let help = World::new().lbox(["--help"]).ok().prints("Create or start the project's box").stdout;
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for line in commands.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   ")) {
        assert!(line.split_whitespace().count() > 2, "{help}");
    }
}

#[test]
fn ten_ups_at_once_make_one_box() {
    let world = World::new();
    let project = world.project("app", busybox());
    let running: Vec<_> = (0..10).map(|_| project.lbox(["up"]).spawn()).collect();
    for output in running.into_iter().map(Running::wait) {
        assert_eq!(output.code, 0, "{output}");
    }
    assert_eq!(boxes(&world).len(), 1);
    assert_eq!(world.processes_with("internal init").len(), 1);
}

#[test]
fn a_killed_supervisor_leaves_no_process_and_the_next_command_works() {
    let world = World::new();
    let project = world.project("app", busybox());
    project.lbox(["up"]).ok();
    project.root_sh("echo kept > /note; setsid sleep 7000 &").ok();
    let attached = project.sh("echo ready; sleep 7001").spawn();
    attached.expect("ready");

    let supervisor = boxes(&world)[0]["pid"].as_i64().unwrap().try_into().unwrap();
    kill(Pid::from_raw(supervisor), Signal::SIGKILL).unwrap();
    let ended = attached.wait();
    // The init may see its supervisor go, and ask the command to end, before the kernel kills both.
    assert!([125, 137, 143].contains(&ended.code), "{ended}");
    wait_until("every process to end", || lbox_processes(&world).is_empty());
    assert_eq!(boxes(&world)[0]["status"], "stopped");
    assert_eq!(project.sh("cat /note").ok().stdout, "kept\n");
}

#[test]
fn a_supervisor_that_does_not_answer_is_still_stopped() {
    let world = World::new();
    let project = world.project("app", busybox());
    project.lbox(["up"]).ok();
    world.processes_with("internal supervisor")[0].signal(Signal::SIGSTOP);
    project.lbox(["stop"]).ok();
    wait_until("every process to end", || lbox_processes(&world).is_empty());
}

#[test]
fn awkward_project_home_and_data_paths_work() {
    let world = World::new();
    let odd = "a b,c:d=é\\'\"$x";
    let long = format!("{odd}/{0}/{0}/{0}", "long".repeat(60));
    let project = world.project(&format!("{long}/{odd}"), busybox());
    let elsewhere = world.user.home.join(&long);
    for (variable, no_id_map) in [("HOME", ""), ("XDG_DATA_HOME", "1")] {
        let place = elsewhere.join(variable);
        world.user.create_folder(&place);
        let lbox = |words: &[&str]| project.lbox(words).env(variable, &place).env("LBOX_NO_IDMAP", no_id_map);
        lbox(&["up"]).ok();
        let inside = lbox(&["exec", "sh", "-c", "touch ~/file \"$0\" && pwd", variable]).ok();
        assert_eq!(inside.stdout, format!("/workspaces/{odd}\n"));
        assert!(project.has(variable));
        assert_eq!(lbox(&["ls", "--json"]).ok().json()[0]["folder"], project.path.to_str().unwrap());
        assert_eq!(boxes(&world).len(), 0);
        lbox(&["doctor"]).ok();
        lbox(&["rm", "--force"]).ok();
    }
    for name in ["日本語".into(), "n".repeat(255), "-".into()] {
        let project = world.project(&name, busybox());
        project.lbox(["up"]).ok();
        assert_eq!(project.sh("pwd").ok().stdout, format!("/workspaces/{name}\n"));
    }
}

#[test]
fn a_failed_start_names_its_cause_and_leaves_nothing_half_made() {
    let world = World::new();
    let project = world.folder("app");
    let broken = world.image(BUSYBOX).config("Cmd", ["/missing"]).push("broken").reference;
    for (configuration, cause, next_step) in [
        (json!({ "image": BUSYBOX, "remoteUser": "vscode" }), "no user \"vscode\"", "dev, root"),
        (
            json!({ "image": BUSYBOX, "remoteUser": "dev", "containerUser": "app" }),
            "containerUser",
            "dev, root",
        ),
        (json!({ "image": BUSYBOX, "remoteUser": "70000" }), "70000", "lower id"),
        (json!({ "image": broken, "overrideCommand": false }), "/missing", "overrideCommand"),
    ] {
        project.configure(configuration);
        project.lbox(["up"]).fails().says(cause).says(next_step);
        assert_eq!(boxes(&world).len(), 0);
        assert!(!kept(&world).contains("/boxes/"), "{}", kept(&world));
        wait_until("every process to end", || lbox_processes(&world).is_empty());
    }
    project.configure(busybox());
    project.lbox(["up"]).ok();
}

#[test]
fn the_host_image_has_the_hosts_programs_and_nothing_of_the_user() {
    let world = World::new();
    world.user.write(&world.user.home.join(".netrc"), "canary");
    std::fs::write("/etc/canary", "canary").unwrap();
    let project = world.folder("app");
    project.lbox(["up"]).ok().says("no sudo").says("lbox init");
    assert_eq!(boxes(&world)[0]["image"], "host");

    let programs = "/usr/bin/git --version; echo a b | awk '{ print $2 }'; id -un; ls /etc/ssl/certs | wc -l";
    assert_eq!(project.sh(programs).ok().stdout, project.command("sh").args(["-c", programs]).ok().stdout);
    project.sh("touch made ~/made /tmp/made && echo >> ~/.bashrc").ok();
    assert_eq!(project.owner_of("made"), (world.user.uid, world.user.gid));
    project.root_sh("[ ! -e /etc/canary ] && [ ! -e /etc/shadow ] && [ ! -e /home/tester/.netrc ]").ok();
    project.root_sh("grep ' /usr ro,' /proc/self/mountinfo").ok();
    project.sh("sudo true").fails().says("no sudo").says("lbox init");
    project.lbox(["stop"]).ok();
    project.sh("[ -e ~/made ]").ok();
}
