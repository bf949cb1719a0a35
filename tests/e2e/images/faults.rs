//! Pulls that fail, stall, are killed or meet each other.

use std::fs;
use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::{Arc, OnceLock};

use nix::sys::signal::Signal;

use super::{box_of, count_in_store, stored};
use crate::rig::*;

/// The registry on another port, where each connection stalls in the middle of a layer.
struct Bottleneck {
    opened: Arc<OnceLock<()>>,
    _server: Server,
}

impl Bottleneck {
    const IMAGE: &str = "localhost:5001/busybox";

    fn start() -> Self {
        Self::after(300_000)
    }

    fn after(bytes: u64) -> Self {
        let opened = Arc::<OnceLock<()>>::default();
        let gate = opened.clone();
        let server = Server::tcp(("127.0.0.1", 5001), move |mut client| {
            let mut registry = TcpStream::connect((Ipv4Addr::LOCALHOST, 5000))?;
            let (mut from, mut to) = (client.try_clone()?, registry.try_clone()?);
            std::thread::spawn(move || io::copy(&mut from, &mut to));
            io::copy(&mut (&registry).take(bytes), &mut client)?;
            gate.wait();
            io::copy(&mut registry, &mut client).map(drop)
        });
        Self { opened, _server: server }
    }

    fn open(&self) {
        self.opened.get_or_init(|| ());
    }
}

impl Drop for Bottleneck {
    fn drop(&mut self) {
        self.open();
    }
}

#[track_caller]
fn assert_nothing_is_left(world: &World) {
    assert!(stored(world).is_empty());
    assert_eq!(count_in_store(world, "scratch"), 0);
}

#[test]
fn an_unknown_image_is_named_and_leaves_no_box() {
    let world = World::new();
    let project = world.project("app", json!({ "image": "localhost:5000/absent" }));
    project.lbox(["up"]).fails().says("localhost:5000/absent").says("no such image").says("name and tag");
    assert_eq!(world.lbox(["ls", "--json"]).ok().json(), json!([]));
    world.lbox(["pull", &format!("{BUSYBOX}@sha256:{}", "0".repeat(64))]).fails().says("no such image");
    world.lbox(["pull", "Not A Name"]).fails().says("Not A Name").says("hint:");
    assert_nothing_is_left(&world);
}

#[test]
fn a_wrong_digest_and_a_corrupt_layer_are_refused() {
    let world = World::new();
    let kind = "application/vnd.oci.image.layer.v1.tar";
    let [promised, served] = ["good", "evil"].map(|content| Layer::new().file("file", content).into_tar());
    let swapped = world.image(BUSYBOX).raw_layer(kind, &promised, &promised).push("swapped");
    fs::write(world.registry.blob_path(&swapped.layers[1]), served).unwrap();
    world.lbox(["pull", &swapped.reference]).fails().says("but should have").says(&swapped.layers[1]);

    let broken = b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xff\xff\xff\xff";
    let corrupt = world.image(BUSYBOX).raw_layer(&format!("{kind}+gzip"), broken, &promised).push("corrupt");
    world.lbox(["pull", &corrupt.reference]).fails().says("corrupt:").says("rebuild the image");
    assert_nothing_is_left(&world);
}

#[test]
fn a_registry_that_stalls_is_given_up() {
    let world = World::new();
    let _silent = Server::silent(("127.0.0.1", 5001));
    world.settings("[registries]\ntimeout = 1\n");
    world.lbox(["pull", "localhost:5001/busybox"]).fails().says("sent nothing for 1 s").says("`timeout`");
    assert_nothing_is_left(&world);
}

#[test]
fn a_terminal_shows_progress_and_ctrl_c_ends_the_pull() {
    let world = World::new();
    let bottleneck = Bottleneck::start();
    let mut interrupted = world.lbox(["pull", Bottleneck::IMAGE]).terminal();
    interrupted.expect("Pulling").expect("=>").expect("KiB/").send("\x03");
    assert_eq!(interrupted.wait(), 130);

    let mut terminal = world.lbox(["pull", Bottleneck::IMAGE]).terminal();
    terminal.expect("=>");
    bottleneck.open();
    assert_eq!(terminal.expect("Pulled").wait(), 0);
}

#[test]
fn a_killed_pull_leaves_no_process_and_the_next_one_clears_up() {
    let world = World::new();
    world.settings("[registries]\ntimeout = 600\n");
    // A layer is unpacked in pieces, and busybox's is too small to have any written before its end.
    let _bottleneck = Bottleneck::after(8 << 20);
    let pull = world.lbox(["pull", "localhost:5001/debian"]).spawn();
    let scratch = world.user.home.join(".local/share/lbox/images/v1/scratch");
    wait_until("a half-written layer", || Run::new("find").arg(&scratch).output().stdout.contains("/bin"));
    pull.signal(Signal::SIGKILL);
    wait_until("the pull's processes to end", || world.processes_with("lbox pull").is_empty());
    assert!(stored(&world).is_empty());
    assert_eq!(count_in_store(&world, "layers"), 0);

    box_of(&world, "app", BUSYBOX).sh("true").ok();
    assert_eq!(count_in_store(&world, "scratch"), 0);
}

#[test]
fn gc_leaves_a_pull_alone_or_waits_for_it() {
    let world = World::new();
    let bottleneck = Bottleneck::start();
    let project = world.project("app", json!({ "image": Bottleneck::IMAGE }));
    let up = project.lbox(["up"]).spawn();
    wait_until("a half-written layer", || count_in_store(&world, "scratch") == 1);
    let waiting = world.lbox(["gc", "--all", "--wait"]).spawn();
    waiting.expect("Waiting for a pull");
    world.lbox(["gc", "--dry-run"]).ok().says("under way").prints("Nothing to free");
    bottleneck.open();
    assert_eq!((up.wait().code, waiting.wait().code), (0, 0));
    assert_eq!(stored(&world).len(), 1);
    project.sh("true").ok();
}

#[test]
fn concurrent_pulls_fetch_a_shared_layer_once() {
    let world = World::new();
    let images =
        ["a", "b", "c", "c"].map(|name| world.image(BUSYBOX).layer(Layer::new().file(name, "")).push(name));
    let pulls = images.each_ref().map(|image| world.lbox(["pull", &image.reference]).spawn());
    for output in pulls.map(Running::wait) {
        assert_eq!(output.code, 0, "{output}");
    }
    assert_eq!((stored(&world).len(), count_in_store(&world, "layers")), (3, 4));
    let downloads = wait_for("the access log", || {
        Some(world.registry.log().matches(&images[0].layers[0]).count()).filter(|count| *count > 0)
    });
    assert_eq!(downloads, 1);
    box_of(&world, "app", &images[2].reference).sh("test -f /c").ok();
}
