//! Finding, reading and writing `devcontainer.json`.

use crate::properties::on_busybox;
use crate::rig::*;

fn marked(mark: &str) -> String {
    on_busybox(json!({ "containerEnv": { "MARK": mark } })).to_string()
}

#[track_caller]
fn mark(project: &Project) -> String {
    project.sh("printf %s $MARK").ok().stdout
}

#[test]
fn each_location_is_found_from_a_subfolder() {
    let world = World::new();
    let places =
        [".devcontainer/devcontainer.json", ".devcontainer.json", ".devcontainer/api/devcontainer.json"];
    for (index, place) in places.into_iter().enumerate() {
        let project = world.folder(&format!("app{index}"));
        project.write(place, marked(place));
        project.write(".git/HEAD", "");
        project.write("src/file", "");
        project.lbox(["up"]).dir("src").ok();
        assert_eq!(mark(&project), place);
    }
}

#[test]
fn one_of_several_is_chosen_and_remembered() {
    let world = World::new();
    let project = world.folder("app");
    for name in ["api", "web"] {
        project.write(format!(".devcontainer/{name}/devcontainer.json"), marked(name));
    }
    project.lbox(["up"]).fails().says("1. .devcontainer/api/").says("2. .devcontainer/web/").says("--config");

    assert_eq!(project.lbox(["up"]).terminal().expect("Use which?").send("2\r").wait(), 0);
    project.lbox(["rebuild"]).ok();
    assert_eq!(mark(&project), "web");

    project.write("elsewhere.json", marked("elsewhere"));
    project.lbox(["up", "--config", "elsewhere.json"]).fails().says("lbox rebuild");
    project.lbox(["rebuild", "--config", "missing.json"]).fails().says("missing.json");
    world.lbox(["-C", "app", "rebuild", "--config", "elsewhere.json"]).ok();
    assert_eq!(mark(&project), "elsewhere");
}

#[test]
fn a_file_from_windows_with_comments_starts() {
    let world = World::new();
    let text = format!(
        "\u{feff}// note\r\n{{ /* a */ \"image\": {BUSYBOX:?},\r\n\"containerEnv\": {{ \"MARK\": \"a//b\", }},\r\n}}\r\n"
    );
    let project = world.project("app", text);
    project.lbox(["up"]).ok();
    assert_eq!(mark(&project), "a//b");
}

#[test]
fn config_needs_no_box_image_or_home() {
    let world = World::new();
    let project = world.project(
        "app",
        json!({ "image": "absent", "extensions": ["a.b"], "name": "${localEnv:X:http://h:80}" }),
    );
    let shown = project.lbox(["config", "--json"]).env("HOME", "/nonexistent").ok().json();
    assert_eq!(shown["configuration"]["name"], "http://h:80");
    assert_eq!(shown["configuration"]["customizations"]["vscode"]["extensions"], json!(["a.b"]));
    assert_eq!(shown["workspace"]["workspaceFolder"], "/workspaces/app");
    assert!(!world.user.home.join(".local").exists());
}

#[test]
fn u7_a_mistake_is_shown_with_its_file_line_and_snippet() {
    let world = World::new();
    let project = world.folder("app");
    for (text, line, snippet) in [
        ("{\n\"image\": \"x\"\n\"name\": \"y\"\n}", "devcontainer.json:2", "\"image\": \"x\""),
        ("{\n\"image\": \"x\",\n\"containerEnv\": {\n}", "devcontainer.json:1", "| {"),
        ("{\n\"image\": \"x\",\n\"forwardPorts\": true\n}", "devcontainer.json:3", "\"forwardPorts\": true"),
    ] {
        project.configure(text);
        for command in ["config", "up"] {
            project.lbox([command]).fails().says(line).says(snippet);
        }
    }
    project.configure(on_busybox(json!({ "postCreateComand": "true" })));
    project.lbox(["up"]).ok().says("devcontainer.json:1").says("did you mean `postCreateCommand`?");
}

#[test]
fn a_huge_or_deep_file_is_refused() {
    let world = World::new();
    let project = world.project("app", " ".repeat(2 << 20));
    project.lbox(["config"]).fails().says("limit");
    project.configure(format!("{{\"customizations\": {}", "[".repeat(100_000)));
    project.lbox(["config"]).fails().says("64");
}

#[test]
fn init_writes_a_file_that_suits_the_project_and_replaces_none() {
    let world = World::new();
    let project = world.folder("app");
    project.write("Cargo.toml", "");
    project.lbox(["init"]).ok().says("lbox open");
    let shown = project.lbox(["config", "--json"]).ok();
    assert_eq!(shown.stderr, "");
    assert_eq!(shown.json()["configuration"]["postCreateCommand"], "cargo fetch");

    project.configure(marked("mine"));
    project.lbox(["init"]).fails().says("already");
    assert_eq!(project.read(".devcontainer/devcontainer.json"), marked("mine"));
}

#[test]
fn p6_no_link_that_the_box_made_is_read_or_written_through() {
    let world = World::new();
    let (project, outside) = (world.folder("app"), world.folder("outside"));
    project.lbox(["up", "--image", BUSYBOX]).ok();
    project.sh(&format!("ln -s {} .devcontainer", outside.path.display())).ok();
    project.lbox(["init"]).fails();
    assert!(!outside.has("devcontainer.json"));

    outside.write("devcontainer.json", marked("outside"));
    project.lbox(["rebuild"]).fails().says("leads out of the project");

    project.write("inside/devcontainer.json", marked("inside"));
    project.sh("ln -sfn inside .devcontainer").ok();
    project.lbox(["rebuild"]).ok();
    assert_eq!(mark(&project), "inside");
}
