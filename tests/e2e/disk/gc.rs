//! `lbox gc`. Its meeting with a pull is in `images/faults.rs`.

use std::fs;
use std::path::Path;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::data;
use crate::build::{build, on_busybox};
use crate::compose;
use crate::engine::{NESTED, Podman};
use crate::features::{id, publish};
use crate::rig::*;

/// Every path of the store and the caches.
fn listing(world: &World) -> String {
    let (data, cache) = (data(world), world.user.home.join(".cache/lbox"));
    let folders = ["images", "reowned-v1", "build-caches-v1", "traces"].map(|name| data.join(name));
    Run::new("find").args(folders).arg(cache).output().stdout
}

fn gc(world: &World, flags: &[&str]) -> Value {
    world.lbox(["gc", "--json"]).args(flags).ok().json()
}

fn names(world: &World) -> Vec<String> {
    let images = world.lbox(["images", "--json"]).ok().json();
    let names = images.as_array().unwrap().iter().flat_map(|image| image["references"].as_array().unwrap());
    let mut names: Vec<_> = names.map(|name| name.as_str().unwrap().replace(":latest", "")).collect();
    names.sort();
    names
}

/// What killed commands leave, a killed `lbox gc` among them.
fn plant_leftovers(world: &World, live_place: &Path) {
    let plant = |name: &str, content: String| world.user.write(&data(world).join(name), content);
    for name in [
        "images/v1/scratch/half/fs/file",
        "images/v1/drafts/half/changes/file",
        "images/v1/layers/.gone-1/fs/file",
        "boxes/0000000000000001/files-1/changes/file",
        "boxes/0000000000000002/review/changes/work",
        "boxes/0000000000000001-run.dead/files-1/changes/file",
        "agent/build-0000000000000001/note",
        "watch-0000000000000001-run.dead/audit.jsonl",
    ] {
        plant(name, "left".into());
    }
    plant("traces/dead.json", json!({ "version": 1, "places": ["/gone"] }).to_string());
    plant("traces/live.json", json!({ "version": 1, "places": [live_place] }).to_string());
    let known_hosts = fs::read_to_string(data(world).join("ssh/known_hosts")).unwrap();
    plant("ssh/known_hosts", known_hosts + "gone.lbox ssh-ed25519 AAAA\n");
}

