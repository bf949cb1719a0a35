//! `lbox open`: a real editor in a real browser, and the door in front of it.

use std::collections::BTreeSet;

use crate::rig::*;

const OPEN: [&str; 3] = ["open", "--no-launch", "--json"];

fn project<'a>(world: &'a World, image: &str, user: &str) -> Project<'a> {
    let project = world.project("app", json!({ "image": image, "remoteUser": user }));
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
    workbench.browser.screenshot("code-server-on-debian");
}

#[test]
fn openvscode_server_works_in_a_musl_image() {
    let world = World::new();
    let project = project(&world, MUSL, "dev");
    use_editor(&world, "openvscode-server");

    let workbench = Workbench::open(&world, &url_from(project.lbox(OPEN)), "broken.json");
    work_in(&workbench, &world, &project, "dev");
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
fn a_second_open_reuses_the_server() {
    let world = World::new();
    let project = project(&world, BUSYBOX, "dev");
    use_editor(&world, "openvscode-server");

    let url = url_from(project.lbox(OPEN));
    let servers = world.processes_with("server-main.js");
    assert_eq!(servers.len(), 1, "{servers:?}");
    assert_eq!(servers[0].uid, world.user.uid);

    assert_eq!(url_from(project.lbox(OPEN)), url);
    assert_eq!(world.processes_with("server-main.js"), servers);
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

/// An editor's address, and the cookie that its URL earns.
struct Door {
    host: String,
    port: String,
    cookie: String,
}

impl Door {
    fn enter(url: &str) -> Self {
        let authority = url.strip_prefix("http://").unwrap().split('/').next().unwrap();
        let (host, port) = authority.split_once(':').unwrap();
        let response = curl(url, &[]);
        let cookie = response.header("Set-Cookie").unwrap();
        assert!(cookie.contains("HttpOnly") && !cookie.to_lowercase().contains("domain="), "{cookie}");
        let cookie = format!("Cookie: {}", cookie.split(';').next().unwrap());
        Self { host: host.into(), port: port.into(), cookie }
    }

    /// Asks for something that the editor gives to anyone who reaches it.
    fn status(&self, headers: &[&str]) -> u16 {
        let options: Vec<_> = headers.iter().flat_map(|header| ["--header", header]).collect();
        curl(&format!("http://{}:{}/version", self.host, self.port), &options).status
    }
}

#[test]
fn p16_the_editor_needs_its_token_its_name_and_its_origin() {
    let world = World::new();
    let project = project(&world, BUSYBOX, "dev");
    use_editor(&world, "openvscode-server");
    let door = Door::enter(&url_from(project.lbox(OPEN)));
    let Door { host, port, cookie } = &door;

    assert_eq!(door.status(&[cookie]), 200);
    assert_eq!(door.status(&[cookie, &format!("Origin: http://{host}:{port}")]), 200);

    let refused: [&[&str]; 8] = [
        &[],
        &[&format!("{cookie}0")],
        &["Connection: Upgrade", "Upgrade: websocket"],
        &[cookie, &format!("Host: localhost:{port}")],
        &[cookie, &format!("Host: rebound.example:{port}")],
        &[cookie, "Origin: http://other.example"],
        // A forwarded port answers to the editor's name too.
        &[cookie, &format!("Origin: http://{host}:8000")],
        &[cookie, "Origin: null", "Connection: Upgrade", "Upgrade: websocket"],
    ];
    for headers in refused {
        let status = door.status(headers);
        assert!((400..500).contains(&status), "{headers:?} got {status}");
    }
}

#[test]
fn p16_each_editor_has_its_own_name_and_token() {
    let world = World::new();
    use_editor(&world, "openvscode-server");
    let projects =
        ["one", "two"].map(|name| world.project(name, json!({ "image": BUSYBOX, "remoteUser": "dev" })));
    let [one, two] = projects.each_ref().map(|project| Door::enter(&url_from(project.lbox(OPEN))));

    assert!(one.host.ends_with(".localhost"), "{}", one.host);
    assert_ne!(one.host, two.host);
    assert_eq!(two.status(&[&two.cookie]), 200);
    assert!((400..500).contains(&two.status(&[&one.cookie])));
}

#[test]
fn p16_the_editor_listens_on_loopback_only() {
    let world = World::new();
    let project = project(&world, BUSYBOX, "dev");
    use_editor(&world, "openvscode-server");
    let Door { port, .. } = Door::enter(&url_from(project.lbox(OPEN)));

    let sockets = Run::new("ss").args(["-Hltn", &format!("sport = :{port}")]).ok().stdout;
    let addresses: BTreeSet<_> =
        sockets.lines().map(|line| line.split_whitespace().nth(3).unwrap()).collect();
    let loopback = [format!("127.0.0.1:{port}"), format!("[::1]:{port}")];
    assert!(
        !addresses.is_empty() && addresses.is_subset(&loopback.iter().map(String::as_str).collect()),
        "{sockets}"
    );

    let reachable = |port: &str| {
        world.on_internet(|| std::net::TcpStream::connect(format!("{HOST_ADDRESS}:{port}")).is_ok())
    };
    let _control = Server::echo(("0.0.0.0", 7));
    assert!(reachable("7"));
    assert!(!reachable(&port));
}
