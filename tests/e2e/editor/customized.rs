//! The project's settings and extensions in the browser editor.

use super::{OPEN, use_editor};
use crate::rig::*;

/// Its extension, once active, writes `word` to `active.txt`.
pub fn configuration(word: &str) -> serde_json::Value {
    let settings = json!({ "hello.word": word, "hello.file": "/work/active.txt" });
    json!({
        "image": DEBIAN,
        "remoteUser": "vscode",
        "workspaceMount": "type=bind,source=${localWorkspaceFolder},target=/work",
        "workspaceFolder": "/work",
        "onCreateCommand": "python3 make_vsix.py",
        "postAttachCommand": "echo attached >> attaches.txt",
        "customizations": { "vscode": { "settings": settings, "extensions": ["broken.vsix", "Hello.vsix"] } },
    })
}

pub fn project(world: &World) -> Project<'_> {
    let project = world.project("app", configuration("first"));
    project.write("make_vsix.py", include_str!("make_vsix.py"));
    project.write("broken.vsix", "no archive");
    project
}

#[track_caller]
pub fn await_log(project: &Project, text: &str) {
    wait_until(text, || project.lbox(["logs"]).ok().stdout.contains(text));
}

#[track_caller]
pub fn await_extension(project: &Project, word: &str) {
    wait_until("the extension to be active", || {
        project.has("active.txt") && project.read("active.txt") == word
    });
}

#[test]
fn an_extension_and_the_users_settings_survive_a_rebuild_and_a_failure_is_told() {
    let world = World::new();
    let project = project(&world);
    use_editor(&world, "openvscode-server");
    project.lbox(OPEN).ok().says("Installing broken.vsix, Hello.vsix in the background");
    await_log(&project, "installer of extensions ended");
    let file = "/.lbox/editor/data/Machine/settings.json";
    project.sh(&format!(r#"sed -i '1a "mine": true, // my note' {file}"#)).ok();

    // Nothing asks for the extension any more, so it is active only if it was kept.
    let mut changed = configuration("second");
    changed["customizations"]["vscode"]["extensions"] = json!([]);
    project.configure(changed);
    project.lbox(["rebuild"]).ok();
    let open = project.lbox(OPEN).ok().says("could not install broken.vsix\n");
    let _window = Workbench::open(&world, open.json()["url"].as_str().unwrap(), "Hello.vsix");
    await_extension(&project, "second");
    project.sh(&format!("cat {file}")).ok().prints(r#""mine": true, // my note"#);
    assert_eq!(project.read("attaches.txt").lines().count(), 2);

    // The host does not follow a link in place of the list of failures.
    let secret = world.user.home.join("secret");
    world.user.write(&secret, "hush\n");
    project.sh(&format!("ln -s {} /.lbox/editor/failed-extensions", secret.display())).ok();
    assert!(!project.lbox(OPEN).ok().stderr.contains("hush"));
}
