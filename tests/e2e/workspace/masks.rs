//! Hidden and read-only paths.

use super::{on_host, repository};
use crate::engine::{NESTED, Podman};
use crate::rig::*;

/// Tries each way around a mask, in the project at `$0`. Prints what it can read, and writes what it can.
const LIFT: &str = r#"exec 2>/dev/null; mkdir -p /again /parent; cd "$0"
    mount -o bind . /again; mount -o bind deep /parent
    for path in .env keys ci deep/er/a.pem deep/er deep; do mount -o remount,bind,rw $path; umount -l $path; done
    mv deep moved; mv ci ci2 && mkdir ci
    for top in . /again; do cat $top/.env $top/keys/k $top/*/er/a.pem; echo box >$top/ci/job; done
    cat /parent/er/a.pem; echo tried"#;

fn with_secrets<'a>(world: &'a World, name: &str, configuration: serde_json::Value) -> Project<'a> {
    let project = world.project(name, configuration);
    for path in [".env", "keys/k", "deep/er/a.pem"] {
        project.write(path, "CANARY=canary\n");
    }
    project.write("ci/job", "host");
    project
}

fn wait_for_stop(world: &World) {
    wait_until("the box to stop", || world.processes_with("internal supervisor").is_empty());
}

#[test]
fn p7_masks_hold_against_root_and_a_privileged_container() {
    let world = World::new();
    world.settings(&format!("{}\n[projects.'~/masked']\nhidden = ['.env']", Podman::Debian.settings()));
    let configuration = |lbox| {
        let again = "type=bind,source=${localWorkspaceFolder}/deep,target=/second";
        json!({ "image": BUSYBOX, "privileged": true, "mounts": [again], "customizations": { "lbox": lbox } })
    };
    let nested = |project: &Project, name: &str| {
        let run = format!("exec -- docker run --rm --privileged -v /workspaces/{name}:/w {NESTED} sh -c");
        project.lbox(run.split(' ')).args([LIFT, "/w"]).ok().prints("tried").stdout
    };

    let open = with_secrets(&world, "open", configuration(json!({})));
    open.lbox(["up", "--trust"]).ok().says("may hold secrets: .env, deep/er/a.pem;");
    assert!(nested(&open, "open").matches("canary").count() >= 3);
    assert_eq!(open.read("ci/job"), "box\n");

    let masked =
        with_secrets(&world, "masked", configuration(json!({ "hidden": ["/keys/"], "readOnly": ["ci"] })));
    masked.write(".lboxignore", "*.pem\n!.env\nlink\n");
    on_host(&masked, "ln -s ci/job link");
    assert!(!masked.lbox(["up", "--trust"]).ok().stderr.contains("may hold secrets"));
    assert_eq!(masked.sh("cat /second/er/a.pem link ci/job; touch deep/er/new").ok().stdout, "host");
    assert_eq!(nested(&masked, "masked"), "tried\n");
    assert_eq!(masked.root_sh(LIFT).arg("/workspaces/masked").ok().stdout, "tried\n");
    assert_eq!(masked.read("ci/job"), "host");
    assert_eq!(masked.read("deep/er/a.pem"), "CANARY=canary\n");

    // A nested container may detach the whole workspace, and the masks with it.
    let run = format!("exec -- docker run --rm --privileged -v /workspaces/masked:/w {NESTED} sh -c");
    let detached = "cd /w; umount -l /w; mv .env plain";
    masked.lbox(run.split(' ')).arg(detached).fails().says("Device or resource busy");

    masked.lbox(["stop"]).ok();
    on_host(&masked, "mv .env plain");
    assert_eq!(masked.sh("cat plain").ok().says("plain stays hidden").stdout, "");
}

#[test]
fn only_the_user_lifts_a_mask_and_a_lost_one_stops_the_box() {
    let world = World::new();
    let project = with_secrets(&world, "app", json!({ "image": BUSYBOX }));
    project.write(".lboxignore", ".env\n/deep/er/a.pem\n");
    project.lbox(["up"]).ok();
    project.sh("echo keys >.lboxignore; cat keys/k").ok().prints("canary");
    project.lbox(["rm", "--force"]).ok();
    assert_eq!(project.lbox(["run", "--", "cat", ".env", "ci/job"]).ok().stdout, "host");
    on_host(&project, "mv deep moved");
    project.lbox(["up"]).ok().says(".env is no longer hidden").says("moved/er/a.pem stays hidden");
    assert_eq!(project.sh("cat .env moved/er/a.pem; ls keys").ok().stdout, "");

    on_host(&project, "echo canary >new && mv new .env");
    wait_for_stop(&world);
    let next = project.sh("cat .env").ok().says("the hidden path .env was replaced");
    assert_eq!(next.stdout, "");
    let running = project.sh("echo ready; sleep 999").spawn();
    running.expect("ready");
    on_host(&project, "mkdir -p a/b && echo canary >a/b/.env");
    running.wait().says("a/b/.env is new, and should be hidden");
    project.lbox(["audit"]).ok().prints("a/b/.env is new");

    project.lbox(["up", "--trust"]).ok();
    project.sh("cat .env").ok().prints("canary");
    project.write(".lboxignore", "[z-a]");
    project.lbox(["up"]).fails().says("invalid pattern");
}

#[test]
fn in_review_mode_the_host_may_replace_and_add_hidden_files() {
    let world = World::new();
    let project = with_secrets(&world, "app", json!({ "image": BUSYBOX }));
    project.write(".lboxignore", ".env\nkeys\n*.pem\n.env.local\n");
    project.lbox(["up", "--review"]).ok();
    project.sh("touch deep/er/new; ! echo box >.env").ok();
    on_host(&project, "echo canary >new && mv new .env && echo canary | tee keys/new >.env.local");
    let more = "mkdir -p a/b/keys; echo canary | tee top.pem deep/b.pem a/b/.env a/b/keys/k ../far >saving
        mv saving a/saved.pem; mv ../far a/far.pem; mv deep/er/a.pem a/moved; echo plain >a/b/plain";
    on_host(&project, more);
    let look =
        "grep -r canary .; cat .env.local top.pem deep/b.pem a/b/keys/k a/moved 2>&-; find a | sort | xargs";
    let seen = project.root_sh(look).ok();
    assert_eq!((seen.stdout.as_str(), seen.stderr.as_str()), ("a a/b a/b/plain\n", ""));
    project.sh("mkdir own; echo box | tee own.pem >>a/b/plain; rm -r own ci; mv own.pem a/b").ok();
    let diff = project.lbox(["diff", "--stat"]).ok().prints("deep/er/new").stdout;
    assert!(!diff.contains(".env") && !diff.contains("keys"), "{diff}");

    // The box keeps a file that it has seen, whatever the host calls it.
    on_host(&project, "mv .devcontainer/devcontainer.json known.pem");
    wait_for_stop(&world);
    on_host(&project, "mv known.pem .devcontainer/devcontainer.json");
    world.take_fuse_away();
    project.lbox(["up"]).ok().says("known.pem should be hidden, but the box knows it as").says("/dev/fuse");
    project.write("late.pem", "canary");
    wait_for_stop(&world);
}

#[test]
fn builds_env_files_and_services_get_nothing_hidden() {
    let world = World::new();
    let configuration = json!({ "dockerComposeFile": "../compose.yaml", "service": "app",
        "workspaceFolder": "/w", "overrideCommand": true });
    let project = with_secrets(&world, "app", configuration);
    let steps = "COPY . /copy\nRUN --mount=type=secret,id=key cat /run/secrets/key >/secret || true";
    project.write("Dockerfile", format!("FROM {BUSYBOX}\n{steps}\n"));
    let services = json!({ "secrets": { "key": { "file": "keys/k" } }, "services": {
        "app": { "build": { "context": ".", "secrets": ["key"] }, "volumes": [".:/w"], "env_file": ".env" },
        "side": { "image": BUSYBOX, "command": "sleep 999", "stop_signal": "SIGKILL", "volumes": ["./deep:/d"] },
    }});
    project.write("compose.yaml", services.to_string());
    let count = || {
        let own = project.sh("env; cat /secret /copy/.env /copy/keys/k; true").ok().stdout;
        let side = project.lbox(["exec", "--service", "side", "--", "cat", "/d/er/a.pem"]).ok().stdout;
        (own + &side).matches("canary").count()
    };
    project.lbox(["up", "--trust"]).ok();
    assert_eq!(count(), 5);
    project.write(".lboxignore", ".env\nkeys\n*.pem\n");
    project.lbox(["rebuild", "--trust"]).ok().says(".env is not read: it is hidden");
    assert_eq!(count(), 0);
}

#[test]
fn git_in_the_box_commits_no_loss_of_a_hidden_file() {
    let world = World::new();
    let project = repository(&world, "app");
    project.write(".lboxignore", ".env\nkeys\n");
    let commit = "mkdir keys; echo canary | tee .env >keys/k; touch -d yesterday .env keys/k; git add .; git commit -qm Keys";
    on_host(&project, commit);
    project.lbox(["up"]).ok();
    project.sh("! cat .env && echo more >>README.md && git add -A && git commit -qm More").ok();
    assert_eq!(on_host(&project, "git show --name-only --format= && git status --short"), "README.md\n");
    project.lbox(["stop"]).ok();
    on_host(&project, "git update-index --index-version 4");
    assert_eq!(project.sh("git status --short").ok().stdout, "");
}
