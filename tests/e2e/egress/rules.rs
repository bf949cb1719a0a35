//! Where modes and rules come from, and who wins.

use std::fs;

use super::*;

const NAMES: [&str; 3] = ["a.example.org", "b.example.org", "c.example.org"];

#[test]
fn modes_and_rules_apply_at_once_and_survive_a_restart() {
    let world = World::new();
    let ([a, b, c], _sites) = (NAMES, sites(&world, &NAMES));
    let project = running(&world, "app", "allowlist");
    assert_closed(&project, a);

    project.lbox(["net", "allow", "*.example.org"]).ok();
    project.lbox(["net", "deny", "--global", b]).ok();
    project.lbox(["net", "allow", b]).ok().says("a denial wins");
    project.lbox(["stop"]).ok();
    assert_open(&project, a);
    assert_closed(&project, b).says("denies it");

    project.lbox(["net", "allow", "--remove", "*.example.org"]).ok();
    project.lbox(["net", "mode", "open", "--global"]).ok().says("started with --net");
    assert_closed(&project, c);
    project.lbox(["net", "mode", "open"]).ok();
    assert_open(&project, c);
    assert_closed(&project, b);
    project.lbox(["net", "deny", "--remove", b]).fails().says("--global");
    project.lbox(["net", "deny", "--remove", "--global", b]).ok();
    assert_open(&project, b);
}

#[test]
fn a_project_locks_itself_for_free_and_its_box_cannot_undo_that() {
    let world = World::new();
    let ([a, b, c], _sites) = (NAMES, sites(&world, &NAMES));
    let private = Server::http(("127.0.0.1", 80), GREETING);
    let inward = "inward.example.org";
    world.dns.add(inward, "127.0.0.1");
    let network = json!({ "mode": "allowlist", "allow": [inward], "profiles": ["build"] });
    let lbox = json!({ "lbox": { "network": network } });
    let project =
        world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev", "customizations": lbox }));
    project.lbox(["up"]).fails().says("build.toml does not exist");
    project.write(".devcontainer/profiles/build.toml", format!("version = 1\nallow = ['{a}']\n"));
    project.lbox(["up"]).ok();
    assert_open(&project, a);
    assert_closed(&project, inward);
    assert_eq!(private.connections(), 0);
    project.lbox(["net", "allow", c, inward]).ok();
    assert_open(&project, c);
    assert_open(&project, inward);

    project.sh("sed -i s/a.example/b.example/ .devcontainer/profiles/build.toml").ok();
    project.lbox(["stop"]).ok();
    project.lbox(["up"]).ok().says("the profile build changed");
    project.lbox(["rebuild"]).fails().says("b.example.org becomes reachable");
    assert_closed(&project, b);
    project.lbox(["rebuild", "--trust"]).ok();
    assert_open(&project, b);
    project.lbox(["net", "profiles"]).ok().prints("build").prints("project");
}

#[test]
fn a_lost_profile_or_settings_file_closes_the_network() {
    let world = World::new();
    let ([a, b, _], _sites) = (NAMES, sites(&world, &NAMES));
    let config = world.user.home.join(".config/lbox");
    let (profile, text) = (config.join("profiles/mine.toml"), format!("version = 1\ndeny = ['{b}']\n"));
    world.user.write(&profile, &text);
    world.settings("network.profiles = ['mine']\n");
    let project = running(&world, "app", "open");
    assert_open(&project, a);
    assert_closed(&project, b);

    fs::remove_file(&profile).unwrap();
    project.lbox(["net", "allow", a]).fails().says("is closed until").says("mine.toml does not exist");
    assert_closed(&project, a);
    project.lbox(["net", "profiles"]).ok().prints("does not exist");
    world.user.write(&profile, &text);
    project.lbox(["up"]).ok();
    assert_open(&project, a);

    fs::remove_file(config.join("config.toml")).unwrap();
    project.lbox(["stop"]).ok();
    project.lbox(["up"]).fails().says("config.toml is missing");
    project.lbox(["net", "allow", a]).fails().says("config.toml is missing");
    world.settings("");
    assert_open(&project, b);
}
