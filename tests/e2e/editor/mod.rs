//! `lbox open`: a real editor in a real browser.

pub mod customized;
mod door;
mod server;

use crate::rig::*;

const OPEN: [&str; 3] = ["open", "--no-launch", "--json"];

fn project<'a>(world: &'a World, image: &str, user: &str) -> Project<'a> {
    let settings = json!({ "terminal.integrated.env.linux": { "FROM_SETTINGS": "it's applied" } });
    let customizations = json!({ "vscode": { "settings": settings } });
    let project =
        world.project("app", json!({ "image": image, "remoteUser": user, "customizations": customizations }));
    project.write("broken.json", r#"{ "a": 1 "b": 2 }"#);
    project.write("deep/down/needle.txt", "found\n");
    project
}

fn use_editor(world: &World, name: &str) {
    world.settings(&format!("[editor]\npath = {:?}\n", cached(name).join("bin").join(name)));
}

#[track_caller]
fn url_from(open: Run) -> String {
    open.ok().json()["url"].as_str().unwrap().into()
}

/// Uses each process that the server starts: the terminal's host, ripgrep, `code` and a language server.
fn work_in(workbench: &Workbench, world: &World, project: &Project, user: &str) {
    workbench.open_terminal();
    workbench.run("id -un > typed.txt; echo wrote-$(cat typed.txt)", &format!("wrote-{user}"));
    assert_eq!(project.read("typed.txt"), format!("{user}\n"));
    assert_eq!(project.owner_of("typed.txt"), (world.user.uid, world.user.gid));
    workbench.run("echo leaked-$(env | grep -c -e ^LD_ -e ^NODE_OPTIONS)", "leaked-0");
    workbench.run("echo $FROM_SETTINGS", "it's applied");

    workbench.browser.type_text("code broken.json\n");
    workbench.wait_for_tab("broken.json");
    workbench.browser.wait_for(".squiggly-error", "");
    assert!(!world.processes_with("jsonServerMain").is_empty());

    workbench.pick("needle", "needle.txt");
    workbench.wait_for_tab("needle.txt");
}

#[test]
fn code_server_on_path_gives_a_terminal_with_sudo_and_network() {
    let world = World::new();
    let project = project(&world, DEBIAN, "vscode");
    let site = world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), "greetings from afar\n"));
    world.dns.add("example.org", PUBLIC_ADDRESS);

    let path = format!("{}:{}", cached("code-server/bin").display(), Run::PATH);
    let url = url_from(project.lbox(OPEN).env("PATH", path));
    let workbench = Workbench::open(&world, &url, "broken.json");
    work_in(&workbench, &world, &project, "vscode");

    workbench.focus_terminal();
    workbench.run("echo sudo-gives-$(sudo id -un)", "sudo-gives-root");
    workbench.run("curl -sS http://example.org/", "greetings from afar");
    assert_eq!(site.requests().len(), 1);

    workbench.run("python3 -m http.server 8123", "Serving HTTP");
    workbench.pick(">Ports: Focus on Ports View", "Focus on Ports View");
    workbench.browser.wait_for(".ports-view", "http://localhost:8123");
    workbench.browser.screenshot("code-server-on-debian");
}

#[test]
fn openvscode_server_works_in_a_musl_image() {
    let world = World::new();
    let project = project(&world, MUSL, "dev");
    use_editor(&world, "openvscode-server");

    let workbench = Workbench::open(&world, &url_from(project.lbox(OPEN)), "broken.json");
    work_in(&workbench, &world, &project, "dev");
    workbench.focus_terminal();
    workbench.run("$BROWSER --help", "usage: lbox-browser");
    assert!(!workbench.browser.shows(".tab", "Welcome") && !workbench.browser.shows(".tab", "Walkthrough"));
    workbench.browser.screenshot("openvscode-server-on-musl");
}

#[test]
fn an_editor_from_an_image_works_in_an_image_with_no_c_library() {
    let world = World::new();
    let project = project(&world, BUSYBOX, "dev");
    world.settings(&format!("[editor]\nimage = {CODE_SERVER:?}\n"));

    let workbench = Workbench::open(&world, &url_from(project.lbox(OPEN)), "broken.json");
    work_in(&workbench, &world, &project, "dev");
    workbench.browser.screenshot("code-server-from-an-image");
}

#[test]
fn the_box_cannot_change_the_editor() {
    let world = World::new();
    let project = project(&world, BUSYBOX, "dev");
    use_editor(&world, "openvscode-server");
    project.lbox(OPEN).ok();

    project.root_sh("touch /planted").ok();
    for folder in ["editor", "editor-runtime"] {
        project.root_sh(&format!("touch /.lbox/tools/{folder}/planted")).fails().says("Read-only");
    }
}

#[test]
fn a_configured_path_that_is_no_editor_is_named() {
    let world = World::new();
    let project = project(&world, BUSYBOX, "dev");
    world.settings("[editor]\npath = \"/usr/bin/true\"\n");
    project.lbox(OPEN).fails().says("/usr/bin/true is not an installation of").says("config.toml");
}
