//! The project's folder is moved.

use super::scene::{Scene, Site};
use crate::rig::{BUSYBOX, World, json};
use crate::workspace::on_host;

/// Gives the site at its new place, with what it has written so far.
fn moved<'a>(world: &'a World, site: &Site<'a>, command: &str, to: &str) -> Site<'a> {
    world.command("sh").args(["-ec", command]).ok();
    site.continued_in(world.folder(to))
}

#[test]
fn a_running_box_follows_its_folder_with_its_unapplied_work_and_its_limits() {
    let world = World::new();
    let scene = Scene::new(&world);
    let old = &scene.reviewed.project;
    let mounts = [
        "type=volume,source=data-${devcontainerId},target=/volume",
        "type=volume,source=${localWorkspaceFolderBasename}-named,target=/anonymous",
        "type=volume,target=${containerWorkspaceFolder}/modules",
    ];
    old.configure(json!({ "image": BUSYBOX, "remoteUser": "dev", "mounts": mounts }));
    on_host(old, "echo key > key; echo key > .lboxignore; mkdir modules");
    scene.reviewed.add_files();
    old.sh("echo first > first; echo module > modules/it").ok();
    old.lbox(["apply", "first"]).ok();
    old.lbox(["net", "mode", "allowlist"]).ok();
    old.lbox(["secret", "add", "TOKEN", "--host", "api.example.com"]).stdin("a-long-value").ok();
    old.lbox(["keys", "detach", "--all"]).ok();
    old.lbox(["up"]).ok();
    let keys = || world.command("cat").arg(".local/share/lbox/keys/attachments.json").ok().stdout;
    assert!(!keys().contains("renamed"));

    let site = moved(&world, &scene.reviewed, "mv reviewed renamed; rm renamed/.lboxignore", "renamed");
    let new = &site.project;
    for command in [&["up"][..], &["diff"], &["stop"], &["exec", "true"]] {
        new.lbox(command).fails().says("was moved").says("lbox adopt");
    }
    world.lbox(["ls"]).ok().says("lbox adopt reviewed");
    world.lbox(["rm", "reviewed"]).fails();
    on_host(new, "ln -s renamed ../reviewed");
    new.lbox(["adopt"]).fails().says("delete the link");
    on_host(new, "rm ../reviewed");
    new.lbox(["adopt"]).ok();

    assert!(!new.lbox(["up"]).ok().stderr.contains("has changed"));
    site.expect_no_loss();
    new.sh("cat modules/it; ! grep key key && echo $TOKEN").ok().prints("module\nlbox_secret_");
    new.lbox(["status"]).ok().prints("allowlist");
    assert!(keys().contains("renamed"));
    new.lbox(["apply", "--undo"]).ok();
    assert!(!new.has("first") && !new.has("ledger"));
    new.lbox(["apply"]).ok();
    assert!(new.has("first") && new.has("ledger"));
    assert_eq!(world.lbox(["ls", "--json"]).ok().json().as_array().unwrap().len(), 1);
    scene.stop_and_expect_no_leftover();
}

#[test]
fn stopped_boxes_are_adopted_by_name_after_a_copy_to_another_disk() {
    let world = World::new();
    let scene = Scene::new(&world);
    for (site, name) in [(&scene.built, "built"), (&scene.composed, "composed")] {
        on_host(&site.project, "git init -q");
        site.add_files();
        site.project.sh("echo private > .git/hooks/own").ok();
        site.project.lbox(["up", "--name", "second"]).ok();
        site.project.sh("echo second > /note").env("LBOX_NAME", "second").ok();
        scene.stop_all();

        let to = format!("elsewhere/{name}");
        let other = world.folder(&format!("other-{name}"));
        other.lbox(["adopt", name]).fails().says("is still there");
        let site = moved(&world, site, &format!("mkdir -p elsewhere; cp -a {name} {to}; rm -r {name}"), &to);
        site.project.lbox(["up"]).ok().says(&format!("lbox adopt {name}"));
        site.project.lbox(["adopt", name]).fails().says("lbox rm");
        site.project.lbox(["rm", "--force", "--volumes"]).ok();

        site.project.lbox(["adopt", name]).ok();
        assert!(!site.project.lbox(["up"]).ok().stderr.contains("has changed"));
        site.expect_no_loss();
        site.project.sh("cat .git/hooks/own").ok().prints("private");
        site.project.sh("cat /note").env("LBOX_NAME", "second").ok().prints("second");
        scene.stop_and_expect_no_leftover();
    }
}
