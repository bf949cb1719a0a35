//! Denials explain themselves: in the reply, and through `lbox status`.

use super::{assert_closed, running, sites};
use crate::rig::*;

#[test]
fn a_box_learns_what_is_allowed_what_was_refused_and_what_to_ask_for() {
    let world = World::new();
    let site = sites(&world, &["good.example", "closed.example"]);
    let project = world.project("app", json!({ "image": DEBIAN, "remoteUser": "vscode" }));
    project.lbox(["net", "allow", "good.example"]).ok();
    project.lbox(["secret", "add", "TOKEN", "--host", "api.example"]).stdin("canary-value").ok();
    project.lbox(["up", "--net", "allowlist"]).ok();

    let reply = project.sh("curl -sS http://closed.example/").ok().prints("refused closed.example:80");
    reply.prints("not a fault").prints("ask the user").prints("lbox net allow closed.example:80");
    project.sh("curl -sS https://closed.example/").fails().says("access denied");
    assert_eq!(site.connections(), 0);

    let shown = project.sh("lbox status").ok().prints("allowlist").prints("  good.example\n");
    let shown = shown.prints("$TOKEN for api.example").prints("lbox net allow closed.example:443");
    let inside = project.root_sh("lbox status --json").ok();
    for private in ["canary-value", world.user.home.to_str().unwrap()] {
        assert!(!shown.stdout.contains(private) && !inside.stdout.contains(private), "{private}");
    }
    let (inside, outside) = (inside.json(), project.lbox(["status", "--json"]).ok().json());
    for status in [&inside, &outside] {
        assert_eq!((&status["mode"], &status["allow"][0]), (&json!("allowlist"), &json!("good.example")));
        assert_eq!(status["refused"][0]["command"], "lbox net allow closed.example:443");
    }

    project.sh("lbox net allow closed.example").fails().says("on the host");
    project.sh("curl -fsS http://closed.example/").fails().says("403");
    project.lbox(["stop"]).ok();
    project.lbox(["net", "check", "api.example"]).ok().prints("the secret TOKEN");
    project.lbox(["status"]).ok().prints("stopped").prints("good.example").prints("$TOKEN");
}

#[test]
fn busybox_and_the_host_image_have_the_command_too() {
    let world = World::new();
    let project = running(&world, "app", "none");
    assert_closed(&project, PUBLIC_ADDRESS);
    project.sh("lbox status").ok().prints("Network: none").prints(PUBLIC_ADDRESS);

    let bare = world.folder("bare");
    bare.lbox(["up"]).ok();
    bare.sh("lbox status").ok().prints("Network: open");
}
