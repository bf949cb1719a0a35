//! The door in front of the editor.

use std::collections::BTreeSet;

use super::{OPEN, project, url_from, use_editor};
use crate::rig::*;

/// An editor's address, and the cookie that its URL earns.
pub struct Door {
    pub host: String,
    pub port: String,
    pub cookie: String,
}

impl Door {
    pub fn enter(url: &str) -> Self {
        let authority = url.strip_prefix("http://").unwrap().split('/').next().unwrap();
        let (host, port) = authority.split_once(':').unwrap();
        let response = curl(url, &[]);
        let cookie = response.header("Set-Cookie").unwrap();
        assert!(cookie.contains("HttpOnly") && !cookie.to_lowercase().contains("domain="), "{cookie}");
        let cookie = format!("Cookie: {}", cookie.split(';').next().unwrap());
        Self { host: host.into(), port: port.into(), cookie }
    }

    /// Asks for something that the editor gives to anyone who reaches it.
    pub fn status(&self, headers: &[&str]) -> u16 {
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

#[test]
fn p16_the_browser_gets_a_ticket_that_works_once() {
    let world = World::new();
    let project = project(&world, BUSYBOX, "dev");
    let (script, given) = (world.user.home.join("browser.sh"), world.user.home.join("given"));
    world.user.write(&script, r#"printf %s "$1" >~/giving && mv ~/giving ~/given"#);
    let editor = cached("openvscode-server");
    world.settings(&format!("[editor]\npath = {editor:?}\nbrowser = 'sh {}'\n", script.display()));
    let open = || {
        let printed = project.lbox(["open"]).ok().stdout.trim().to_owned();
        let ticket = wait_for("the browser", || std::fs::read_to_string(&given).ok());
        std::fs::remove_file(&given).unwrap();
        (printed, ticket)
    };

    let (printed, ticket) = open();
    let door = Door::enter(&ticket);
    assert_eq!(door.status(&[&door.cookie]), 200);
    let token = door.cookie.split_once('=').unwrap().1;
    assert!(printed.contains(token) && !ticket.contains(token), "{printed} {ticket}");
    let again = curl(&ticket, &[]);
    assert_eq!((again.status, again.header("Set-Cookie")), (403, None));
    assert!(again.body.contains("already used"), "{}", again.body);

    // A browser that has the cookie uses its ticket up all the same, and lands where the token leads.
    let (_, ticket) = open();
    let welcome = curl(&ticket, &["--header", &door.cookie]);
    assert_eq!(welcome.header("Location").unwrap(), curl(&printed, &[]).header("Location").unwrap());
    assert_eq!(curl(&ticket, &[]).status, 403);

    world.user.write(&script, "exit 1");
    project.lbox(["open"]).ok().prints(&printed);
}
