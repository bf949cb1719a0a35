//! `lbox build --push`, and who can use the result.

use super::cache::ran;
use super::{build, configure_build, in_result, on_busybox, with_dockerfile};
use crate::rig::{DEBIAN, Project, Run, World, cached, json};

const PREBUILT: &str = "localhost:5000/prebuilt";
const CHANGES: &str = "\
    RUN mkdir /fresh && touch /fresh/old /gone
    RUN rm -r /fresh /gone && mkdir /fresh && echo text > /fresh/new
    RUN chown 1000:50 /fresh/new && chmod 4750 /fresh/new && ln /fresh/new /fresh/linked
    ENV WORD=built";
const LOOK: &str = "echo $WORD; test ! -e /gone && stat -c '%n %u:%g %a %h' /fresh/*";
const SEEN: &str = "built\n/fresh/linked 1000:50 4750 2\n/fresh/new 1000:50 4750 2\n";

/// Runs a program with rootless Podman at hand.
fn with_podman(project: &Project<'_>, world: &World, program: &str) -> Run {
    let bins = ["podman/bin", "devcontainer-client/bin"].map(|bin| cached(bin).display().to_string());
    let scratch = world.user.home.join("tmp");
    (project.command("env").arg(program))
        .env("PATH", format!("{}:{}", bins.join(":"), Run::PATH))
        .env("TMPDIR", &scratch)
        .env("XDG_RUNTIME_DIR", &scratch)
}

fn set_podman_up(world: &World) {
    world.folder("tmp");
    let settings = world.folder(".config/containers");
    settings.write("policy.json", r#"{"default": [{"type": "insecureAcceptAnything"}]}"#);
    settings.write("storage.conf", "[storage]\ndriver = 'overlay'\n");
    settings.write("registries.conf", "[[registry]]\nlocation = 'localhost:5000'\ninsecure = true\n");
    let engine = "[engine]\nruntime = 'runc'\ncgroup_manager = 'cgroupfs'\nevents_logger = 'file'\nlock_type = 'file'\n";
    let networks = json!(settings.path.join("networks"));
    let network = format!("[network]\nnetwork_backend = 'netavark'\nnetwork_config_dir = {networks}\n");
    settings.write("containers.conf", format!("{engine}{network}[containers]\nnetns = 'host'\n"));
}

#[test]
fn podman_and_the_reference_cli_run_a_pushed_image() {
    let world = World::new();
    let project = on_busybox(&world, "app", CHANGES);
    project.configure(json!({
        "build": { "dockerfile": "../Dockerfile" },
        "remoteUser": "dev",
        "updateRemoteUserUID": false,
        "postCreateCommand": "id -un > /tmp/created",
    }));
    project.lbox(["build", "--push", PREBUILT]).ok();
    world.lbox(["images"]).ok().prints(PREBUILT).prints("built 2");
    assert!(world.registry.log().contains("&from=busybox"), "the base layer was not mounted");

    set_podman_up(&world);
    let user = world.project("user", json!({ "image": PREBUILT }));
    let podman = |words: &[&str]| with_podman(&user, &world, "podman").args(words).ok();
    assert_eq!(podman(&["run", "--rm", PREBUILT, "sh", "-c", LOOK]).stdout, SEEN);
    podman(&["history", "--no-trunc", PREBUILT]).prints("RUN chown 1000:50 /fresh/new");

    let cli = |verb| {
        with_podman(&user, &world, "devcontainer").args([
            verb,
            "--docker-path",
            "podman",
            "--workspace-folder",
            ".",
        ])
    };
    cli("up").ok();
    assert_eq!(cli("exec").args(["sh", "-c", "id -un; cat /tmp/created"]).ok().stdout, "dev\ndev\n");
    podman(&["rm", "--all", "--force", "--time", "0"]);

    world.lbox(["pull", PREBUILT]).ok();
    assert_eq!(in_result(&user, &format!("cat /tmp/created; {LOOK}")), format!("dev\n{SEEN}"));
}

#[test]
fn cache_from_saves_the_unchanged_steps_in_a_fresh_store() {
    let world = World::new();
    let steps =
        "RUN echo ran first; echo kept > /first\nRUN echo ran second\nCOPY note /\nRUN echo ran third";
    let [maker, user, stranger] = ["maker", "user", "stranger"].map(|name| {
        let project = on_busybox(&world, name, steps);
        project.write("note", name);
        project
    });
    let elsewhere = world.folder("elsewhere");
    let pushed = maker.lbox(["build", "--push", PREBUILT]).env("XDG_DATA_HOME", &elsewhere.path).ok();
    assert_eq!(ran(&pushed), "first second third");

    configure_build(&user, json!({ "cacheFrom": ["localhost:5000/absent", PREBUILT] }));
    assert_eq!(ran(&build(&user).ok()), "third");
    assert_eq!(in_result(&user, "cat /first /note"), "kept\nuser");
    assert_eq!(ran(&build(&stranger).ok()), "first second third");
}

#[test]
fn a_file_capability_survives_a_push() {
    let world = World::new();
    let dockerfile = format!("FROM {DEBIAN}\nRUN cp /bin/true /able && setcap cap_net_raw+ep /able");
    with_dockerfile(&world, "app", &dockerfile).lbox(["build", "--push", PREBUILT]).ok();
    world.lbox(["pull", PREBUILT]).ok();
    let user = world.project("user", json!({ "image": PREBUILT }));
    assert_eq!(in_result(&user, "getcap /able"), "/able cap_net_raw=ep\n");
}
