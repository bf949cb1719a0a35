//! The calls that the Dev Containers extension is known to make.

use std::fs;

use serde_json::Value;

use super::{docker, world};
use crate::rig::{BUSYBOX, json, wait_until};

#[test]
fn the_extension_finds_a_box_and_works_in_it() {
    let world = world();
    let docker = |words: &str| docker(&world, words);
    let config = json!({ "image": BUSYBOX, "remoteUser": "dev", "mounts": ["source=cache,target=/cache,type=volume"] });
    let project = world.project("app", config);
    let up = project.lbox(["up", "--json"]).ok().json();
    let (name, workspace) = (up["name"].as_str().unwrap(), up["remoteWorkspaceFolder"].as_str().unwrap());

    docker("-v").ok().prints("Docker version 2");
    docker("version").ok().prints("Server: lbox");
    docker("version --format {{.Server.APIVersion}}").ok().prints("1.4");
    assert!(docker("version --format").arg("{{json .}}").ok().json()["Client"]["Version"].is_string());
    assert_eq!(docker("context ls --format").arg("{{json .}}").ok().json()["Current"], true);
    docker("info").ok().prints("Running: 1");
    assert_eq!(docker("volume ls -q").ok().stdout, format!("{name}_cache\n"));

    let id = docker("ps -q").ok().stdout.trim().to_owned();
    assert_eq!(world.lbox(["docker", "ps", "-q"]).ok().stdout.trim(), id);
    assert_eq!(docker("ps -q -a --filter label=devcontainer.local_folder=/other").ok().stdout, "");
    let found = docker(&format!("inspect --type container {id} {} {name} /{name}", &id[..5])).ok().json();
    assert_eq!(found, json!([found[0], found[0], found[0], found[0]]));
    assert_eq!(
        (&found[0]["Name"], &found[0]["State"]["Running"]),
        (&json!(format!("/{name}")), &json!(true))
    );
    for image in [&found[0]["Image"], &found[0]["Config"]["Image"]] {
        assert_eq!(
            docker("inspect --type image").arg(image.as_str().unwrap()).ok().json()[0]["Id"],
            found[0]["Image"]
        );
    }
    assert_eq!(
        docker("inspect --type container nothing").fails().says("No such container").json(),
        json!([])
    );

    let exec = |options: &str, script: &str| docker(&format!("exec {options} {id} sh -c")).arg(script);
    let bytes: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    assert!(exec("-i", "cat").stdin(bytes.clone()).ok().stdout_bytes == bytes);
    assert_eq!(exec("-u dev", "cat; id -un; pwd").stdin("unread").ok().stdout, format!("dev\n{workspace}\n"));
    let failed = exec("-e A=b=c -w /tmp", "echo $A $PWD $(id -u); echo bad >&2; exit 7").fails();
    assert_eq!((failed.code, &*failed.stdout, &*failed.stderr), (7, "b=c /tmp 0\n", "bad\n"));
    let own_options = ["docker", "exec", name, "echo", "-C", "x", "--", "--help"];
    assert_eq!(world.lbox(own_options).ok().stdout, "-C x -- --help\n");
    exec("-t", "tty").ok().prints("/dev/pts/");
    exec("-it", "true").fails().says("not a TTY");
    let mut terminal = exec("-it", "stty size; read word; echo got-$word; exit 3").terminal();
    assert_eq!(terminal.expect("24 80").send("this\r").expect("got-this").wait(), 3);
    exec("-du dev", "until [ -e go ]; do sleep 0.1; done; echo still here; touch done").ok();
    project.write("go", "");
    wait_until("the detached command", || project.has("done"));
    for (words, code) in
        [("ID nothing", 127), ("ID /etc", 126), ("nothing true", 1), ("--nothing ID true", 125)]
    {
        assert_eq!(docker(&format!("exec {}", words.replace("ID", &id))).fails().code, code, "{words}");
    }

    let events = docker("events --filter event=start --filter event=die --format").arg("{{json .}}").spawn();
    // Nothing tells when it has begun to watch.
    wait_until("an event", || {
        docker(&format!("stop {id}")).ok();
        docker(&format!("start {id}")).ok();
        events.stdout().contains("\"Action\":\"start\"")
    });
    project.lbox(["stop"]).ok();
    wait_until("the last event to be the end", || {
        let last = events.stdout().lines().last().and_then(|line| serde_json::from_str::<Value>(line).ok());
        last.is_some_and(|last| last["status"] == "die" && last["Actor"]["ID"] == found[0]["Id"])
    });
    assert_eq!(docker("ps -q").ok().stdout, "");
    assert_eq!(docker("ps -a --format {{.Names}}:{{.State}}").ok().stdout, format!("{name}:exited\n"));
    exec("-i", "true").fails().says("is not running");
    assert_eq!(docker(&format!("inspect {id}")).ok().json()[0]["Config"], found[0]["Config"]);
    docker(&format!("rm -f {id}")).fails().says("lbox open --editor code");
    project.lbox(["ls"]).ok().prints(name);
}

#[test]
fn unknown_calls_are_logged_within_bounds_and_without_values() {
    let world = world();
    let log = world.user.home.join(".local/share/lbox/docker-shim.log");
    docker(&world, "exec --novel -e TOKEN=canary app \x1b[2J").fails().says(log.to_str().unwrap());
    let text = fs::read_to_string(&log).unwrap();
    assert!(
        text.contains("exec --novel -e TOKEN=... app") && !text.contains("canary") && !text.contains('\x1b')
    );

    world.user.write(&log, "x".repeat(100_000));
    docker(&world, "version --format {{.Novel}}").fails().says("no field .Novel");
    assert!(fs::read_to_string(&log).unwrap().ends_with("Z version --format {{.Novel}}\n"));
    assert!(log.metadata().unwrap().len() < 100);
}