#[test]
fn it_frees_what_no_box_uses_and_nothing_else() {
    let world = World::new();
    world.lbox(["gc"]).ok().prints("Nothing to free");
    let image = |name: &str| world.image(BUSYBOX).layer(Layer::new().file(name, name)).push(name).reference;
    let (of_run, of_removed) = (image("of-run"), image("of-removed"));
    let mount = "RUN --mount=type=cache,target=/cache touch /cache/file /made";

    let stopped = on_busybox(&world, "stopped", mount);
    stopped.lbox(["up"]).env("LBOX_NO_IDMAP", "1").ok();
    stopped.sh("echo mine > /own").ok();
    stopped.lbox(["ssh-config"]).ok();
    stopped.lbox(["stop"]).ok();

    publish(&world, "tool", json!({}));
    let removed = world.project(
        "removed",
        json!({
            "build": { "dockerfile": "Dockerfile" },
            "features": { id("tool"): {} },
            "mounts": ["type=volume,source=kept,target=/kept"],
        }),
    );
    removed.write(".devcontainer/Dockerfile", format!("FROM {of_removed}\n{mount}\n"));
    removed.lbox(["up"]).env("LBOX_NO_IDMAP", "1").ok();
    removed.lbox(["rm", "--force"]).ok();
    build(&on_busybox(&world, "tagged", "COPY Dockerfile /")).args(["--tag", "localhost/named"]).ok();

    // With no network, a run has no record.
    let script = "echo ready; read line; cat /of-run";
    let mut run =
        world.folder("run").lbox(["run", "--net", "none", "--image", &of_run, "sh", "-c", script]).spawn();
    run.expect("ready");
    plant_leftovers(&world, &stopped.path);

    // A record that cannot be read keeps every image.
    let boxes = fs::read_dir(data(&world).join("boxes")).unwrap();
    let record = boxes.map(|dir| dir.unwrap().path().join("box.json")).find(|it| it.exists()).unwrap();
    let (sound, before) = (fs::read(&record).unwrap(), listing(&world));
    for (content, cause) in [("{", "is damaged"), (r#"{"version":2}"#, "has format version 2")] {
        fs::write(&record, content).unwrap();
        let foreseen = world.lbox(["gc", "-n", "--json"]).ok().says("kept all images").says(cause).json();
        assert_eq!((&foreseen["images"], &foreseen["freed"]["layers"]), (&json!([]), &Value::Null));
        assert_eq!(foreseen["freed"]["boxFolders"]["count"], 3);
    }
    fs::write(&record, sound).unwrap();

    let shown = world.lbox(["gc", "--dry-run"]).ok().prints(&format!("Would remove the image {of_removed}"));
    shown.prints("built layers").prints("Would free").says("localhost/named").says("not applied");
    let foreseen = gc(&world, &["--dry-run"]);
    assert_eq!(listing(&world), before);

    let done = gc(&world, &[]);
    assert_eq!(done["freed"], foreseen["freed"]);
    let counts = [
        ("images", 2),
        ("layers", 1),
        ("reownedLayers", 1),
        ("cacheMounts", 1),
        ("features", 2),
        ("unfinished", 3),
        // One is that of the build without a box.
        ("boxFolders", 3),
        ("traces", 1),
        ("sshEntries", 1),
    ];
    for (kind, count) in counts {
        assert_eq!(done["freed"][kind]["count"], count, "{kind} in {done:#}");
    }
    for kind in ["builtLayers", "cachedSteps", "sockets"] {
        assert!(done["freed"][kind]["count"].as_u64() > Some(0), "{kind} in {done:#}");
    }
    assert!(done["freed"]["reownedLayers"]["size"].as_u64() > Some(500_000), "{done:#}");
    assert_eq!(gc(&world, &[])["freed"], json!({}));
    assert_eq!(names(&world), ["localhost/named", BUSYBOX, &of_run]);
    for (name, stays) in [
        ("traces/live.json", true),
        ("boxes/0000000000000002/review/changes/work", true),
        ("watch-0000000000000001-run.dead", false),
        ("agent/build-0000000000000001", false),
    ] {
        assert_eq!(data(&world).join(name).exists(), stays, "{name}");
    }

    run.send("\n");
    run.wait().prints("of-run");
    stopped.sh("test -f /made && cat /own").ok().prints("mine");
    let rebuilt = build(&stopped).ok();
    assert!(!rebuilt.stderr.contains("RUN") && !rebuilt.stderr.contains("Pulling"), "{rebuilt}");

    // Each command that it names works.
    stopped.lbox(["stop"]).ok();
    fs::remove_dir_all(&stopped.path).unwrap();
    let advice = gc(&world, &["--dry-run"]);
    let kept = advice["kept"].as_array().unwrap().iter().rev();
    let commands: Vec<_> = kept.filter_map(|kept| kept["command"].as_str()).collect();
    assert!(matches!(commands[..], [_, _, _, "lbox gc --all"]), "{advice:#}");
    for command in commands {
        world.lbox(command.split(' ').skip(1)).ok();
    }
    for folder in
        ["boxes", "images/v1/layers", "images/v1/built", "images/v1/images", "reowned-v1", "volumes"]
    {
        assert_eq!(fs::read_dir(data(&world).join(folder)).unwrap().count(), 0, "{folder}");
    }
}

#[test]
fn running_services_and_nested_containers_outlive_it() {
    let world = World::new();
    world.settings(&Podman::Debian.settings());
    let image = |name: &str| world.image(BUSYBOX).layer(Layer::new().file(name, name)).push(name).reference;
    let (of_web, unused) = (image("of-web"), image("unused"));
    let services = "services:
      app: { image: BUSYBOX, command: sleep 999, volumes: ['..:/workspace'] }
      web: { build: ., command: httpd -f -h /, restart: always }";
    let project = compose::project(&world, services);
    project.write(".devcontainer/Dockerfile", format!("FROM {of_web}\nRUN cp /of-web /built\n"));
    project.lbox(["up"]).ok();
    project.sh(&format!("docker run -d --name old {NESTED} sleep 999")).ok();
    world.lbox(["pull", &unused]).ok();

    assert_eq!(gc(&world, &["--all"])["images"], json!([unused + ":latest"]));
    // A service that starts again opens its files afresh.
    let [server] = &world.processes_with("httpd -f")[..] else { panic!("not one server") };
    server.signal(Signal::SIGKILL);
    wait_until("its end", || !world.processes().contains(server));
    let fetch = || project.sh("wget -qO- web/built web/of-web").output().stdout;
    wait_until("the service", || fetch() == "of-webof-web");
    project.sh(&format!("docker exec old true && docker run --rm {NESTED} true")).ok();

    project.lbox(["stop"]).ok();
    assert_eq!(gc(&world, &["--all"])["images"], json!([]));
    project.sh("docker start old").ok();
    wait_until("the service", || fetch() == "of-webof-web");
}
