//! Opening a page on the host, from inside a box.

use std::fs;

use super::*;

/// Logs in as `gh` and `gcloud` do: it listens, has the browser opened, and waits for one request.
const LOGIN: &str = r#"
import http.server, urllib.parse, webbrowser
class Callback(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print("got", self.path)
        self.send_response(200); self.end_headers()
server = http.server.HTTPServer(("127.0.0.1", 0), Callback)
back = urllib.parse.urlencode({"state": "s3cret", "redirect_uri": f"http://localhost:{server.server_port}/done"})
assert webbrowser.open("http://id.example.org/authorize?" + back)
server.handle_request()
"#;

fn script(world: &World, name: &str, text: &str) -> std::path::PathBuf {
    let write = world.command("sh").args(["-c", &format!("cat >{name}; chmod +x {name}")]);
    write.stdin(format!("#!/bin/sh\ncd\n{text}\n")).ok();
    world.user.home.join(name)
}

/// The browser notes its display and URL, and then runs `shell`.
fn use_browser(world: &World, shell: &str) {
    let browser =
        script(world, "browser", &format!("echo \"${{WAYLAND_DISPLAY##*/}} $1\" >>visits\n{shell}"));
    world.settings(&format!("editor.browser = {}\n", json!(browser)));
}

/// From now on the user is at the display `name`, where a dialog notes its text and runs `answer`.
fn sit_at(world: &World, name: &str, answer: &str) {
    let askpass = script(world, name, &format!("echo \"$1\" >>prompts\n{answer}"));
    let on_desktop = world.lbox(["ls"]).env("WAYLAND_DISPLAY", &askpass);
    on_desktop.env("SSH_ASKPASS", askpass).env("SSH_ASKPASS_REQUIRE", "prefer").ok();
}

fn noted(world: &World, file: &str) -> String {
    fs::read_to_string(world.user.home.join(file)).unwrap_or_default()
}

#[test]
fn a_login_goes_out_through_the_browser_and_comes_back_to_the_box() {
    let world = World::new();
    let provider = world.on_internet(|| {
        Server::tcp((PUBLIC_ADDRESS, 80), |mut stream| {
            let mut lines = std::io::BufRead::lines(std::io::BufReader::new(&stream)).map(Result::unwrap);
            let request = lines.next().unwrap();
            lines.find(String::is_empty);
            let port = request.split_once("localhost%3A").unwrap().1.split_once('%').unwrap().0;
            let reply =
                format!("HTTP/1.0 302 Found\r\nLocation: http://localhost:{port}/done?code=42\r\n\r\n");
            std::io::Write::write_all(&mut stream, reply.as_bytes())
        })
    });
    use_browser(&world, &format!("exec curl -sL --resolve id.example.org:80:{PUBLIC_ADDRESS} \"$1\""));
    let project = world.project("app", json!({ "image": DEBIAN, "remoteUser": "vscode" }));
    project.write("login.py", LOGIN);
    project.lbox(["up"]).ok();
    sit_at(&world, "desk", "true");

    project.sh("python3 login.py").ok().prints("got /done?code=42");
    assert_eq!(provider.connections(), 1);
    let prompt = noted(&world, "prompts");
    assert!(prompt.contains("Site: http://id.example.org\n") && !prompt.contains("Warning"), "{prompt}");
    let record = project.lbox(["audit"]).ok().prints("allowed once: open http://id.example.org/authorize;");
    assert!(!record.stdout.contains("s3cret"));
}

#[test]
fn p14_nothing_opens_without_a_yes_and_the_url_stays_text() {
    let world = World::new();
    use_browser(&world, "");
    let project = running(&world, "app", json!({}));
    let open = |url: &str| project.lbox(["exec", "--", "xdg-open", url]);
    open("https://example.org/").fails().says("run `lbox ssh-agent` on the host");

    sit_at(&world, "first", "true");
    open("file:///tmp/page.html").fails().says("only http:// and https://");
    open("https://good.example@other.example/").fails().says("disguise");
    open("http://localhost:9/").fails().says("port 9 of the box is not forwarded");
    assert_eq!(noted(&world, "prompts") + &noted(&world, "visits"), "");

    sit_at(&world, "latest", "true");
    open("https://exämple.org/a b?$(id);x").ok();
    wait_until("the browser", || !noted(&world, "visits").is_empty());
    let visit = "latest https://xn--exmple-cua.org/a%20b?$(id);x\n";
    assert_eq!(noted(&world, "visits"), visit);
    assert!(noted(&world, "prompts").contains("Site: https://xn--exmple-cua.org\n"));

    sit_at(&world, "latest", "false");
    let flood = project.sh("for _ in $(seq 9); do $BROWSER https://example.org/; done").fails();
    flood.says("denied on the host").says("too many requests");
    assert_eq!(noted(&world, "visits"), visit);
    project.lbox(["audit"]).ok().prints("nobody to ask").prints("denied: open https://example.org/");
}

#[test]
fn a_port_opens_its_page_where_it_is_on_the_host() {
    let world = World::new();
    let _taken = Server::silent(("127.0.0.1", 3000));
    use_browser(&world, "");
    sit_at(&world, "desk", "true");
    let attributes =
        json!({ "3000": { "onAutoForward": "openBrowserOnce" }, "4000": { "onAutoForward": "openBrowser" } });
    let project = running(&world, "app", json!({ "portsAttributes": attributes }));
    let visits = |page: &str| noted(&world, "visits").matches(&format!("http://localhost:{page}\n")).count();

    for round in 1..=2 {
        project.sh("killall httpd; true").ok();
        wait_until("the ports to go", || !is_open(3001) && !is_open(4000));
        serve(&project, &["3000", "4000"]);
        wait_until("the pages", || visits("3001/") > 0 && visits("4000/") == round);
    }
    project.sh("xdg-open http://localhost:3000/docs").ok();
    wait_until("the page", || visits("3001/docs") == 1);
    assert_eq!((visits("3001/"), noted(&world, "prompts").matches("wants to open").count()), (1, 4));
}

#[test]
fn the_browser_never_comes_from_a_folder_that_a_box_can_write() {
    let world = World::new();
    world.settings(&format!("[editor]\npath = {:?}\n", cached("openvscode-server")));
    let project = running(&world, "app", json!({}));
    script(&world, "xdg-open", "echo own >>visits");
    let from_box = "mkdir bin; printf '#!/bin/sh\\necho planted >>~/visits' >bin/xdg-open; chmod +x bin/*";
    project.sh(from_box).ok();

    let path = format!("{}/bin:{}:{}", project.path.display(), world.user.home.display(), Run::PATH);
    project.lbox(["open"]).env("PATH", &path).ok();
    wait_until("the browser", || !noted(&world, "visits").is_empty());
    assert_eq!(noted(&world, "visits"), "own\n");

    project.command("sh").args(["-c", "xdg-open"]).env("PATH", &path).ok();
    assert_eq!(noted(&world, "visits"), "own\nplanted\n");
}

#[test]
fn a_declared_port_opens_its_page_when_its_server_starts() {
    let world = World::new();
    use_browser(&world, "");
    sit_at(&world, "desk", "true");
    let attributes = json!({ "3000": { "onAutoForward": "openPreview" } });
    let project = running(&world, "app", json!({ "forwardPorts": [3000], "portsAttributes": attributes }));
    assert_eq!(listed(&project, 3000)["origin"], "declared");

    serve(&project, &["3000"]);
    wait_until("the page", || !noted(&world, "visits").is_empty());
    project.lbox(["net", "allow", "example.org"]).ok();
    project.sh("xdg-open http://localhost:3000/last").ok();
    wait_until("the last page", || noted(&world, "visits").contains("last"));
    assert_eq!(noted(&world, "visits"), "desk http://localhost:3000/\ndesk http://localhost:3000/last\n");
}
