//! Mode `ask`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use super::*;

const KEYS: &str = "[y] until it stops";

/// From now on a dialog notes each prompt, and then runs `shell`.
fn answer(world: &World, shell: &str) {
    let (script, askpass) = (world.user.home.join("answer"), world.user.home.join("askpass"));
    world.user.write(&script, shell);
    if !askpass.exists() {
        // Written by another process: a descriptor open for writing here would leak into other tests' forks.
        let program = "#!/bin/sh\ncd; printf '%s\\0' \"$1\" >>prompts\n. ./answer\n";
        world.command("sh").args(["-c", "cat >askpass"]).stdin(program).ok();
        fs::set_permissions(&askpass, fs::Permissions::from_mode(0o755)).unwrap();
        let on_desktop = world.lbox(["ls"]).env("WAYLAND_DISPLAY", &askpass);
        on_desktop.env("SSH_ASKPASS", askpass).env("SSH_ASKPASS_REQUIRE", "prefer").ok();
    }
}

/// The prompts since the last call.
fn prompts(world: &World) -> Vec<String> {
    let path = world.user.home.join("prompts");
    let all = fs::read_to_string(&path).unwrap_or_default();
    let _ = fs::remove_file(path);
    all.split_terminator('\0').map(String::from).collect()
}

/// Each host in the record's answers, with the kind of its answer.
fn answers(project: &Project) -> Vec<String> {
    let record = project.lbox(["audit", "--json"]).ok().stdout;
    let entries = record.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    entries
        .filter_map(|it| Some(format!("{} {}", it["host"].as_str()?, it["answer"]["kind"].as_str()?)))
        .collect()
}

#[test]
fn the_console_asks_once_for_a_host_and_each_answer_lasts_as_long_as_it_says() {
    let world = World::new();
    let site = sites(&world, &["now.org", "always.org", "never.org"]);
    let project = running(&world, "app", "ask");
    assert_closed(&project, "now.org").says("nowhere to ask");

    let mut console = world.lbox(["ssh-agent"]).terminal();
    console.expect("appear here");
    let five = project.sh("for n in 1 2 3 4 5; do wget -qO- http://now.org/ & done; wait").spawn();
    console.expect("now.org").expect(KEYS);
    assert_eq!((site.connections(), world.dns.queries()), (0, vec![]));
    console.send("y").expect("allowed until the box stops");
    assert_eq!(five.wait().stdout, GREETING.repeat(5));
    assert_open(&project, "now.org");

    for (host, key, is_open) in [("always.org", "a", true), ("never.org", "d", false)] {
        let client = fetch(&project, host).spawn();
        console.expect(host).expect(KEYS).send(key).expect("from now on");
        assert_eq!(client.wait().code == 0, is_open);
    }
    assert_eq!(console.send("\x03").wait(), 0);
    let expected = ["now.org nobody-to-ask", "now.org until-stop", "always.org always", "never.org never"];
    assert_eq!(answers(&project), expected);

    for _ in ["at once", "after a restart"] {
        assert_open(&project, "always.org");
        assert_closed(&project, "never.org").says("the rule `never.org` denies it");
        project.lbox(["stop"]).ok();
    }
    assert_closed(&project, "now.org").says("nowhere to ask");
    project.lbox(["net", "allow", "--remove", "always.org"]).ok();
    assert_closed(&project, "always.org").says("nowhere to ask");
}

#[test]
fn p12_an_approval_opens_no_private_address() {
    let world = World::new();
    let site = Server::http(("127.0.0.1", 8000), GREETING);
    let project = running(&world, "app", "ask");
    for word in ["yes", "always"] {
        let host = format!("{word}.example.org");
        world.dns.add(&host, "127.0.0.1");
        answer(&world, &format!("echo {word}"));
        for _ in 0..2 {
            assert_closed(&project, &format!("{host}:8000")).says("resolves to 127.0.0.1");
        }
        assert_eq!(prompts(&world).len(), 1);
    }
    assert_closed(&project, "host.lbox.internal:8000");
    assert_eq!((site.connections(), prompts(&world)), (0, vec![]));

    project.lbox(["net", "allow", "always.example.org:8000"]).ok();
    assert_open(&project, "always.example.org:8000");
}

#[test]
fn p9_an_unclear_answer_a_flood_and_silence_deny_and_are_not_remembered() {
    let world = World::new();
    let long = format!("example.org.{0}.{0}.{0}.elsewhere.net", "a".repeat(60));
    let site = sites(&world, &[&long, "example.org"]);
    let project = running(&world, "app", "ask");
    answer(&world, "echo maybe");
    assert_closed(&project, &long).says("denied on the host");
    assert!(prompts(&world)[0].contains(&format!("Host: {long}\n")));

    project.sh("for n in $(seq 40); do wget -qO- http://$n.example.org/ & done; wait").ok().says("403");
    assert!((1..8).contains(&prompts(&world).len()));
    assert_closed(&project, "example.org").says("too many requests");

    answer(&world, "sleep 4321");
    let _daemon = world.lbox(["ssh-agent", "--daemon", "--timeout", "1"]).spawn();
    wait_until("the first broker to give way", || world.processes_with("internal broker").is_empty());
    assert_closed(&project, "example.org").says("not answered in time");
    assert_eq!(site.connections(), 0);

    answer(&world, "true");
    for place in [&long, "example.org", PUBLIC_ADDRESS] {
        assert_open(&project, place);
    }
}

#[test]
fn p9_a_build_is_told_that_it_cannot_ask() {
    let world = World::new();
    let site = sites(&world, &["example.org"]);
    let project = world.project("app", json!({ "build": { "dockerfile": "Dockerfile" } }));
    project.write(".devcontainer/Dockerfile", format!("FROM {BUSYBOX}\nRUN wget -qO- http://example.org/\n"));
    project
        .lbox(["up", "--net", "ask"])
        .fails()
        .says("a build cannot ask")
        .says("lbox net allow example.org");
    assert_eq!(site.connections(), 0);

    project.lbox(["net", "allow", "example.org"]).ok();
    project.lbox(["up", "--net", "ask"]).ok();
    assert_eq!(site.connections(), 1);
}

#[test]
fn pinentry_has_a_page_for_each_answer_and_enter_denies() {
    let world = World::new();
    let _site = sites(&world, &["example.org"]);
    let screen = Run::new("Xvfb").args([":7", "-displayfd", "1", "-noreset"]).spawn();
    screen.expect("7\n");
    let xdotool = |words: &str| world.command("xdotool").env("DISPLAY", ":7").args(words.split(' '));
    let dialog =
        || xdotool("search --onlyvisible --name ^lbox$").output().stdout.lines().next().map(String::from);
    let project = running(&world, "app", "ask");

    for pages in [&["Tab space", "Return"][..], &["Tab space", "shift+Tab space"]] {
        wait_until("the last dialog to close", || dialog().is_none());
        let client = fetch(&project, "example.org")
            .env("DISPLAY", ":7")
            .env("LBOX_PINENTRY", "pinentry-gtk-2")
            .spawn();
        let mut last = None;
        for keys in pages {
            let window = wait_for("the next page", || dialog().filter(|it| Some(it) != last.as_ref()));
            xdotool(&format!("windowfocus --sync {window} key {keys}")).ok();
            last = Some(window);
        }
        client.wait();
    }
    assert_eq!(answers(&project), ["example.org denied", "example.org always"]);
}
